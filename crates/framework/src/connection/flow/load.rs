//! What a request puts on a connection, and the lane that it waits in.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::path::NodePath;

/// About what a request's and a reply's headers take together, with a stat.
const OVERHEAD: usize = 128;

/// The length of `_c_<uuid>-`.
const UNIQUE_PREFIX_BYTES: usize = 40;

/// Each lane has room of its own, so nothing waits for the backlog of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lane {
    /// Heartbeats and batches, which never wait. They go one at a time anyway.
    Direct,
    /// A recipe's writes, and the reads that settle one which is in doubt.
    SessionWrites,
    /// A recipe's listings and watches. After a reconnect, every held lock has one to set again.
    SessionReads,
    /// Deletions that go on in the background.
    Cleanup,
    User,
}

impl Lane {
    pub(super) const ALL: [Self; 5] =
        [Self::Direct, Self::SessionWrites, Self::SessionReads, Self::Cleanup, Self::User];
}

/// How one attempt's requests go out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Route {
    pub(crate) lane: Lane,
    /// Whether the user's retry policy has asked for this attempt, after one that failed.
    pub(crate) is_retry_by_policy: bool,
}

impl From<Lane> for Route {
    fn from(lane: Lane) -> Self {
        Self { lane, is_retry_by_policy: false }
    }
}

/// One request's share of a connection, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Load {
    /// A request with a short reply, which adds nothing to the tree.
    Plain(usize),
    /// A request that creates or writes nodes.
    Store(usize),
    /// A read of data or children. `reply` is the estimate for `nodes` together, if there is one.
    Fetch { request: usize, nodes: usize, reply: Option<usize> },
}

impl Load {
    pub(crate) fn plain(path: &NodePath) -> Self {
        Self::Plain(path.full().len())
    }

    pub(crate) fn fetch(path: &NodePath) -> Self {
        Self::Fetch { request: path.full().len(), nodes: 1, reply: None }
    }

    pub(super) fn request(self) -> usize {
        let (Self::Plain(request) | Self::Store(request) | Self::Fetch { request, .. }) = self;
        request
    }

    /// The bytes in both directions that are known of beforehand.
    pub(super) fn bytes(self) -> usize {
        let reply = if let Self::Fetch { reply: Some(reply), .. } = self { reply } else { 0 };
        OVERHEAD + self.request() + reply
    }

    /// How many nodes it reads with no idea of their size.
    pub(super) fn blind(self) -> usize {
        if let Self::Fetch { nodes, reply: None, .. } = self { nodes } else { 0 }
    }

    /// A number that each try of this request has, and hardly any other request.
    pub(super) fn fingerprint(self, path: &NodePath) -> u64 {
        // Each try of a protected create has a name of its own.
        let (parent, name) = crate::path::split(path.full());
        let unique_part = matches!(self, Self::Store(_)) && name.starts_with("_c_");
        let name = name.get(UNIQUE_PREFIX_BYTES..).filter(|_| unique_part).unwrap_or(name);
        BuildHasherDefault::<DefaultHasher>::default().hash_one((std::mem::discriminant(&self), parent, name))
    }
}
