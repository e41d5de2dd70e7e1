//! One lock for each entity.

use crate::{Client, InterProcessMutex, Result, path};

/// A family of mutexes under one path, one for each key.
///
/// Any text is a key, and different keys never share a lock. A key that is a valid path segment and has no
/// `%` is used as it is, so that Java can name the same lock: see [`path::segment`].
///
/// ```no_run
/// # use zookeeper_recipes::{Client, KeyedMutex, Result};
/// # async fn example(client: Client) -> Result<()> {
/// let orders = KeyedMutex::new(&client, "/locks/orders")?;
/// orders.get("order-7")?.with_lock(|_| async { println!("shipping") }).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct KeyedMutex {
    client: Client,
    parent: String,
}

impl KeyedMutex {
    /// The family under `parent`. No I/O is done.
    ///
    /// # Errors
    /// [`InvalidPath`](crate::Error::InvalidPath).
    pub fn new(client: &Client, parent: &str) -> Result<Self> {
        path::validate(parent)?;
        Ok(Self { client: client.clone(), parent: parent.into() })
    }

    /// A new handle to the mutex of `key`. Nothing is kept for a key that is not in use.
    ///
    /// If you call `acquire`, keep the handle: the hold ends when it is dropped.
    ///
    /// # Errors
    /// [`InvalidPath`](crate::Error::InvalidPath) if the path would be over [`path::MAX_BYTES`].
    pub fn get(&self, key: &str) -> Result<InterProcessMutex> {
        InterProcessMutex::new(&self.client, &self.path(key))
    }

    /// The path of `key`, which suits any other recipe too.
    pub fn path(&self, key: &str) -> String {
        path::join(&self.parent, &path::segment(key))
    }
}
