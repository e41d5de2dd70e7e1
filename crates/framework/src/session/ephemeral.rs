//! An ephemeral node that is deleted when it is dropped.

use std::sync::Arc;

use super::Session;
use crate::attempt::Unanswered;
use crate::connection::Link;
use crate::node::{DeleteOnDrop, Leftover, Protected};
use crate::op::{Action, Op};
use crate::path::NodePath;
use crate::{CreateMode, Error, Result, Stat, Watch};

/// An ephemeral node with a unique name. Dropping it deletes the node in the background.
#[derive(Debug)]
pub struct Ephemeral {
    node: DeleteOnDrop<Node>,
    zxid: i64,
    pub(super) extra_numbers: u32,
}

#[derive(Clone, Debug)]
struct Node {
    session: Session,
    path: NodePath,
}

impl Ephemeral {
    pub(super) fn new(session: &Session, (path, zxid): (NodePath, i64)) -> Self {
        let path = session.health.ledger.intern(path);
        Self { node: DeleteOnDrop::new(Node { session: session.clone(), path }), zxid, extra_numbers: 0 }
    }

    pub(crate) fn node(&self) -> &NodePath {
        &self.node.path
    }

    /// The session that the node lives and dies with.
    pub fn session(&self) -> &Session {
        &self.node.session
    }

    /// The node's path.
    pub fn path(&self) -> &str {
        self.node().local()
    }

    /// The last segment of the node's path.
    pub fn name(&self) -> &str {
        self.node().name()
    }

    /// The transaction that created the node, or that created the node which this one is a sibling of.
    pub fn zxid(&self) -> i64 {
        self.zxid
    }

    /// How many of its directory's numbers after its own were used up in creating it.
    pub fn extra_numbers(&self) -> u32 {
        self.extra_numbers
    }

    /// Reads the node's data, with a watch for its next write or its deletion.
    pub async fn watch(&self) -> Result<(Vec<u8>, Stat, Watch)> {
        self.session().get_and_watch_resolved(self.node()).await
    }

    /// Creates `_c_<uuid>-<name>` beside this node, with no number added. `None` if this node is gone.
    pub async fn sibling(&self, name: &str, data: &[u8]) -> Result<Option<Self>> {
        let label = self.node().parent().child(name);
        let create = |link: Arc<Link>, name: NodePath| async move {
            let check = Op { path: self.node().clone(), action: Action::Check(None) };
            let create =
                Op { path: name.clone(), action: Action::Create(data.into(), CreateMode::Ephemeral) };
            link.commit(&[&check, &create]).await.map(|_| (name, self.zxid))
        };
        match Protected::new(self.session(), label, CreateMode::Ephemeral).create_with(create).await {
            Ok((path, _)) => Ok(Some(Self::new(self.session(), (path, self.zxid)))),
            Err(Error::NoNode { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Deletes the node, however many reconnects that takes. `false` if someone else had deleted it.
    ///
    /// # Errors
    /// The session ended first, and takes the node with it; or the ACL forbids the deletion.
    pub async fn delete(&self) -> Result<bool> {
        let result = self.node.delete().await;
        self.node.disarm();
        result
    }
}

impl Node {
    async fn delete(&self) -> Result<bool> {
        let Self { session, path } = self;
        // The name is ours alone, so deleting it twice can harm nobody, however late.
        let request = |link: Arc<Link>, in_doubt| async move {
            match link.commit_in_batch(vec![Op { path: path.clone(), action: Action::Delete(None) }]).await {
                Err(Error::NoNode { .. }) => Ok(in_doubt),
                // The node blocks others, so this must outlast whatever the lost connections were blamed on.
                Err(Error::EndsConnection { path, cause }) => Err(Error::ConnectionLoss { path, cause }),
                result => result.map(|_| true),
            }
        };
        session.retry(path.local(), Unanswered::Resolve, request).await.inspect_err(|error| {
            if !session.has_ended() {
                tracing::error!(%error, "cannot delete a node, which stays until the session ends");
            }
        })
    }
}

impl Leftover for Node {
    fn deletion(&mut self) -> Option<impl Future + Send + 'static> {
        let node = (!self.session.has_ended()).then(|| self.clone())?;
        Some(async move { node.delete().await })
    }
}
