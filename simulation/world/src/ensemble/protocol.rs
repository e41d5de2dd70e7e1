//! What clients and servers say to each other. Results are in `zookeeper-client`'s own types.

use std::time::Duration;

use zookeeper_client::{CreateMode, Error, EventType, MultiReadResult, MultiWriteError, MultiWriteResult};

pub(crate) type SessionId = i64;

#[derive(Clone, Debug)]
pub(crate) enum Request {
    Ping,
    Sync,
    Read(Vec<Read>),
    /// The session's own ephemeral nodes whose paths start with this text.
    Ephemerals(String),
    /// A read that leaves a watch.
    Watch(Read),
    WatchTree(String),
    Unwatch(WatchKind, String),
    Write(Vec<Op>),
    Close,
}

#[derive(Clone, Debug)]
pub(crate) enum Read {
    Data(String),
    /// Unlike the others, this can watch a node that is not there.
    Exists(String),
    Children(String),
}

#[derive(Clone, Debug)]
pub(crate) enum Op {
    Create { path: String, data: Vec<u8>, mode: CreateMode },
    Set { path: String, data: Vec<u8>, version: Option<i32> },
    Delete { path: String, version: Option<i32> },
    Check { path: String, version: Option<i32> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum WatchKind {
    Data,
    Children,
    /// Persistent and recursive.
    Tree,
}

/// Replies come in the order of their requests.
#[derive(Debug)]
pub(crate) enum Reply {
    Done,
    Failed(Error),
    Read(Vec<MultiReadResult>),
    Written(Result<Vec<MultiWriteResult>, MultiWriteError>),
}

/// What a server sends.
#[derive(Debug)]
pub(crate) enum Message {
    Accepted { session: SessionId, timeout: Duration },
    Expired,
    Reply(Reply),
    Event(EventType, String),
    HungUp,
}

impl WatchKind {
    /// Whether a watch of this kind on the node `watched` is for this event.
    pub(crate) fn is_for(self, watched: &str, event: EventType, path: &str) -> bool {
        match self {
            Self::Data => path == watched && event != EventType::NodeChildrenChanged,
            Self::Children => {
                path == watched && matches!(event, EventType::NodeChildrenChanged | EventType::NodeDeleted)
            }
            Self::Tree => {
                let below = path.strip_prefix(watched.trim_end_matches('/'));
                event != EventType::NodeChildrenChanged
                    && below.is_some_and(|below| below.is_empty() || below.starts_with('/'))
            }
        }
    }
}

impl Request {
    /// The watch that this leaves, if it succeeds.
    pub(crate) fn watch(&self) -> Option<(WatchKind, &str)> {
        match self {
            Self::Watch(Read::Data(path) | Read::Exists(path)) => Some((WatchKind::Data, path)),
            Self::Watch(Read::Children(path)) => Some((WatchKind::Children, path)),
            Self::WatchTree(path) => Some((WatchKind::Tree, path)),
            _ => None,
        }
    }

    /// Whether a request for a watch has left one, given its reply.
    pub(crate) fn has_left_watch(&self, reply: &Reply) -> bool {
        match reply {
            Reply::Read(results) if matches!(results[..], [MultiReadResult::Error { .. }]) => {
                matches!(self, Self::Watch(Read::Exists(_)))
            }
            reply => !matches!(reply, Reply::Failed(_)),
        }
    }

    /// About how many bytes it takes.
    pub(crate) fn size(&self) -> usize {
        let size = |op: &Op| match op {
            Op::Create { path, data, .. } | Op::Set { path, data, .. } => path.len() + counted(data) + 20,
            Op::Delete { path, .. } | Op::Check { path, .. } => path.len() + 16,
        };
        if let Self::Write(ops) = self { ops.iter().map(size).sum() } else { 0 }
    }
}

impl Reply {
    /// About how many bytes it takes.
    pub(crate) fn size(&self) -> usize {
        let size = |result: &MultiReadResult| match result {
            MultiReadResult::Data { data, .. } => counted(data) + 80,
            MultiReadResult::Children { children } => children.iter().map(|name| name.len() + 4).sum(),
            _ => 0,
        };
        if let Self::Read(results) = self { results.iter().map(size).sum() } else { 0 }
    }
}

/// A lock's node holds the real process id and host name, whose lengths must not change a run.
fn counted(data: &[u8]) -> usize {
    if data.len() < 512 { 0 } else { data.len() }
}
