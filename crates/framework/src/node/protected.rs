//! A create that can be found again when its reply is lost.

use std::sync::Arc;

use crate::attempt::{Patience, Unanswered};
use crate::connection::Link;
use crate::path::NodePath;
use crate::{Client, CreateMode, Error, Result, Stat, background};

/// A unique name, and the duty to delete whatever was created under it.
pub(crate) struct Protected {
    pub(crate) client: Client,
    /// The node's path, but for its number.
    pub(crate) prefix: NodePath,
    /// What errors call it, since the caller has never seen the unique name.
    label: NodePath,
    armed: bool,
}

impl Protected {
    pub(crate) fn new(client: &Client, parent: &NodePath, name: &str) -> Self {
        let prefix = parent.child(&format!("_c_{}-{name}", crate::platform::uuid()));
        Self { client: client.clone(), prefix, label: parent.child(name), armed: true }
    }

    /// Someone else answers for the node from now on.
    pub(crate) fn disarm(&mut self) {
        self.armed = false;
    }

    pub(crate) async fn create(&self, data: &[u8], mode: CreateMode) -> Result<(NodePath, i64)> {
        self.create_with(|link| async move {
            link.create(&self.prefix, data, mode).await.map(|(path, stat)| (path, stat.czxid))
        })
        .await
    }

    /// Runs `create`, which gives the node's path and creation zxid, until the node exists exactly once.
    pub(crate) async fn create_with<F>(&self, create: impl Fn(Arc<Link>) -> F) -> Result<(NodePath, i64)>
    where
        F: Future<Output = Result<(NodePath, i64)>>,
    {
        let create = &create;
        let request = |link: Arc<Link>, in_doubt| async move {
            if in_doubt && let Some((path, stat)) = Box::pin(find(&link, &self.prefix)).await? {
                return Ok((path, stat.czxid));
            }
            create(link).await
        };
        let result = self.client.retry(self.label.local(), Unanswered::Resolve, request).await;
        result.map_err(|error| error.renamed(self.prefix.local(), self.label.local()))
    }
}

/// The search needs no `sync`: on the create's own link it is answered after the create, and a later
/// link has passed a write through the quorum before anyone may use it.
async fn find(link: &Link, prefix: &NodePath) -> Result<Option<(NodePath, Stat)>> {
    let parent = prefix.parent();
    let children = match link.children(&parent).await {
        Err(Error::NoNode { .. }) => return Ok(None),
        children => children?,
    };
    for name in children.iter().filter(|name| name.starts_with(prefix.name())) {
        let path = parent.child(name);
        // An earlier session's node is about to vanish, and is never adopted.
        let is_ours = |stat: &Stat| [0, link.session.info.id().0].contains(&stat.ephemeral_owner);
        if let Some(stat) = link.stat(&path).await?.filter(is_ours) {
            return Ok(Some((path, stat)));
        }
    }
    Ok(None)
}

impl Drop for Protected {
    fn drop(&mut self) {
        if !self.armed {
            return;
        }
        let client = match self.client.patience {
            Patience::Policy => self.client.with_patience(Patience::Endless),
            _ => self.client.clone(),
        };
        let prefix = self.prefix.clone();
        background::spawn_cleanup(async move {
            let prefix = &prefix;
            let request = |link: Arc<Link>, _| async move {
                match find(&link, prefix).await? {
                    Some((path, _)) => link.delete(&path, None).await,
                    None => Ok(()),
                }
            };
            let _ = client.retry(prefix.local(), Unanswered::Resolve, request).await;
        });
    }
}
