//! Writing a node's data.

use std::sync::Arc;

use crate::attempt::Unanswered;
use crate::connection::{Link, Load};
use crate::path::NodePath;
use crate::platform::zk;
use crate::{Client, Error, Result, Stat};

impl Client {
    /// Replaces a node's data, whatever its version.
    ///
    /// # Errors
    /// [`Error::NoNode`] and [`Error::TooLarge`]. After a lost reply, [`Error::OutcomeUnknown`], since a
    /// repeat could undo someone's later write.
    pub async fn set(&self, path: &str, data: &[u8]) -> Result<Stat> {
        self.set_at(path, data, None).await
    }

    /// Replaces a node's data if the node is at `version`. It is applied at most once.
    ///
    /// # Errors
    /// [`Error::BadVersion`], [`Error::NoNode`] and [`Error::TooLarge`]. After a lost reply,
    /// [`Error::OutcomeUnknown`] if the node has changed since, as the change may be ours.
    pub async fn set_if(&self, path: &str, data: &[u8], version: i32) -> Result<Stat> {
        self.set_at(path, data, Some(version)).await
    }

    /// Checks, with no I/O, that one request can write `data` to `path`.
    ///
    /// # Errors
    /// [`Error::TooLarge`].
    pub fn check_size(&self, path: &str, data: &[u8]) -> Result<()> {
        let path = self.resolve(path)?;
        self.connection().settings.check_size(&path, path.full().len() + data.len())
    }

    async fn set_at(&self, path: &str, data: &[u8], version: Option<i32>) -> Result<Stat> {
        let path = &self.resolve(path)?;
        let size = path.full().len() + data.len();
        let set = |zk: Arc<zk::Client>| async move { zk.set_data(path.full(), data, version).await };
        self.overwrite(path, size, version, set).await
    }

    /// Sends `request`, a write of `size` bytes. It is repeated only if it names a `version`.
    pub(super) async fn overwrite<F>(
        &self,
        path: &NodePath,
        size: usize,
        version: Option<i32>,
        request: impl Fn(Arc<zk::Client>) -> F + Copy,
    ) -> Result<Stat>
    where
        F: Future<Output = Result<Stat, zk::Error>>,
    {
        self.connection().settings.check_size(path, size)?;
        // To the server, version -1 means any version.
        let unanswered = if version.is_some_and(|version| version != -1) {
            Unanswered::Resolve
        } else {
            Unanswered::Report
        };
        let attempt = |link: Arc<Link>, in_doubt| async move {
            match link.write_load(path, Load::Store(size), request).await {
                // Both attempts name the same version, so at most one is applied, however late the first comes.
                Err(Error::BadVersion { .. } | Error::NoNode { .. } | Error::NoAuth { .. }) if in_doubt => {
                    Ok(None)
                }
                result => result.map(Some),
            }
        };
        self.write(path, unanswered, attempt).await?.ok_or_else(|| Error::OutcomeUnknown {
            path: path.local().into(),
            cause: "the reply was lost, and the node has changed since".into(),
        })
    }
}
