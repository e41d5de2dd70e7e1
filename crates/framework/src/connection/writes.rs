//! The requests that can create nodes: a plain create, and a transaction.

use super::Link;
use crate::node::{Action, Op, Outcome, check_size};
use crate::path::NodePath;
use crate::platform::zk;
use crate::security::AclProvider;
use crate::{CreateMode, Result};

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
        check_size(path, path.full().len() + data.len() + extra_bytes(&acl))?;
        let options = &mode.options(zk::Acls::new(&acl));
        let (stat, number) =
            self.write(path, |zk| async move { zk.create(path.full(), data, options).await }).await?;
        let number = if mode.is_sequential() { format!("{:010}", number.into_i64()) } else { String::new() };
        Ok((path.with_full([path.full(), &number].concat()), stat))
    }

    /// Commits `ops` as one transaction. An error names the operation that failed.
    pub(crate) async fn commit(&self, ops: &[&Op]) -> Result<Vec<Outcome>> {
        let Some(first) = ops.first() else { return Ok(Vec::new()) };
        let acls = self.choose_acls(ops)?;
        let mut failed = None;
        let failure = &mut failed;
        let commit = self.write(&first.path, |zk| async move {
            let mut multi = zk.new_multi_writer();
            for (Op { path, action }, acl) in ops.iter().zip(&acls) {
                match action {
                    Action::Create(data, mode) => {
                        multi.add_create(path.full(), data, &mode.options(zk::Acls::new(acl)))
                    }
                    Action::Set(data, version) => multi.add_set_data(path.full(), data, *version),
                    Action::Delete(version) => multi.add_delete(path.full(), *version),
                    Action::Check(version) => multi.add_check_version(path.full(), version.unwrap_or(-1)),
                }?;
            }
            multi.commit().await.map_err(|error| {
                if let zk::MultiWriteError::OperationFailed { index, source } = &error {
                    *failure = Some(Self::verdict(source.clone(), &ops[*index].path));
                }
                error.into()
            })
        });
        match commit.await {
            Ok(results) => {
                Ok(results.into_iter().zip(ops).map(|(result, op)| Outcome::new(result, op)).collect())
            }
            Err(error) => Err(failed.unwrap_or(error)),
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
            check_size(&op.path, size).map(|()| acl)
        };
        ops.iter().map(choose).collect()
    }

    /// Commits `ops` as one transaction, which may share a request with others.
    pub(crate) async fn commit_in_batch(&self, ops: Vec<Op>) -> Result<Vec<Outcome>> {
        self.batcher.submit(ops).await
    }
}

fn extra_bytes(acl: &[zk::Acl]) -> usize {
    AclProvider::size(acl).saturating_sub(ACL_ALLOWANCE)
}
