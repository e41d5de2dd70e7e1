//! Deleting nodes and trees.

use std::sync::Arc;

use futures_util::future::join_all;

use crate::attempt::Unanswered;
use crate::client::Patience;
use crate::connection::Link;
use crate::path::NodePath;
use crate::{Client, Error, Result, background};

/// How many siblings a recursive delete has in flight.
const SIBLINGS_IN_FLIGHT: usize = 256;

/// How [`Client::delete_with`] deletes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct DeleteOptions {
    version: Option<i32>,
    recursive: bool,
    guaranteed: bool,
}

impl DeleteOptions {
    /// One childless node, at any version.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only if the node is at `version`.
    pub fn version(self, version: i32) -> Self {
        Self { version: Some(version), ..self }
    }

    /// With all that is below it. This is not atomic.
    pub fn recursive(self) -> Self {
        Self { recursive: true, ..self }
    }

    /// Goes on in the background, when the retry policy has given up or the future is dropped, until the
    /// node is gone or the client is closed. A node that someone re-creates meanwhile may be deleted too.
    pub fn guaranteed(self) -> Self {
        Self { guaranteed: true, ..self }
    }
}

impl Client {
    /// Deletes a childless node. See [`delete_with`](Self::delete_with).
    pub async fn delete(&self, path: &str) -> Result<()> {
        self.delete_with(path, DeleteOptions::new()).await
    }

    /// Deletes a node.
    ///
    /// # Errors
    /// [`Error::NoNode`], [`Error::NotEmpty`] and [`Error::BadVersion`]. After a lost reply,
    /// [`Error::OutcomeUnknown`] if the node is still there, as it may be a new one; a guaranteed or
    /// recursive delete tries again instead.
    pub async fn delete_with(&self, path: &str, options: DeleteOptions) -> Result<()> {
        let path = self.resolve_doomed(path)?;
        if !options.guaranteed || self.connection().closing.is_raised() {
            return self.remove(&path, options).await;
        }
        let (client, node) = (self.with_patience(Patience::Endless), path.clone());
        let (reply, answer) = tokio::sync::oneshot::channel();
        background::spawn(async move { reply.send(client.remove(&node, options).await) }).detach();
        tokio::select! {
            biased;
            Ok(result) = answer => result,
            error = self.outage_or(&self.connection().closing, path.local()) => {
                Err(Error::OutcomeUnknown { path: path.local().into(), cause: error.to_string() })
            }
        }
    }

    /// Resolves the path of a node to be deleted.
    pub(super) fn resolve_doomed(&self, path: &str) -> Result<NodePath> {
        if path == "/" {
            return Err(Error::InvalidPath {
                path: path.into(),
                reason: "the root cannot be deleted".into(),
            });
        }
        self.resolve(path)
    }

    async fn remove(&self, path: &NodePath, options: DeleteOptions) -> Result<()> {
        let DeleteOptions { version, recursive, guaranteed } = options;
        let request = |link: Arc<Link>, in_doubt| async move {
            if in_doubt && !(guaranteed || recursive) {
                let sent = link.session.ledger.mark();
                let is_gone = link.stat(path).await?.is_none();
                if is_gone {
                    link.session.ledger.deleted(path.full(), sent);
                }
                return Ok(is_gone);
            }
            loop {
                match link.delete(path, version).await {
                    Err(Error::NotEmpty { .. }) if recursive => Box::pin(link.empty(path)).await?,
                    Err(Error::NoNode { .. }) if in_doubt => return Ok(true),
                    result => return result.map(|()| true),
                }
            }
        };
        let gone = self.retry(path.local(), Unanswered::Resolve, request).await?;
        gone.then_some(()).ok_or_else(|| Error::OutcomeUnknown {
            path: path.local().into(),
            cause: "the reply was lost, and the node that exists now may be a new one".into(),
        })
    }
}

impl Link {
    /// Deletes all that is below `top`. A parent stays on the stack until it has no children left.
    async fn empty(&self, top: &NodePath) -> Result<()> {
        let mut stack = vec![top.clone()];
        while let Some(parent) = stack.pop() {
            let children: Vec<_> = match self.children(&parent).await {
                Err(Error::NoNode { .. }) => continue,
                names => names?.iter().map(|name| parent.child(name)).collect(),
            };
            let mut branches = Vec::new();
            for siblings in children.chunks(SIBLINGS_IN_FLIGHT) {
                for (result, child) in join_all(siblings.iter().map(|child| self.delete(child, None)))
                    .await
                    .into_iter()
                    .zip(siblings)
                {
                    match result {
                        Ok(()) | Err(Error::NoNode { .. }) => {}
                        Err(Error::NotEmpty { .. }) => branches.push(child.clone()),
                        Err(error) => return Err(error),
                    }
                }
            }
            if !branches.is_empty() {
                stack.push(parent);
                stack.append(&mut branches);
            }
        }
        Ok(())
    }
}
