//! Several writes, all or none.

use std::sync::Arc;

use crate::attempt::Unanswered;
use crate::connection::Link;
use crate::op::{Action, Op, Outcome};
use crate::path::NodePath;
use crate::{Client, CreateMode, Error, Result};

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

impl Client {
    /// Applies a transaction, and returns an outcome for each of its operations.
    ///
    /// # Errors
    /// The error of the first operation that fails, with that operation's path; [`Error::TooLarge`];
    /// [`Error::SessionFull`]; and [`Error::OutcomeUnknown`] after a lost reply, since a transaction is never
    /// sent twice. It may then still be applied until the session ends, so check versions in one that you repeat.
    pub async fn commit(&self, transaction: Transaction) -> Result<Vec<Outcome>> {
        Ok(self.commit_guarded(&[], transaction).await?.unwrap_or_default())
    }

    /// Applies a transaction only if all of `guards` exist. `None` if one is gone.
    pub(crate) async fn commit_guarded(
        &self,
        guards: &[&NodePath],
        transaction: Transaction,
    ) -> Result<Option<Vec<Outcome>>> {
        let mut ops: Vec<_> =
            guards.iter().map(|&guard| Op { path: guard.clone(), action: Action::Check(None) }).collect();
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
                Err(Error::NoNode { path }) if guards.iter().any(|guard| guard.local() == path) => {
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
