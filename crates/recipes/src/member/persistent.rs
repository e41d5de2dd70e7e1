//! An ephemeral node that keeps coming back.

use std::fmt;
use std::time::Duration;

use tokio::sync::watch;

use super::upkeep::{self, Edition, Status};
use crate::nodes::{under_policy, within};
use crate::{Client, Error, Result};

/// An ephemeral node that comes back after a deletion or a new session, as Curator's `PersistentNode`.
///
/// It goes when it is closed or dropped. While the path has a node that is not this session's, it waits.
/// It checks that the node is its own before each write or deletion, and again after a reconnect. Only a
/// node that takes its place in the round trip after that check can be hit.
///
/// ```no_run
/// # use zookeeper_recipes::{Client, PersistentNode, Result};
/// # async fn example(client: Client) -> Result<()> {
/// let node = PersistentNode::start(&client, "/services/search/replica-1", b"starting")?;
/// node.created().await?;
/// node.set_data(b"ready").await?;
/// node.close().await?;
/// # Ok(()) }
/// ```
#[must_use = "the node is deleted when this is dropped"]
pub struct PersistentNode {
    client: Client,
    path: String,
    /// Dropping it stops the task.
    wanted: watch::Sender<Edition>,
    status: watch::Receiver<Status>,
}

impl PersistentNode {
    /// Starts to keep a node with `data` at `path`, in the background. Missing parents become containers.
    ///
    /// # Errors
    /// [`Error::InvalidPath`] and [`Error::TooLarge`].
    pub fn start(client: &Client, path: &str, data: &[u8]) -> Result<Self> {
        client.check_size(path, data)?;
        if path == "/" {
            let reason = "the root cannot be ephemeral".into();
            return Err(Error::InvalidPath { path: path.into(), reason });
        }
        let (wanted, status) = upkeep::start(client, path, data);
        Ok(Self { client: client.clone(), path: path.into(), wanted, status })
    }

    /// Waits until the node exists, through any outage. It is cancel safe.
    ///
    /// # Errors
    /// The node is no longer kept, with [`Error::Closed`] or a refusal such as [`Error::NoAuth`].
    pub async fn created(&self) -> Result<()> {
        self.creation().await.map(drop)
    }

    /// As [`created`](Self::created), but fails with [`Timeout`](crate::Error::Timeout) after `limit`.
    pub async fn created_timeout(&self, limit: Duration) -> Result<()> {
        within(&self.path, limit, self.created()).await
    }

    /// Replaces the data, for good, and waits until the node has it.
    ///
    /// # Errors
    /// [`Error::TooLarge`], which changes nothing, and those of [`created`](Self::created). After
    /// [`Error::ConnectionLoss`] the write goes on in the background.
    ///
    /// # Cancel safety
    /// Once polled, the write goes on in the background.
    pub async fn set_data(&self, data: &[u8]) -> Result<()> {
        self.client.check_size(&self.path, data)?;
        let mut number = 0;
        self.wanted.send_modify(|wanted| {
            number = wanted.number + 1;
            *wanted = Edition { number, data: data.into() };
        });
        under_policy(&self.client, &self.path, self.written(number)).await.map(drop)
    }

    /// The data that was last set here. It does no I/O.
    pub fn data(&self) -> Vec<u8> {
        self.wanted.borrow().data.to_vec()
    }

    /// The node's path, without the namespace.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Stops keeping the node, and waits until it is gone.
    ///
    /// # Errors
    /// The deletion is not confirmed. After [`Error::ConnectionLoss`] it goes on in the background.
    pub async fn close(self) -> Result<()> {
        let Self { client, path, wanted, status } = self;
        drop(wanted);
        let withdrawn = outcome(status, &path, |status| match status {
            Status::Withdrawn { result, .. } => Some(result.clone()),
            _ => None,
        });
        // A client that closes ends its session, and the node with it.
        match under_policy(&client, &path, withdrawn).await {
            Err(Error::Closed { .. }) => Ok(()),
            result => result,
        }
    }

    /// Waits until the node exists, and gives the transaction that created it.
    pub(super) async fn creation(&self) -> Result<i64> {
        self.written(0).await
    }

    pub(super) fn kept(&self) -> Kept {
        Kept { path: self.path.clone(), status: self.status.clone() }
    }

    async fn written(&self, number: u64) -> Result<i64> {
        let decide = |status: &Status| match status {
            Status::Present { czxid, edition } if *edition >= number => Some(Ok(*czxid)),
            _ => status.failure().map(Err),
        };
        outcome(self.status.clone(), &self.path, decide).await
    }
}

/// Knows whether a [`PersistentNode`] is still kept, without keeping it.
#[derive(Debug)]
pub(super) struct Kept {
    path: String,
    status: watch::Receiver<Status>,
}

impl Kept {
    /// Runs `work` for as long as the node is kept.
    pub(super) async fn during<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let failure = outcome(self.status.clone(), &self.path, |status| match status {
            Status::Withdrawn { failure: None, .. } => Some(Err(Error::Closed { path: self.path.clone() })),
            _ => status.failure().map(Err),
        });
        tokio::select! {
            biased;
            failure = failure => failure,
            result = work => result,
        }
    }
}

async fn outcome<T>(
    mut status: watch::Receiver<Status>,
    path: &str,
    decide: impl Fn(&Status) -> Option<Result<T>>,
) -> Result<T> {
    let decided = status.wait_for(|status| decide(status).is_some()).await;
    let outcome = decided.ok().and_then(|status| decide(&status));
    outcome.unwrap_or_else(|| Err(Error::Closed { path: path.into() }))
}

impl fmt::Debug for PersistentNode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PersistentNode").field(&self.path).finish()
    }
}
