//! Reading and changing who may use a node.

use std::sync::Arc;

use crate::connection::Link;
use crate::platform::zk;
use crate::security::AclProvider;
use crate::{Acl, Client, Error, Result, Stat};

impl Client {
    /// A node's access control list.
    ///
    /// # Errors
    /// [`Error::NoNode`].
    pub async fn acl(&self, path: &str) -> Result<Vec<Acl>> {
        let path = &self.resolve(path)?;
        let request = |link: Arc<Link>| async move {
            link.read(path, |zk| async move { zk.get_acl(path.full()).await }).await
        };
        let (acl, _) = self.read(path, request).await?;
        Ok(acl.into_iter().map(Acl).collect())
    }

    /// Replaces a node's access control list. It needs [`Permission::ADMIN`](crate::Permission::ADMIN) on the
    /// node, changes no node below it, and fires no watch.
    ///
    /// ```no_run
    /// # use zookeeper_framework::{Acl, Client, Permission, Result};
    /// # async fn example(client: Client) -> Result<()> {
    /// client.set_acl("/config", &[Acl::creator(Permission::ALL), Acl::anyone(Permission::READ)]).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// [`Error::NoNode`], [`Error::TooLarge`], [`Error::InvalidSetting`] for an empty list, and
    /// [`Error::Refused`] for an entry that the server does not accept. After a lost reply,
    /// [`Error::OutcomeUnknown`], since a repeat could undo someone's later change.
    pub async fn set_acl(&self, path: &str, acl: &[Acl]) -> Result<Stat> {
        self.set_acl_at(path, acl, None).await
    }

    /// As [`set_acl`](Self::set_acl), if the list is at `version`, which is [`Stat::aversion`] and not the
    /// version of the data. Read the stat before the list. The change is applied at most once.
    ///
    /// # Errors
    /// Also [`Error::BadVersion`]. After a lost reply, [`Error::OutcomeUnknown`] only if the list has changed
    /// since, as the change may be ours.
    pub async fn set_acl_if(&self, path: &str, acl: &[Acl], version: i32) -> Result<Stat> {
        self.set_acl_at(path, acl, Some(version)).await
    }

    async fn set_acl_at(&self, path: &str, acl: &[Acl], version: Option<i32>) -> Result<Stat> {
        let path = &self.resolve(path)?;
        if acl.is_empty() {
            let reason = format!("for {:?}, it has no entry", path.local());
            return Err(Error::InvalidSetting { setting: "ACL", reason, source: None });
        }
        let acl = &acl.iter().map(|entry| entry.0.clone()).collect::<Vec<_>>();
        let set = |zk: Arc<zk::Client>| async move { zk.set_acl(path.full(), acl, version).await };
        self.overwrite(path, path.full().len() + AclProvider::size(acl), version, set).await
    }
}
