//! A counter that many tasks and processes change at once.

use super::AtomicChange;
use super::change::Step;
use super::combiner::Counter;
use super::write::overwrite;
use crate::{Client, Error, Result};

/// A counter that it shares with Curator's `DistributedAtomicLong`. A missing node reads as 0.
///
/// Changes that wait together on one client, through any handles, go to the server as one write, and each
/// caller gets its own values. A write that loses to another process is tried again until it wins.
///
/// Reset a counter with [`set`](Self::set). ZooKeeper checks only a node's version, so a change that is
/// under way can miss that the node was deleted and made anew.
///
/// ```no_run
/// # use zookeeper_recipes::{Client, DistributedAtomicLong, Result};
/// # async fn example(client: Client) -> Result<()> {
/// let invoices = DistributedAtomicLong::new(&client, "/counters/invoices")?;
/// let number = invoices.increment().await?.after;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct DistributedAtomicLong(Counter);

impl DistributedAtomicLong {
    /// The counter at `path`. No I/O is done.
    ///
    /// # Errors
    /// [`Error::InvalidPath`].
    pub fn new(client: &Client, path: &str) -> Result<Self> {
        Counter::new(client, path).map(Self)
    }

    /// Reads the value from the server.
    ///
    /// # Errors
    /// [`Error::InvalidData`] if the node does not have eight bytes.
    pub async fn get(&self) -> Result<i64> {
        Ok(self.0.read_latest().await?.0)
    }

    /// Adds `delta`, at most once.
    ///
    /// # Errors
    /// [`Error::OutcomeUnknown`] if the reply was lost and the write that the node has had since may be
    /// this one. [`Error::Panicked`] leaves that open too. After any other error, such as
    /// [`Error::Overflow`], [`Error::InvalidData`] or
    /// [`Error::ConnectionLoss`], nothing was added.
    ///
    /// # Cancel safety
    /// The change is applied at most once. Once it is part of a write it stays so, and may be applied as late
    /// as after an outage. Those that share the write are not affected.
    pub async fn add(&self, delta: i64) -> Result<AtomicChange> {
        self.0.submit(Step::Add(delta.into())).await
    }

    /// Takes `delta` away, as [`add`](Self::add) adds.
    pub async fn subtract(&self, delta: i64) -> Result<AtomicChange> {
        self.0.submit(Step::Add(-i128::from(delta))).await
    }

    /// [`add`](Self::add)s 1.
    pub async fn increment(&self) -> Result<AtomicChange> {
        self.add(1).await
    }

    /// [`subtract`](Self::subtract)s 1.
    pub async fn decrement(&self) -> Result<AtomicChange> {
        self.subtract(1).await
    }

    /// Sets the value to `new` if it is `expected`, which is the only reason for `false`. Errors and cancel
    /// safety are those of [`add`](Self::add).
    pub async fn compare_and_set(&self, expected: i64, new: i64) -> Result<bool> {
        Ok(self.0.submit(Step::CompareAndSet { expected, new }).await?.before == expected)
    }

    /// Sets the value, whatever the node has. If this is cancelled, it may be set all the same.
    ///
    /// # Errors
    /// [`Error::OutcomeUnknown`] if the reply was lost and other writes hide what became of this one.
    pub async fn set(&self, value: i64) -> Result<()> {
        loop {
            match overwrite(&self.0.client, self.path(), None, &value.to_be_bytes()).await {
                Err(Error::NoNode { .. }) => self.0.create().await?,
                result => return result.map(drop),
            }
        }
    }

    /// The counter's path, without the namespace.
    pub fn path(&self) -> &str {
        &self.0.path
    }
}
