//! A barrier that one process sets and any number wait at.

use std::time::Duration;

use zookeeper_framework::unstable::session::Fence;

use crate::nodes::{existing, latest, timed_out, within};
use crate::{Client, Error, EventKind, Result, path};

/// A barrier that it shares with Curator's `DistributedBarrier`.
///
/// It is one persistent node, so it stays set when the process that set it dies.
///
/// ```no_run
/// # use zookeeper_recipes::{Client, DistributedBarrier, Result};
/// # async fn migrate() {}
/// # async fn example(client: Client) -> Result<()> {
/// let barrier = DistributedBarrier::new(&client, "/barriers/migration")?;
/// barrier.set().await?;
/// migrate().await; // Meanwhile, other processes are held in `barrier.wait()`.
/// barrier.remove().await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct DistributedBarrier {
    client: Client,
    path: String,
}

impl DistributedBarrier {
    /// The barrier at `path`. No I/O is done.
    ///
    /// # Errors
    /// [`Error::InvalidPath`].
    pub fn new(client: &Client, path: &str) -> Result<Self> {
        path::validate(path)?;
        if path == "/" {
            let reason = "the root cannot be deleted, so the barrier would never open".into();
            return Err(Error::InvalidPath { path: path.into(), reason });
        }
        Ok(Self { client: client.clone(), path: path.into() })
    }

    /// Sets the barrier, unless it is set. If this is cancelled, it may be set all the same.
    pub async fn set(&self) -> Result<()> {
        let Self { client, path } = self;
        // The fence keeps a write that a stalled server applies late from setting the barrier again.
        while !self.is_set().await? {
            match Fence::beside(client, path).await?.create(path).await {
                Ok(true) | Err(Error::NodeExists { .. }) => break,
                Ok(false) => {}
                Err(Error::OutcomeUnknown { .. }) if client.state().is_connected() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Removes the barrier, if it is set, and so lets all waiters through. If this is cancelled, it may
    /// be removed all the same.
    pub async fn remove(&self) -> Result<()> {
        let Self { client, path } = self;
        let Some(ours) = self.creation().await? else { return Ok(()) };
        loop {
            let fence = Fence::beside(client, path).await?;
            // A barrier that was set anew, perhaps after a lost reply, must stay.
            if self.creation().await? != Some(ours) {
                return Ok(());
            }
            match existing(fence.delete(path).await) {
                Ok(Some(false)) => {}
                Err(Error::OutcomeUnknown { .. }) if client.state().is_connected() => {}
                result => return result.map(drop),
            }
        }
    }

    /// Whether the barrier is set.
    pub async fn is_set(&self) -> Result<bool> {
        Ok(self.creation().await?.is_some())
    }

    /// Waits until the barrier is not set, or has been removed and set again.
    ///
    /// # Errors
    /// [`Error::ConnectionLoss`] if an outage outlasts the retry policy, and [`Error::Closed`].
    ///
    /// # Cancel safety
    /// Nothing is lost, and no watch is left.
    pub async fn wait(&self) -> Result<()> {
        let Some(first) = self.creation().await? else { return Ok(()) };
        loop {
            let (stat, changed) = self.client.exists_and_watch(&self.path).await?;
            if stat.is_none_or(|stat| stat.czxid != first) || changed.await.kind == EventKind::Deleted {
                return Ok(());
            }
        }
    }

    /// As [`wait`](Self::wait), but fails with [`Error::Timeout`] after `limit`, also when no server answers.
    /// A limit of zero asks the server once.
    pub async fn wait_timeout(&self, limit: Duration) -> Result<()> {
        match limit {
            Duration::ZERO if self.is_set().await? => Err(timed_out(&self.path)),
            Duration::ZERO => Ok(()),
            _ => within(&self.path, limit, self.wait()).await,
        }
    }

    /// The barrier's path, without the namespace.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The transaction that set the barrier. Our server catches up first, or it could miss a recent one.
    async fn creation(&self) -> Result<Option<i64>> {
        let Self { client, path } = self;
        Ok(latest(client, path, client.exists(path)).await?.map(|stat| stat.czxid))
    }
}
