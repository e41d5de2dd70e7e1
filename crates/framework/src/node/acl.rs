//! Reading who may use a node.

use std::sync::Arc;

use crate::connection::Link;
use crate::{Acl, Client, Result};

impl Client {
    /// A node's access control list.
    ///
    /// # Errors
    /// [`Error::NoNode`](crate::Error::NoNode).
    pub async fn acl(&self, path: &str) -> Result<Vec<Acl>> {
        let path = &self.resolve(path)?;
        let request = |link: Arc<Link>| async move {
            link.read(path, |zk| async move { zk.get_acl(path.full()).await }).await
        };
        let (acl, _) = self.read(path, request).await?;
        Ok(acl.into_iter().map(Acl).collect())
    }
}
