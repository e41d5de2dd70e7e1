//! Bytes that every process has a local copy of.

use futures_util::StreamExt;

use super::write::{Stamp, overwrite, replace};
use crate::nodes::{FailurePause, changes, ensure, latest, under_policy};
use crate::{Cache, Changes, Client, Error, Result};

/// A value with the version at which it was read, for a write that depends on it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Versioned<T> {
    /// The value.
    pub value: T,
    pub(super) stamp: Stamp,
}

impl<T> Versioned<T> {
    /// How many times the node had been written.
    pub fn version(&self) -> i32 {
        self.stamp.version
    }
}

/// Reads the bytes of the node at a path as a `T`.
pub(super) type Decode<T> = fn(&str, Vec<u8>) -> Result<T>;

impl Versioned<Vec<u8>> {
    pub(super) fn decode<T>(self, path: &str, decode: Decode<T>) -> Result<Versioned<T>> {
        Ok(Versioned { value: decode(path, self.value)?, stamp: self.stamp })
    }
}

/// A watched value that it shares with Curator's `SharedValue`.
///
/// Reads are local. They may be a little behind other processes' writes, and never behind a write that
/// has returned here, unless the connection was lost. Clones share one copy.
///
/// ```no_run
/// # use zookeeper_recipes::{Client, Result, SharedValue};
/// # async fn example(client: Client) -> Result<()> {
/// let mode = SharedValue::open(&client, "/config/mode", b"normal").await?;
/// let seen = mode.get()?;
/// if seen.value == b"normal" && mode.try_set(&seen, b"draining").await? {
///     println!("it falls to this process to drain");
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct SharedValue {
    client: Client,
    cache: Cache,
    reported: Option<Stamp>,
    pause: FailurePause,
}

impl SharedValue {
    /// Creates the node with `seed` unless it exists, reads it, and follows it until the last clone is
    /// dropped.
    ///
    /// # Errors
    /// [`Error::InvalidPath`], [`Error::TooLarge`], and [`Error::ConnectionLoss`] if an outage outlasts the
    /// retry policy.
    pub async fn open(client: &Client, path: &str, seed: &[u8]) -> Result<Self> {
        // Creating what exists is refused if its parent is closed to us.
        if client.exists(path).await?.is_none() {
            ensure(client, path, seed).await?;
        }
        let cache = Cache::of_node(client, path)?;
        under_policy(client, path, cache.loaded()).await?;
        Ok(Self { client: client.clone(), cache, reported: None, pause: FailurePause::default() })
    }

    /// The value as last seen. It does no I/O.
    ///
    /// # Errors
    /// [`Error::NoNode`] while someone has deleted the node, and [`Error::Closed`].
    pub fn get(&self) -> Result<Versioned<Vec<u8>>> {
        self.cache.check()?;
        self.local().ok_or_else(|| Error::NoNode { path: self.path().into() })
    }

    /// A stream of the value: now, and after each write.
    ///
    /// It sits out outages and deletions, and may skip a value that was soon replaced. It ends when the client
    /// is closed, or after an error that will not pass, such as [`Error::NoAuth`].
    pub fn changes(&self) -> Changes<Result<Versioned<Vec<u8>>>> {
        self.changes_as(|_, bytes| Ok(bytes))
    }

    /// As the next item of [`changes`](Self::changes), for a loop that ends on any error. It is cancel safe.
    ///
    /// # Errors
    /// [`Error::Closed`], on this call and every later one. After an error, the next call waits a second.
    pub async fn next(&mut self) -> Result<Versioned<Vec<u8>>> {
        let mut pause = self.pause;
        let changed = || self.local().filter(|now| Some(now.stamp) != self.reported);
        let reading = pause.before(self.cache.until(changed)).await;
        self.pause = pause;
        let now = reading?;
        self.reported = Some(now.stamp);
        Ok(now)
    }

    /// Writes `value`, whatever the node has. If this is cancelled, it may be written all the same.
    ///
    /// # Errors
    /// [`Error::NoNode`] and [`Error::TooLarge`]. [`Error::OutcomeUnknown`] if the reply was lost and other
    /// writes hide what became of this one.
    pub async fn set(&self, value: &[u8]) -> Result<()> {
        let likely = self.local().map(|local| local.stamp);
        let written = overwrite(&self.client, self.path(), likely, value).await?;
        self.await_local(written.mzxid).await;
        Ok(())
    }

    /// Writes `value` if nobody has written since `seen`. After `false`, [`get`](Self::get) has what they
    /// wrote. If this is cancelled, it may be written all the same.
    ///
    /// A node that was deleted and made anew counts as written. ZooKeeper itself checks only the version, so
    /// that is missed if it happens in the one round trip between this call's look at the node and its write.
    ///
    /// # Errors
    /// [`Error::NoNode`] and [`Error::TooLarge`]. [`Error::OutcomeUnknown`] if the reply was lost and the
    /// write that followed `seen` may have been this one.
    pub async fn try_set(&self, seen: &Versioned<Vec<u8>>, value: &[u8]) -> Result<bool> {
        self.try_set_at(seen.stamp, value).await
    }

    /// The value's path, without the namespace.
    pub fn path(&self) -> &str {
        self.cache.path()
    }

    pub(super) fn changes_as<T: 'static>(&self, decode: Decode<T>) -> Changes<Result<Versioned<T>>> {
        let (reader, path) = (Self { reported: None, ..self.clone() }, self.path().to_owned());
        let readings = changes(reader, |mut reader| async { (reader.next().await, reader) });
        Changes::new(readings.map(move |reading| reading?.decode(&path, decode)))
    }

    pub(super) async fn try_set_at(&self, seen: Stamp, value: &[u8]) -> Result<bool> {
        let (client, path) = (&self.client, self.path());
        self.cache.check()?;
        // The server checks only the version, which a node that was made anew can have too. Our copy cannot
        // decide, as it may be behind. So may our server, if `seen` comes from another client.
        let mut found = client.exists(path).await?;
        if found.is_none_or(|stat| stat.mzxid < seen.mzxid) {
            found = latest(client, path, client.exists(path)).await?;
        }
        let now = Stamp::from(&found.ok_or_else(|| Error::NoNode { path: path.into() })?);
        if now != seen {
            self.await_local(now.mzxid).await;
            return Ok(false);
        }
        let written = replace(client, path, seen, value).await?;
        self.await_local(written.map_or(seen.mzxid + 1, |written| written.mzxid)).await;
        Ok(written.is_some())
    }

    fn local(&self) -> Option<Versioned<Vec<u8>>> {
        let node = self.cache.get(self.path())?;
        Some(Versioned { stamp: (&node).into(), value: node.data })
    }

    /// Waits for the copy to reach the write `mzxid`. That has happened, so a failure here is not its failure.
    async fn await_local(&self, mzxid: i64) {
        let caught_up = || self.local().is_none_or(|local| local.stamp.mzxid >= mzxid).then_some(());
        let _ = under_policy(&self.client, self.path(), self.cache.until(caught_up)).await;
    }
}
