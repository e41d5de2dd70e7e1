//! A node that keeps coming back.

use std::convert::Infallible;
use std::fmt;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use super::mode::is_ephemeral;
use super::status::{Edition, Status};
use super::upkeep::{self, Target};
use crate::nodes::{under_policy, within};
use crate::{Client, CreateMode, Error, Result};

/// A node that comes back after a deletion or a new session, as Curator's `PersistentNode`.
///
/// It is ephemeral, unless you choose another mode with [`start_as`](Self::start_as). It goes when it is closed
/// or dropped. While the path has another session's node, it waits. It watches its node, and neither writes nor
/// deletes once it has heard that the node is gone, or before it has looked again after a reconnect. So it can
/// hit another's node only if that takes its place, at the same version, while the news is on its way.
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
    target: Arc<Target>,
    /// Dropping it stops the task.
    wanted: watch::Sender<Edition>,
    status: watch::Receiver<Status>,
}

impl PersistentNode {
    /// Starts to keep an ephemeral node with `data` at `path`, in the background. Missing parents become containers.
    ///
    /// # Errors
    /// [`Error::InvalidPath`] and [`Error::TooLarge`].
    pub fn start(client: &Client, path: &str, data: &[u8]) -> Result<Self> {
        Self::start_as(client, path, data, CreateMode::Ephemeral)
    }

    /// As [`start`](Self::start), for a node of any `mode`.
    ///
    /// - A sequential node is named `_c_<uuid>-<name><number>`, so that a lost reply cannot leave two. It keeps
    ///   that name when it comes back. [`path`](Self::path) has it once the node has been created.
    /// - A node that is not ephemeral has no owner. If the path has one already, it is taken over and given
    ///   `data`. It is deleted when this is closed or dropped, but stays if the client closes or the process
    ///   dies first.
    /// - A node with a time to live expires as usual, and is then created again. To keep one from expiring, use
    ///   [`PersistentTtlNode`](crate::PersistentTtlNode).
    pub fn start_as(client: &Client, path: &str, data: &[u8], mode: CreateMode) -> Result<Self> {
        Self::keep(Target::new(client, path, mode), data, |_| pending())
    }

    /// Keeps `target`, and runs `chore` for as long.
    pub(super) fn keep<F>(
        target: Target,
        data: &[u8],
        chore: impl FnOnce(watch::Receiver<Status>) -> F,
    ) -> Result<Self>
    where
        F: Future<Output = Result<Infallible>> + Send + 'static,
    {
        target.client.check_size(target.path(), data)?;
        if target.path() == "/" {
            let reason = "the root cannot be created or deleted".into();
            return Err(Error::InvalidPath { path: "/".into(), reason });
        }
        let target = Arc::new(target);
        let (wanted, status) = upkeep::start(target.clone(), data, chore);
        Ok(Self { target, wanted, status })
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
        within(self.path(), limit, self.created()).await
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
        self.target.client.check_size(self.path(), data)?;
        let mut number = 0;
        self.wanted.send_modify(|wanted| {
            number = wanted.number + 1;
            *wanted = Edition { number, data: data.into(), is_repeat: *wanted.data == *data };
        });
        under_policy(&self.target.client, self.path(), self.written(number)).await.map(drop)
    }

    /// The data that was last set here. It does no I/O.
    pub fn data(&self) -> Vec<u8> {
        self.wanted.borrow().data.to_vec()
    }

    /// The node's path, without the namespace. That of a sequential node has its full name only once the node
    /// has been [`created`](Self::created).
    pub fn path(&self) -> &str {
        self.target.path()
    }

    /// Stops keeping the node, and waits until it is gone.
    ///
    /// # Errors
    /// The deletion is not confirmed. After [`Error::ConnectionLoss`] it goes on in the background.
    pub async fn close(self) -> Result<()> {
        let Self { target, wanted, status } = self;
        let path = target.path();
        drop(wanted);
        let withdrawn = outcome(status, path, |status| match status {
            Status::Withdrawn { result, .. } => Some(result.clone()),
            _ => None,
        });
        // A client that closes ends its session, and an ephemeral node with it.
        match under_policy(&target.client, path, withdrawn).await {
            Err(Error::Closed { .. }) if is_ephemeral(target.mode) => Ok(()),
            result => result,
        }
    }

    /// Waits until the node exists, and gives the transaction that created it.
    pub(super) async fn creation(&self) -> Result<i64> {
        self.written(0).await
    }

    pub(super) fn kept(&self) -> Kept {
        Kept { path: self.path().into(), status: self.status.clone() }
    }

    async fn written(&self, number: u64) -> Result<i64> {
        let decide = |status: &Status| match status {
            Status::Present { czxid, edition } if *edition >= number => Some(Ok(*czxid)),
            _ => status.failure().map(Err),
        };
        outcome(self.status.clone(), self.path(), decide).await
    }
}

/// Knows whether a [`PersistentNode`] is still kept, without keeping it.
#[derive(Debug)]
pub(super) struct Kept {
    path: String,
    status: watch::Receiver<Status>,
}

impl Kept {
    /// Whether the node has been given up, because of an error.
    pub(super) fn has_failed(&self) -> bool {
        self.status.borrow().failure().is_some()
    }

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
        f.debug_tuple("PersistentNode").field(&self.path()).finish()
    }
}
