//! Two requests with which a recipe keeps a node in few round trips.

use super::Session;
use crate::{CreateOptions, Result, Stat, Watch};

impl Session {
    /// As [`create`](crate::Client::create), and also gives the transaction that created the node.
    pub async fn create_with_zxid(
        &self,
        path: &str,
        data: &[u8],
        options: CreateOptions,
    ) -> Result<(String, i64)> {
        self.create_node(path, data, options).await
    }

    /// A node's stat, with a watch for its deletion that outlasts writes to it. The watch also fires when the
    /// node's children change.
    ///
    /// # Errors
    /// [`Error::NoNode`](crate::Error::NoNode).
    pub async fn stat_and_watch_deletion(&self, path: &str) -> Result<(Stat, Watch)> {
        self.stat_and_watch_children(path).await
    }
}
