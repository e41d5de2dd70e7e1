//! An ephemeral node that is deleted when it is dropped.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Session;
use crate::attempt::Unanswered;
use crate::connection::Link;
use crate::node::{Action, Op, Protected};
use crate::path::NodePath;
use crate::{CreateMode, Error, Result, background};

/// An ephemeral node with a unique name. Dropping it deletes the node in the background.
#[derive(Debug)]
pub struct Ephemeral {
    session: Session,
    pub(crate) node: NodePath,
    zxid: i64,
    deleted: AtomicBool,
}

impl Ephemeral {
    pub(super) fn new(session: &Session, mut protected: Protected, (node, zxid): (NodePath, i64)) -> Self {
        protected.disarm();
        Self { session: session.clone(), node, zxid, deleted: AtomicBool::new(false) }
    }

    /// The session that the node lives and dies with.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// The node's path.
    pub fn path(&self) -> &str {
        self.node.local()
    }

    /// The last segment of the node's path.
    pub fn name(&self) -> &str {
        self.node.name()
    }

    /// The transaction that created the node, or that created the node which this one is a sibling of.
    pub fn zxid(&self) -> i64 {
        self.zxid
    }

    /// Creates `_c_<uuid>-<name>` beside this node, with no number added. `None` if this node is gone.
    pub async fn sibling(&self, name: &str, data: &[u8]) -> Result<Option<Self>> {
        let protected = Protected::new(&self.session, &self.node.parent(), name);
        let prefix = &protected.prefix;
        let create = |link: Arc<Link>| async move {
            let check = Op { path: self.node.clone(), action: Action::Check(None) };
            let create =
                Op { path: prefix.clone(), action: Action::Create(data.into(), CreateMode::Ephemeral) };
            link.commit(&[&check, &create]).await.map(|_| (prefix.clone(), self.zxid))
        };
        match protected.create_with(create).await {
            Ok((node, _)) => Ok(Some(Self::new(&self.session, protected, (node, self.zxid)))),
            Err(Error::NoNode { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Deletes the node, however many reconnects that takes. `false` if someone else had deleted it.
    ///
    /// # Errors
    /// The session ended first, and takes the node with it; or the ACL forbids the deletion.
    pub async fn delete(&self) -> Result<bool> {
        let result = delete(&self.session, &self.node).await;
        self.deleted.store(true, Ordering::Relaxed);
        result
    }
}

async fn delete(session: &Session, node: &NodePath) -> Result<bool> {
    // The name is ours alone, so deleting it twice can harm nobody.
    let request = |link: Arc<Link>, in_doubt| async move {
        match link.commit_in_batch(vec![Op { path: node.clone(), action: Action::Delete(None) }]).await {
            Err(Error::NoNode { .. }) => Ok(in_doubt),
            result => result.map(|_| true),
        }
    };
    session.retry(node.local(), Unanswered::Resolve, request).await.inspect_err(|error| {
        if !session.has_ended() {
            tracing::error!(%error, "cannot delete a node, which stays until the session ends");
        }
    })
}

impl Drop for Ephemeral {
    fn drop(&mut self) {
        if !*self.deleted.get_mut() && !self.session.has_ended() {
            let (session, node) = (self.session.clone(), self.node.clone());
            background::spawn_cleanup(async move { delete(&session, &node).await });
        }
    }
}
