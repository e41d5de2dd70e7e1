//! What each kind of blocking lock has besides the calls of [`Lock`].

use std::time::Duration;

use super::{Client, Hold, Lock, LockGuard, wait};
use crate::local::Limit;
use crate::{Error, Result};

/// A blocking [`InterProcessMutex`](crate::InterProcessMutex).
pub type InterProcessMutex = Lock<crate::InterProcessMutex>;

/// A blocking [`InterProcessSemaphore`](crate::InterProcessSemaphore). The calls of [`Lock`] take one permit.
pub type InterProcessSemaphore = Lock<crate::InterProcessSemaphore>;

/// A blocking [`InterProcessMultiLock`](crate::InterProcessMultiLock).
pub type InterProcessMultiLock = Lock<crate::InterProcessMultiLock>;

/// A blocking [`InterProcessReadWriteLock`](crate::InterProcessReadWriteLock).
#[derive(Clone, Debug)]
pub struct InterProcessReadWriteLock {
    read: InterProcessMutex,
    write: InterProcessMutex,
}

impl InterProcessMutex {
    /// As [`InterProcessMutex::new`](crate::InterProcessMutex::new).
    pub fn new(client: &Client, path: &str) -> Result<Self> {
        crate::InterProcessMutex::new(client.as_async(), path).map(Self::from)
    }

    /// Waits for the lock and adds one to this thread's count. The hold ends with a [`release`](Self::release) on
    /// this handle, or when the handle is dropped.
    #[track_caller]
    pub fn acquire(&mut self) -> Result<()> {
        self.acquire_within(Limit::None, async |mutex| mutex.acquire().await)
    }

    /// As [`acquire`](Self::acquire), but fails with [`Error::Busy`] rather than wait for a holder.
    #[track_caller]
    pub fn try_acquire(&mut self) -> Result<()> {
        self.acquire_within(Limit::Try, async |mutex| mutex.try_acquire().await)
    }

    /// As [`acquire`](Self::acquire), but fails with [`Error::Timeout`] after `limit` in all.
    #[track_caller]
    pub fn acquire_timeout(&mut self, limit: Duration) -> Result<()> {
        self.acquire_within(Limit::of(limit), async |mutex| mutex.acquire_timeout(limit).await)
    }

    /// Undoes one [`acquire`](Self::acquire) that this thread made through this handle, as
    /// [`InterProcessMutex::release`](crate::InterProcessMutex::release).
    #[track_caller]
    pub fn release(&mut self) -> Result<()> {
        let released = wait(self.lock.release());
        if !matches!(released, Err(Error::NotOwner { .. })) {
            self.acquired = self.acquired.saturating_sub(1);
        }
        released
    }

    /// How many times this thread holds the lock by `acquire` and `with_lock`. It is 0 once the lock is lost.
    pub fn hold_count(&self) -> usize {
        self.lock.hold_count()
    }

    /// This thread's [`Hold`], for the token of a lock taken with `acquire`.
    pub fn hold(&self) -> Option<Hold> {
        self.lock.hold().map(Hold)
    }

    #[track_caller]
    fn acquire_within(
        &mut self,
        limit: Limit,
        acquire: impl AsyncFnOnce(&mut crate::InterProcessMutex) -> Result<()>,
    ) -> Result<()> {
        self.check_reentry(limit)?;
        wait(acquire(&mut self.lock))?;
        self.acquired += 1;
        Ok(())
    }
}

impl InterProcessSemaphore {
    /// As [`InterProcessSemaphore::new`](crate::InterProcessSemaphore::new).
    pub fn new(client: &Client, path: &str, limit: usize) -> Result<Self> {
        crate::InterProcessSemaphore::new(client.as_async(), path, limit).map(Self::from)
    }

    /// Waits for `count` permits, and takes them all at once.
    #[track_caller]
    pub fn acquire(&self, count: usize) -> Result<LockGuard<'static>> {
        wait(self.lock.acquire(count)).map(LockGuard::owned)
    }

    /// Takes `count` permits if they are free, and otherwise fails with [`Error::Busy`].
    #[track_caller]
    pub fn try_acquire(&self, count: usize) -> Result<LockGuard<'static>> {
        wait(self.lock.try_acquire(count)).map(LockGuard::owned)
    }

    /// Waits for `count` permits, and fails with [`Error::Timeout`] after `limit` in all.
    #[track_caller]
    pub fn acquire_timeout(&self, count: usize, limit: Duration) -> Result<LockGuard<'static>> {
        wait(self.lock.acquire_timeout(count, limit)).map(LockGuard::owned)
    }
}

impl InterProcessMultiLock {
    /// As [`InterProcessMultiLock::from_paths`](crate::InterProcessMultiLock::from_paths).
    pub fn from_paths(client: &Client, paths: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        crate::InterProcessMultiLock::from_paths(client.as_async(), paths).map(Self::from)
    }
}

impl InterProcessReadWriteLock {
    /// As [`InterProcessReadWriteLock::new`](crate::InterProcessReadWriteLock::new).
    pub fn new(client: &Client, path: &str) -> Result<Self> {
        crate::InterProcessReadWriteLock::new(client.as_async(), path).map(Self::from)
    }

    /// The side that many may hold together.
    pub fn read_lock(&self) -> &InterProcessMutex {
        &self.read
    }

    /// The side that one holds alone.
    pub fn write_lock(&self) -> &InterProcessMutex {
        &self.write
    }
}

impl From<crate::InterProcessReadWriteLock> for InterProcessReadWriteLock {
    fn from(lock: crate::InterProcessReadWriteLock) -> Self {
        Self { read: lock.read_lock().clone().into(), write: lock.write_lock().clone().into() }
    }
}
