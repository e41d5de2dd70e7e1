//! Several writes, all or none.

use std::sync::Arc;

use crate::attempt::Unanswered;
use crate::connection::Link;
use crate::path::NodePath;
use crate::platform::zk::MultiWriteResult;
use crate::session::Ephemeral;
use crate::{Client, CreateMode, Error, Result, Stat};

/// What an operation of a transaction takes besides its path and data: a header, flags and an ACL.
const OP_OVERHEAD: usize = 128;

/// Writes that [`Client::commit`] applies in order, all or none.
///
/// ```
/// use zookeeper_framework::{CreateMode, Transaction};
///
/// let transaction = Transaction::new()
///     .set_if("/stock/7", b"41", 3)
///     .create("/orders/order-", b"7", CreateMode::PersistentSequential);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Transaction(Vec<(String, Action)>);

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

/// What one operation of a [`Transaction`] did.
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

impl Transaction {
    /// An empty transaction.
    pub fn new() -> Self {
        Self::default()
    }

    /// Creates a node, whose parent must exist by then.
    pub fn create(self, path: &str, data: &[u8], mode: CreateMode) -> Self {
        self.and(path, Action::Create(data.into(), mode))
    }

    /// Replaces a node's data.
    pub fn set(self, path: &str, data: &[u8]) -> Self {
        self.and(path, Action::Set(data.into(), None))
    }

    /// Replaces the data of a node, which must be at `version`.
    pub fn set_if(self, path: &str, data: &[u8], version: i32) -> Self {
        self.and(path, Action::Set(data.into(), Some(version)))
    }

    /// Deletes a node.
    pub fn delete(self, path: &str) -> Self {
        self.and(path, Action::Delete(None))
    }

    /// Deletes a node, which must be at `version`.
    pub fn delete_if(self, path: &str, version: i32) -> Self {
        self.and(path, Action::Delete(Some(version)))
    }

    /// Requires a node to be at `version`.
    pub fn check(self, path: &str, version: i32) -> Self {
        self.and(path, Action::Check(Some(version)))
    }

    /// Requires a node to exist.
    pub fn check_exists(self, path: &str) -> Self {
        self.and(path, Action::Check(None))
    }

    fn and(mut self, path: &str, action: Action) -> Self {
        self.0.push((path.into(), action));
        self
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

impl Client {
    /// Applies a transaction, and returns an outcome for each of its operations.
    ///
    /// # Errors
    /// The error of the first operation that fails, with that operation's path; [`Error::TooLarge`];
    /// [`Error::SessionFull`]; and [`Error::OutcomeUnknown`] after a lost reply, since a transaction is never
    /// sent twice. It may then still be applied until the session ends, so check versions in one that you repeat.
    pub async fn commit(&self, transaction: Transaction) -> Result<Vec<Outcome>> {
        Ok(self.commit_while(&[], transaction).await?.unwrap_or_default())
    }

    /// As [`commit`](Self::commit), but only while all of `guards` exist. `None` if one is gone.
    pub async fn commit_while(
        &self,
        guards: &[&Ephemeral],
        transaction: Transaction,
    ) -> Result<Option<Vec<Outcome>>> {
        let mut ops: Vec<_> = guards
            .iter()
            .map(|guard| Op { path: guard.node().clone(), action: Action::Check(None) })
            .collect();
        for (path, action) in transaction.0 {
            let path = match action {
                Action::Create(_, mode) => self.resolve_new(&path, mode),
                Action::Delete(_) => self.resolve_doomed(&path),
                Action::Set(..) | Action::Check(_) => self.resolve(&path),
            }?;
            ops.push(Op { path, action });
        }
        let Some(Op { path, .. }) = ops.last() else { return Ok(Some(Vec::new())) };
        self.connection().settings.check_size(path, ops.iter().map(Op::size).sum())?;

        let ops = &ops.iter().collect::<Vec<_>>();
        let request = |link: Arc<Link>, _| async move { link.commit(ops).await };
        let mut may_lack_root = ops.iter().any(|op| op.mode().is_some() || op.path.is_root());
        loop {
            match self.retry(path.local(), Unanswered::Report, request).await {
                Err(Error::NoNode { path }) if guards.iter().any(|guard| guard.path() == path) => {
                    return Ok(None);
                }
                Err(Error::NoNode { .. }) if std::mem::take(&mut may_lack_root) => {
                    self.make_root(path).await?
                }
                outcomes => return Ok(Some(outcomes?.split_off(guards.len()))),
            }
        }
    }
}
