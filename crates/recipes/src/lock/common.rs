//! What every lock can do.

use std::time::Duration;

use futures_util::future::BoxFuture;

use super::{LockGuard, OwnedLockGuard, take};
use crate::local::{Handle, Limit};
use crate::{Error, Hold, Result};

/// What the locks have in common, for code that is generic over them.
///
/// The methods behave as those of [`InterProcessMutex`](crate::InterProcessMutex), which documents them.
/// A semaphore takes one permit. The trait cannot be implemented outside this crate.
///
/// ```no_run
/// use zookeeper_recipes::{InterProcessLock, Result};
///
/// async fn nightly_job(lock: &impl InterProcessLock) -> Result<()> {
///     lock.with_lock(|hold| async move { println!("running under {}", hold.token()) }).await
/// }
/// ```
pub trait InterProcessLock: Send + Sync {
    #[doc(hidden)]
    fn handles(&self) -> &[Handle];

    /// Runs `body` under the lock, and cancels it if the lock is lost.
    fn with_lock<'a, F>(
        &'a self,
        body: impl FnOnce(Hold) -> F + Send + 'a,
    ) -> BoxFuture<'a, Result<F::Output>>
    where
        F: Future<Output: Send> + Send + 'a,
        Self: Sized,
    {
        Box::pin(take::with_body(self.handles(), Limit::None, body))
    }

    /// As `with_lock`, but fails with [`Error::Busy`] rather than wait for a holder.
    fn try_with_lock<'a, F>(
        &'a self,
        body: impl FnOnce(Hold) -> F + Send + 'a,
    ) -> BoxFuture<'a, Result<F::Output>>
    where
        F: Future<Output: Send> + Send + 'a,
        Self: Sized,
    {
        Box::pin(take::with_body(self.handles(), Limit::Try, body))
    }

    /// As `with_lock`, but fails with [`Error::Timeout`] after waiting for `limit`. The body has no limit.
    fn with_lock_timeout<'a, F>(
        &'a self,
        limit: Duration,
        body: impl FnOnce(Hold) -> F + Send + 'a,
    ) -> BoxFuture<'a, Result<F::Output>>
    where
        F: Future<Output: Send> + Send + 'a,
        Self: Sized,
    {
        Box::pin(async move { take::with_body(self.handles(), Limit::of(limit), body).await })
    }

    /// As `with_lock`, for a body that can fail. The lock's errors are converted to the body's.
    fn with_lock_result<'a, T, E, F>(
        &'a self,
        body: impl FnOnce(Hold) -> F + Send + 'a,
    ) -> BoxFuture<'a, Result<T, E>>
    where
        T: Send,
        E: From<Error> + Send,
        F: Future<Output = Result<T, E>> + Send + 'a,
        Self: Sized,
    {
        Box::pin(async move { take::with_body(self.handles(), Limit::None, body).await? })
    }

    /// Runs blocking code under the lock, and keeps the lock until that code has returned.
    fn with_lock_blocking<T: Send + 'static>(
        &self,
        body: impl FnOnce(Hold) -> T + Send + 'static,
    ) -> BoxFuture<'_, Result<T>>
    where
        Self: Sized,
    {
        Box::pin(take::with_blocking_body(self.handles(), body))
    }

    /// Waits for the lock.
    fn lock(&self) -> BoxFuture<'_, Result<LockGuard<'_>>> {
        Box::pin(take::guard(self.handles(), Limit::None))
    }

    /// Takes the lock, or fails with [`Error::Busy`] rather than wait for a holder.
    fn try_lock(&self) -> BoxFuture<'_, Result<LockGuard<'_>>> {
        Box::pin(take::guard(self.handles(), Limit::Try))
    }

    /// Waits for the lock, and fails with [`Error::Timeout`] after `limit` in all.
    fn lock_timeout(&self, limit: Duration) -> BoxFuture<'_, Result<LockGuard<'_>>> {
        Box::pin(async move { take::guard(self.handles(), Limit::of(limit)).await })
    }

    /// Waits for the lock, for a guard that can be moved into another task.
    fn lock_owned(&self) -> BoxFuture<'_, Result<OwnedLockGuard>> {
        Box::pin(take::owned_guard(self.handles(), Limit::None))
    }

    /// As `lock_owned`, but gives up as `try_lock` does.
    fn try_lock_owned(&self) -> BoxFuture<'_, Result<OwnedLockGuard>> {
        Box::pin(take::owned_guard(self.handles(), Limit::Try))
    }

    /// As `lock_owned`, but gives up as `lock_timeout` does.
    fn lock_owned_timeout(&self, limit: Duration) -> BoxFuture<'_, Result<OwnedLockGuard>> {
        Box::pin(async move { take::owned_guard(self.handles(), Limit::of(limit)).await })
    }
}
