//! The requests that create and delete nodes. Each is checked against the servers' limits, and entered in the
//! session's ledger.

mod audit;

use std::sync::Arc;

use super::ledger::Creates;
use super::{Link, Load};
use crate::op::{Action, Op, Outcome};
use crate::path::NodePath;
use crate::platform::zk::{self, MultiWriteResult};
use crate::security::AclProvider;
use crate::{CreateMode, Error, Result};

/// The bytes of an ACL that every count of a request's size already allows for.
const ACL_ALLOWANCE: usize = 64;

impl Link {
    /// Creates a node, and gives its path, with the number if it is sequential.
    pub(crate) async fn create(
        &self,
        path: &NodePath,
        data: &[u8],
        mode: CreateMode,
    ) -> Result<(NodePath, zk::Stat)> {
        let acl = self.settings.acl.choose(path)?;
        let size = path.full().len() + data.len() + extra_bytes(&acl);
        self.settings.check_size(path, size)?;
        let options = &mode.options(zk::Acls::new(&acl));
        let creates = self.charge([(path, mode)].into_iter()).await?;
        let request = |zk: Arc<zk::Client>| async move { zk.create(path.full(), data, options).await };
        let (stat, number) = match self.write_creating(path, Load::Store(size), &creates, request).await {
            Ok(created) => created,
            Err(error) => return Err(refused(creates, error)),
        };
        let number = if mode.is_sequential() { format!("{:010}", number.into_i64()) } else { String::new() };
        let node = path.with_full([path.full(), &number].concat());
        creates.answered([node.full()]);
        Ok((node, stat))
    }

    pub(crate) async fn delete(&self, path: &NodePath, version: Option<i32>) -> Result<()> {
        let sent = self.session.ledger.mark();
        let result = self.write(path, |zk| async move { zk.delete(path.full(), version).await }).await;
        if matches!(result, Ok(()) | Err(Error::NoNode { .. })) {
            self.session.ledger.deleted(path.full(), sent);
        }
        result
    }

    /// Commits `ops` as one transaction. An error names the operation that failed.
    pub(crate) async fn commit(&self, ops: &[&Op]) -> Result<Vec<Outcome>> {
        let Some(first) = ops.first() else { return Ok(Vec::new()) };
        let acls = &self.choose_acls(ops)?;
        let creates = self.charge(ops.iter().filter_map(|op| Some((&op.path, op.mode()?)))).await?;
        let (ledger, sent) = (&self.session.ledger, self.session.ledger.mark());
        let mut failed = None;
        let failure = &mut failed;
        let commit = self.write_creating(&first.path, load(ops), &creates, |zk| async move {
            assemble(&zk, ops, acls)?.commit().await.map_err(|error| {
                if let zk::MultiWriteError::OperationFailed { index, source } = &error {
                    *failure = Some((ops[*index], Self::verdict(source.clone(), &ops[*index].path)));
                }
                error.into()
            })
        });
        let results = match (commit.await, failed) {
            (Ok(results), _) => results,
            (Err(_), Some((op, verdict))) => {
                if matches!((&op.action, &verdict), (Action::Delete(_), Error::NoNode { .. })) {
                    ledger.deleted(op.path.full(), sent);
                }
                return Err(refused(creates, verdict));
            }
            (Err(error), None) => return Err(refused(creates, error)),
        };
        for op in ops.iter().filter(|op| matches!(op.action, Action::Delete(_))) {
            ledger.deleted(op.path.full(), sent);
        }
        creates.answered(results.iter().zip(ops).filter_map(|(result, op)| match result {
            MultiWriteResult::Create { path, .. } if op.mode()?.is_ephemeral() => Some(path.as_str()),
            _ => None,
        }));
        Ok(results.into_iter().zip(ops).map(|(result, op)| Outcome::new(result, op)).collect())
    }

    /// Commits `ops` as one transaction, which may share a request with others.
    pub(crate) async fn commit_in_batch(&self, ops: Vec<Op>) -> Result<Vec<Outcome>> {
        self.batcher.submit(ops).await
    }

    /// Charges the ephemeral ones among `nodes` to the session's budget.
    async fn charge<'a>(
        &self,
        nodes: impl Iterator<Item = (&'a NodePath, CreateMode)>,
    ) -> Result<Creates<'_>> {
        let (ledger, limit) = (&self.session.ledger, self.settings.max_ephemeral_bytes());
        let mut last = "";
        let creates = ledger.begin(nodes.filter(|(_, mode)| mode.is_ephemeral()).map(|(path, mode)| {
            last = path.local();
            (path.full(), mode.is_sequential())
        }));
        if creates.try_charge(limit) {
            return Ok(creates);
        }
        match Box::pin(self.session.ended.or(ledger.recounts.ask(ledger.mark()))).await {
            Some(()) if creates.try_charge(limit) => Ok(creates),
            Some(()) if self.is_up() => Err(Error::SessionFull { path: last.into(), limit }),
            _ => Err(Error::ConnectionLoss { path: last.into(), cause: "the connection is down".into() }),
        }
    }

    /// An ACL for each of `ops`, empty unless it creates a node, provided that they all fit one request.
    fn choose_acls(&self, ops: &[&Op]) -> Result<Vec<Vec<zk::Acl>>> {
        let mut size = 0;
        let choose = |op: &&Op| {
            let acl = match op.action {
                Action::Create(..) => self.settings.acl.choose(&op.path)?,
                _ => Vec::new(),
            };
            size += op.size() + extra_bytes(&acl);
            self.settings.check_size(&op.path, size).map(|()| acl)
        };
        ops.iter().map(choose).collect()
    }
}

fn load(ops: &[&Op]) -> Load {
    let size = ops.iter().map(|op| op.size()).sum();
    let stores = ops.iter().any(|op| matches!(op.action, Action::Create(..) | Action::Set(..)));
    if stores { Load::Store(size) } else { Load::Plain(size) }
}

fn assemble<'a>(
    zk: &'a zk::Client,
    ops: &[&Op],
    acls: &[Vec<zk::Acl>],
) -> Result<zk::MultiWriter<'a>, zk::Error> {
    let mut multi = zk.new_multi_writer();
    for (Op { path, action }, acl) in ops.iter().zip(acls) {
        match action {
            Action::Create(data, mode) => {
                multi.add_create(path.full(), data, &mode.options(zk::Acls::new(acl)))
            }
            Action::Set(data, version) => multi.add_set_data(path.full(), data, *version),
            Action::Delete(version) => multi.add_delete(path.full(), *version),
            Action::Check(version) => multi.add_check_version(path.full(), version.unwrap_or(-1)),
        }?;
    }
    Ok(multi)
}

/// Gives back what a failed request was charged, unless it may have been applied.
fn refused(creates: Creates<'_>, error: Error) -> Error {
    if !matches!(error, Error::OutcomeUnknown { .. }) {
        creates.answered([]);
    }
    error
}

fn extra_bytes(acl: &[zk::Acl]) -> usize {
    AclProvider::size(acl).saturating_sub(ACL_ALLOWANCE)
}
