//! A create or delete of a shared node that cannot be applied late.

use std::future::ready;

use super::{Directory, Ephemeral, Session};
use crate::attempt::Unanswered;
use crate::op::{Action, Op};
use crate::{Client, CreateMode, Error, Result, path};

/// Keeps one write from being applied after its call has returned.
///
/// A write that went unanswered can be applied at any time until its session ends. A late create would bring
/// back a node that has been deleted, and a late delete would take the next node at its path. So the write is
/// made to depend on an ephemeral node, the fence, which is deleted before the call returns. After
/// [`Error::OutcomeUnknown`], a client that is connected can then read what came of it.
///
/// If a call is cancelled, or an outage outlasts the retry policy, the fence is deleted in the background.
#[derive(Debug)]
#[must_use]
pub struct Fence {
    client: Client,
    /// An error if the server allows us no node there.
    node: Result<Ephemeral>,
    _directory: Directory,
}

impl Fence {
    /// Puts a fence beside `path`. Missing parents become containers.
    ///
    /// # Errors
    /// [`Error::SessionFull`], and [`Error::ConnectionLoss`] if an outage outlasts the retry policy.
    pub async fn beside(client: &Client, path: &str) -> Result<Self> {
        const NAME: &str = "fence-";
        let directory = Directory::new(client, path::split(path).0)?;
        let add = async {
            loop {
                let link = client.retry(path, Unanswered::Report, |link, _| ready(Ok(link))).await?;
                let session = Session::new(client, link.session.clone());
                match directory.add(&session, NAME, &[]).await {
                    Err(_) if session.has_ended() => {}
                    added => {
                        return added
                            .map_err(|error| error.renamed(&path::join(directory.path(), NAME), path));
                    }
                }
            }
        };
        let node = match under_policy(client, path, add).await {
            Err(refusal @ (Error::NoAuth { .. } | Error::Refused { .. })) => Err(refusal),
            node => Ok(node?),
        };
        Ok(Self { client: client.clone(), node, _directory: directory })
    }

    /// Creates an empty persistent node. `false` if nothing was written, because the fence or the connection
    /// had gone: read again, and try with a new fence.
    ///
    /// # Errors
    /// [`Error::NodeExists`] and [`Error::OutcomeUnknown`].
    pub async fn create(self, path: &str) -> Result<bool> {
        self.create_as(path, &[], CreateMode::Persistent).await
    }

    /// As [`create`](Self::create), for a node with `data` and any `mode` that is not sequential.
    pub async fn create_as(self, path: &str, data: &[u8], mode: CreateMode) -> Result<bool> {
        let fence = self.node.as_ref().map_err(Error::clone)?;
        let action = Action::Create(data.into(), mode);
        self.commit(fence, Op { path: self.client.resolve(path)?, action }).await
    }

    /// Deletes a node, or gives `false` as [`create`](Self::create) does. A client that may not create the
    /// fence has none, and its delete is a plain one.
    ///
    /// # Errors
    /// [`Error::NoNode`], [`Error::NotEmpty`] and [`Error::OutcomeUnknown`].
    pub async fn delete(self, path: &str) -> Result<bool> {
        match &self.node {
            Ok(fence) => {
                self.commit(fence, Op { path: self.client.resolve(path)?, action: Action::Delete(None) })
                    .await
            }
            Err(_) => self.client.delete(path).await.map(|()| true),
        }
    }

    async fn commit(&self, fence: &Ephemeral, write: Op) -> Result<bool> {
        let (check, path) =
            (Op { path: fence.node().clone(), action: Action::Check(None) }, write.path.local());
        // The write rests on what the caller has just read, so it must not wait for a reconnect.
        let result = match self.client.connection().link() {
            Some(link) => link.commit(&[&check, &write]).await.map(|_| true),
            None => Ok(false),
        };
        if under_policy(&self.client, path, fence.delete()).await.is_err() && fence.session().has_ended() {
            // The next link comes only once the client has tried to close the old session.
            let _ = self.client.retry(path, Unanswered::Report, |_, _| ready(Ok(()))).await;
        }
        match result {
            Err(Error::NoNode { path }) if path == fence.path() => Ok(false),
            Err(Error::ConnectionLoss { .. }) => Ok(false),
            result => result,
        }
    }
}

async fn under_policy<T>(client: &Client, path: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::select! {
        biased;
        result = work => result,
        error = client.outage_or(&client.connection().closed, path) => Err(error),
    }
}
