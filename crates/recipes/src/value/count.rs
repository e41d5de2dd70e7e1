//! A number that every process has a local copy of.

use super::{SharedValue, Versioned, number_bytes};
use crate::{Changes, Client, Result};

/// A watched number that it shares with Curator's `SharedCount`: a [`SharedValue`] of one big-endian `i32`.
///
/// To count from many places at once, [`DistributedAtomicLong`](super::DistributedAtomicLong) is faster.
///
/// ```no_run
/// # use zookeeper_recipes::{Client, Result, SharedCount};
/// # async fn example(client: Client) -> Result<()> {
/// let mut changes = SharedCount::open(&client, "/config/workers", 4).await?.changes();
/// while let Some(workers) = changes.next().await {
///     println!("run {} workers", workers?.value);
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct SharedCount(SharedValue);

impl SharedCount {
    /// As [`SharedValue::open`].
    pub async fn open(client: &Client, path: &str, seed: i32) -> Result<Self> {
        SharedValue::open(client, path, &seed.to_be_bytes()).await.map(Self)
    }

    /// As [`SharedValue::get`].
    ///
    /// # Errors
    /// Also [`Error::InvalidData`](crate::Error::InvalidData), while the node does not have four bytes.
    pub fn get(&self) -> Result<Versioned<i32>> {
        self.0.get()?.decode(self.path(), decode)
    }

    /// As [`SharedValue::changes`]. A write that is not four bytes gives one error, and the stream goes on.
    pub fn changes(&self) -> Changes<Result<Versioned<i32>>> {
        self.0.changes_as(decode)
    }

    /// As [`SharedValue::next`].
    ///
    /// # Errors
    /// Also [`Error::InvalidData`](crate::Error::InvalidData), once for each write that is not four bytes.
    pub async fn next(&mut self) -> Result<Versioned<i32>> {
        self.0.next().await?.decode(self.path(), decode)
    }

    /// As [`SharedValue::set`].
    pub async fn set(&self, count: i32) -> Result<()> {
        self.0.set(&count.to_be_bytes()).await
    }

    /// As [`SharedValue::try_set`].
    pub async fn try_set(&self, seen: &Versioned<i32>, count: i32) -> Result<bool> {
        self.0.try_set_at(seen.stamp, &count.to_be_bytes()).await
    }

    /// The count's path, without the namespace.
    pub fn path(&self) -> &str {
        self.0.path()
    }
}

fn decode(path: &str, bytes: Vec<u8>) -> Result<i32> {
    number_bytes(path, &bytes).map(i32::from_be_bytes)
}
