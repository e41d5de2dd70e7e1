//! One lock for each entity.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::{Client, InterProcessMutex, InterProcessReadWriteLock, InterProcessSemaphore, Result, path};

/// A family of locks under one path, one for each key: a [`KeyedMutex`], a [`KeyedReadWriteLock`] or a
/// [`KeyedSemaphore`].
///
/// Any text is a key, and different keys never share a lock. A key that is a valid path segment and has no
/// `%` is used as it is, so that Java can name the same lock: see [`path::segment`].
///
/// ```no_run
/// # use zookeeper_recipes::{Client, KeyedMutex, KeyedSemaphore, Result};
/// # async fn example(client: Client) -> Result<()> {
/// let orders = KeyedMutex::new(&client, "/locks/orders")?;
/// orders.get("order-7")?.with_lock(|_| async { println!("shipping") }).await?;
///
/// let exports = KeyedSemaphore::new(&client, "/limits/exports", 3)?.configure(|each| each.strict());
/// let permit = exports.get("tenant-12")?.acquire(1).await?;
/// # Ok(()) }
/// ```
pub struct Keyed<L> {
    parent: String,
    make: Arc<Make<L>>,
}

/// Makes a handle to the lock at a path.
type Make<L> = dyn Fn(&str) -> Result<L> + Send + Sync;

/// A mutex for each key.
pub type KeyedMutex = Keyed<InterProcessMutex>;

/// A read-write lock for each key.
pub type KeyedReadWriteLock = Keyed<InterProcessReadWriteLock>;

/// A semaphore for each key.
pub type KeyedSemaphore = Keyed<InterProcessSemaphore>;

impl KeyedMutex {
    /// The family under `parent`. No I/O is done.
    ///
    /// # Errors
    /// [`InvalidPath`](crate::Error::InvalidPath).
    pub fn new(client: &Client, parent: &str) -> Result<Self> {
        Self::of(client, parent, InterProcessMutex::new)
    }

    /// Gives each lock [`InterProcessMutex::keep_for`].
    #[must_use]
    pub fn keep_for(self, duration: Duration) -> Self {
        self.configure(move |lock| lock.keep_for(duration))
    }
}

impl KeyedReadWriteLock {
    /// The family under `parent`. No I/O is done.
    ///
    /// # Errors
    /// [`InvalidPath`](crate::Error::InvalidPath).
    pub fn new(client: &Client, parent: &str) -> Result<Self> {
        Self::of(client, parent, InterProcessReadWriteLock::new)
    }

    /// Gives each lock [`InterProcessReadWriteLock::keep_for`].
    #[must_use]
    pub fn keep_for(self, duration: Duration) -> Self {
        self.configure(move |lock| lock.keep_for(duration))
    }
}

impl KeyedSemaphore {
    /// The family under `parent`, with `limit` permits for each key. No I/O is done.
    ///
    /// # Errors
    /// Those of [`InterProcessSemaphore::new`].
    pub fn new(client: &Client, parent: &str, limit: usize) -> Result<Self> {
        Self::of(client, parent, move |client, path| InterProcessSemaphore::new(client, path, limit))
    }
}

impl<L: 'static> Keyed<L> {
    fn of(
        client: &Client,
        parent: &str,
        make: impl Fn(&Client, &str) -> Result<L> + Send + Sync + 'static,
    ) -> Result<Self> {
        // What is wrong for every key is reported now.
        make(client, parent)?;
        let client = client.clone();
        Ok(Self { parent: parent.into(), make: Arc::new(move |path| make(&client, path)) })
    }

    /// Passes each handle that [`get`](Self::get) makes through `change`, as in `.configure(|lock| lock.strict())`.
    #[must_use]
    pub fn configure<M>(self, change: impl Fn(L) -> M + Send + Sync + 'static) -> Keyed<M> {
        let Self { parent, make } = self;
        Keyed { parent, make: Arc::new(move |path| make(path).map(&change)) }
    }

    /// A new handle to the lock of `key`. Nothing is kept for a key that is not in use.
    ///
    /// If you call `acquire` on a mutex, keep the handle: the hold ends when it is dropped.
    ///
    /// # Errors
    /// [`InvalidPath`](crate::Error::InvalidPath) if the path would be over [`path::MAX_BYTES`].
    pub fn get(&self, key: &str) -> Result<L> {
        (self.make)(&self.path(key))
    }

    /// The path of `key`, which suits any other recipe too.
    pub fn path(&self, key: &str) -> String {
        path::join(&self.parent, &path::segment(key))
    }
}

impl<L> Clone for Keyed<L> {
    fn clone(&self) -> Self {
        Self { parent: self.parent.clone(), make: self.make.clone() }
    }
}

impl<L> fmt::Debug for Keyed<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Keyed").field(&self.parent).finish()
    }
}
