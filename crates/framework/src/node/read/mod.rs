//! Reading nodes.

mod many;

use crate::connection::{Link, Load};
use crate::path::NodePath;
use crate::{Client, Result, Stat};

impl Client {
    /// A node's data and stat.
    ///
    /// # Errors
    /// [`Error::NoNode`](crate::Error::NoNode).
    pub async fn get(&self, path: &str) -> Result<(Vec<u8>, Stat)> {
        let path = &self.resolve(path)?;
        self.read(path, |link| async move {
            link.fetch(
                path,
                Load::fetch(path),
                |(data, _): &(Vec<u8>, _)| data.len(),
                |zk| async move { zk.get_data(path.full()).await },
            )
            .await
        })
        .await
    }

    /// A node's stat, if the node exists.
    pub async fn exists(&self, path: &str) -> Result<Option<Stat>> {
        let path = &self.resolve(path)?;
        self.read(path, |link| async move { link.stat(path).await }).await
    }

    /// The names of a node's children, in no order.
    ///
    /// # Errors
    /// [`Error::NoNode`](crate::Error::NoNode).
    pub async fn children(&self, path: &str) -> Result<Vec<String>> {
        let path = &self.resolve(path)?;
        self.read(path, |link| async move { link.children(path).await }).await
    }

    /// Lets our server catch up with the leader, so that the next read sees what others had written.
    pub async fn sync(&self) -> Result<()> {
        self.read(&NodePath::top(), |link| async move { link.sync().await }).await
    }
}

impl Link {
    pub(crate) async fn sync(&self) -> Result<()> {
        self.read(&NodePath::top(), |zk| async move { zk.sync("/").await }).await
    }

    pub(crate) async fn stat(&self, path: &NodePath) -> Result<Option<Stat>> {
        self.read(path, |zk| async move { zk.check_stat(path.full()).await }).await
    }

    pub(crate) async fn children(&self, path: &NodePath) -> Result<Vec<String>> {
        self.fetch(
            path,
            Load::fetch(path),
            |names: &Vec<String>| listing_size(names),
            |zk| async move { zk.list_children(path.full()).await },
        )
        .await
    }
}

/// The bytes that `names` take in a reply, where each has its length before it.
pub(super) fn listing_size(names: &[String]) -> usize {
    names.iter().map(|name| 4 + name.len()).sum()
}
