//! A write as plain data, and its outcome.

use std::time::Duration;

use crate::Stat;
use crate::path::NodePath;
use crate::platform::zk::{self, MultiWriteResult};

/// What an operation of a transaction takes besides its path and data: a header, flags and an ACL.
const OP_OVERHEAD: usize = 128;

/// How long a node lives, and whether the server appends a ten-digit number to its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CreateMode {
    /// Until it is deleted.
    Persistent,
    /// Until it is deleted; numbered.
    PersistentSequential,
    /// Until the session ends.
    Ephemeral,
    /// Until the session ends; numbered.
    EphemeralSequential,
    /// Until some time after its last child is deleted.
    Container,
    /// Until it has been childless and unchanged for this long. The server needs `extendedTypesEnabled`.
    Ttl(Duration),
    /// As [`Ttl`](Self::Ttl); numbered.
    TtlSequential(Duration),
}

#[derive(Clone, Debug)]
pub(crate) enum Action {
    Create(Vec<u8>, CreateMode),
    Set(Vec<u8>, Option<i32>),
    Delete(Option<i32>),
    Check(Option<i32>),
}

#[derive(Clone, Debug)]
pub(crate) struct Op {
    pub(crate) path: NodePath,
    pub(crate) action: Action,
}

/// What one operation of a [`Transaction`](crate::Transaction) did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The node was created at this path.
    Created(String),
    /// The data was replaced, which left this stat.
    Set(Stat),
    /// The node was deleted.
    Deleted,
    /// The node was as expected.
    Checked,
}

impl CreateMode {
    pub(crate) fn is_ephemeral(self) -> bool {
        matches!(self, Self::Ephemeral | Self::EphemeralSequential)
    }

    pub(crate) fn is_sequential(self) -> bool {
        matches!(self, Self::PersistentSequential | Self::EphemeralSequential | Self::TtlSequential(_))
    }

    pub(crate) fn options(self, acls: zk::Acls<'_>) -> zk::CreateOptions<'_> {
        match self {
            Self::Persistent => zk::CreateMode::Persistent.with_acls(acls),
            Self::PersistentSequential => zk::CreateMode::PersistentSequential.with_acls(acls),
            Self::Ephemeral => zk::CreateMode::Ephemeral.with_acls(acls),
            Self::EphemeralSequential => zk::CreateMode::EphemeralSequential.with_acls(acls),
            Self::Container => zk::CreateMode::Container.with_acls(acls),
            Self::Ttl(ttl) => Self::Persistent.options(acls).with_ttl(ttl),
            Self::TtlSequential(ttl) => Self::PersistentSequential.options(acls).with_ttl(ttl),
        }
    }
}

impl Op {
    /// The mode of the node that it creates, if it does.
    pub(crate) fn mode(&self) -> Option<CreateMode> {
        match self.action {
            Action::Create(_, mode) => Some(mode),
            _ => None,
        }
    }

    pub(crate) fn size(&self) -> usize {
        let data = match &self.action {
            Action::Create(data, _) | Action::Set(data, _) => data.len(),
            Action::Delete(_) | Action::Check(_) => 0,
        };
        OP_OVERHEAD + self.path.full().len() + data
    }
}

impl Outcome {
    pub(crate) fn new(result: MultiWriteResult, op: &Op) -> Self {
        match result {
            // The stat that comes with it is left out: servers before 3.8.2 do not fill it in.
            MultiWriteResult::Create { path, .. } => Self::Created(op.path.with_full(path).local().into()),
            MultiWriteResult::SetData { stat } => Self::Set(stat),
            MultiWriteResult::Delete => Self::Deleted,
            _ => Self::Checked,
        }
    }
}
