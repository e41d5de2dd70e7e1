//! Creating the missing nodes above a path.

use std::sync::Arc;

use crate::attempt::Unanswered;
use crate::connection::Link;
use crate::path::NodePath;
use crate::{Client, CreateMode, Error, Result};

impl Client {
    /// Creates the chroot and the namespace of `path`, if they are missing.
    pub(crate) async fn make_root(&self, path: &NodePath) -> Result<()> {
        self.make_path(&path.root(), CreateMode::Persistent).await
    }

    /// Creates `path` and its ancestors, where they are missing.
    pub(crate) async fn make_path(&self, path: &NodePath, mode: CreateMode) -> Result<()> {
        let request = |link: Arc<Link>, _| async move {
            // Look first: creating what exists is refused if its parent is closed to us.
            let mut missing = usize::from(link.lacks(path).await?);
            while let Some(height) = missing.checked_sub(1) {
                let node = path.ancestor(height);
                match link
                    .create(&node, &[], if node.is_root() { CreateMode::Persistent } else { mode })
                    .await
                {
                    Ok(_) | Err(Error::NodeExists { .. }) => missing = height,
                    Err(Error::NoNode { .. }) => missing = link.count_missing(path, missing + 1).await?,
                    Err(error) => return Err(error),
                }
            }
            Ok(())
        };
        Box::pin(self.retry(path.local(), Unanswered::Resolve, request)).await
    }
}

impl Link {
    /// How many nodes are missing from `path` upwards, given that `at_least` are. It searches by halves.
    pub(crate) async fn count_missing(&self, path: &NodePath, mut at_least: usize) -> Result<usize> {
        let mut at_most = path.depth();
        while at_least < at_most {
            let height = at_least.midpoint(at_most);
            match self.lacks(&path.ancestor(height)).await? {
                true => at_least = height + 1,
                false => at_most = height,
            }
        }
        Ok(at_most)
    }

    async fn lacks(&self, path: &NodePath) -> Result<bool> {
        if path.full() == "/" {
            return Ok(false);
        }
        match self.stat(path).await {
            // Newer servers show a node only to those who may read it.
            Err(Error::NoAuth { .. }) => Ok(false),
            stat => Ok(stat?.is_none()),
        }
    }
}
