//! What every blocking lock can do.

use std::time::Duration;

use super::{Hold, LockGuard, reentry, wait};
use crate::local::{Body, Limit, Owner, next_stamp};
use crate::lock::take;
use crate::{Error, InterProcessLock, Result};

/// The async lock `L`, with calls that block. `Lock::from` makes one of any such lock, however it is configured.
///
/// A thread re-enters its own `with_lock` and `acquire`, and nobody re-enters a guard. Errors are those of
/// [`InterProcessMutex`](crate::InterProcessMutex).
///
/// # Rayon
///
/// A rayon worker may start another job in the middle of yours, so it re-enters an exclusive hold only through the
/// handle that called `acquire`. Any other attempt fails at once, with [`Error::Busy`] for a try and otherwise
/// with [`Error::InvalidSetting`].
#[derive(Debug)]
pub struct Lock<L> {
    pub(super) lock: L,
    /// How many `acquire`s this handle has yet to release.
    pub(super) acquired: usize,
}

impl<L: InterProcessLock> Lock<L> {
    /// Runs `body` under the lock, and releases it on every way out.
    ///
    /// # Errors
    /// Also [`Error::LockLost`], once the body has returned, if the lock was lost meanwhile.
    #[track_caller]
    pub fn with_lock<T>(&self, body: impl FnOnce(Hold) -> T) -> Result<T> {
        self.run(Limit::None, body)
    }

    /// As [`with_lock`](Self::with_lock), but fails with [`Error::Busy`] rather than wait for a holder.
    #[track_caller]
    pub fn try_with_lock<T>(&self, body: impl FnOnce(Hold) -> T) -> Result<T> {
        self.run(Limit::Try, body)
    }

    /// As [`with_lock`](Self::with_lock), but fails with [`Error::Timeout`] after waiting for `limit`.
    #[track_caller]
    pub fn with_lock_timeout<T>(&self, limit: Duration, body: impl FnOnce(Hold) -> T) -> Result<T> {
        self.run(Limit::of(limit), body)
    }

    /// As [`with_lock`](Self::with_lock), for a body that can fail. The lock's errors are converted to the body's.
    #[track_caller]
    pub fn with_lock_result<T, E: From<Error>>(
        &self,
        body: impl FnOnce(Hold) -> Result<T, E>,
    ) -> Result<T, E> {
        self.with_lock(body)?
    }

    /// Waits for the lock. It may nest inside a `with_lock` or an `acquire`.
    #[track_caller]
    pub fn lock(&self) -> Result<LockGuard<'_>> {
        self.guard(Limit::None, self.lock.lock())
    }

    /// Takes the lock, or fails with [`Error::Busy`] rather than wait for a holder.
    #[track_caller]
    pub fn try_lock(&self) -> Result<LockGuard<'_>> {
        self.guard(Limit::Try, self.lock.try_lock())
    }

    /// Waits for the lock, and fails with [`Error::Timeout`] after `limit` in all.
    #[track_caller]
    pub fn lock_timeout(&self, limit: Duration) -> Result<LockGuard<'_>> {
        self.guard(Limit::of(limit), self.lock.lock_timeout(limit))
    }

    /// Waits for the lock, for a guard that can be moved to another thread. It never nests.
    #[track_caller]
    pub fn lock_owned(&self) -> Result<LockGuard<'static>> {
        self.check_reentry(Limit::None)?;
        wait(self.lock.lock_owned()).map(LockGuard::owned)
    }

    /// The same lock, for its other calls.
    pub fn as_async(&self) -> &L {
        &self.lock
    }

    pub(super) fn check_reentry(&self, limit: Limit) -> Result<()> {
        reentry::check(self.lock.handles(), self.acquired, limit)
    }

    #[track_caller]
    fn guard<'a>(
        &self,
        limit: Limit,
        request: impl Future<Output = Result<crate::LockGuard<'a>>>,
    ) -> Result<LockGuard<'a>> {
        self.check_reentry(limit)?;
        wait(request).map(LockGuard::borrowed)
    }

    /// The body runs between two waits and not inside one, so that it may block in turn.
    #[track_caller]
    fn run<T>(&self, limit: Limit, body: impl FnOnce(Hold) -> T) -> Result<T> {
        self.check_reentry(limit)?;
        let id = next_stamp();
        let mut guard = wait(take::all(self.lock.handles(), Owner::Body(id), limit, |guard| guard))?;
        let value = Body::run_blocking(id, || body(Hold(guard.hold().clone())));
        take::after_work(wait(guard.unlock())).map(|()| value)
    }
}

impl<L: InterProcessLock> From<L> for Lock<L> {
    fn from(lock: L) -> Self {
        Self { lock, acquired: 0 }
    }
}

impl<L: Clone> Clone for Lock<L> {
    fn clone(&self) -> Self {
        Self { lock: self.lock.clone(), acquired: 0 }
    }
}
