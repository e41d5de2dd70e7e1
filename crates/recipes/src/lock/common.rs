//! What every lock can do, written once over its parts.

use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::{LockGuard, OwnedLockGuard};
use crate::local::{Asker, Key, Part, Patience, Request, Scope, unique_id};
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
    fn parts(&self) -> &[Part];

    /// Runs `body` under the lock, and cancels it if the lock is lost.
    fn with_lock<'a, F>(
        &'a self,
        body: impl FnOnce(Hold) -> F + Send + 'a,
    ) -> BoxFuture<'a, Result<F::Output>>
    where
        F: Future<Output: Send> + Send + 'a,
        Self: Sized,
    {
        Box::pin(scoped(self.parts(), body))
    }

    /// Waits for the lock.
    fn lock(&self) -> BoxFuture<'_, Result<LockGuard<'_>>> {
        Box::pin(lock_all(self.parts(), Key::Guard))
    }

    /// Takes the lock if that needs no wait for a holder.
    fn try_lock(&self) -> BoxFuture<'_, Result<Option<LockGuard<'_>>>> {
        Box::pin(try_all(self.parts(), Key::Guard, Patience::None))
    }

    /// Waits for the lock for at most `limit` in all.
    fn lock_timeout(&self, limit: Duration) -> BoxFuture<'_, Result<Option<LockGuard<'_>>>> {
        Box::pin(async move { try_all(self.parts(), Key::Guard, Patience::of(limit)).await })
    }

    /// Waits for the lock, for a guard that belongs to no task.
    fn lock_owned(&self) -> BoxFuture<'_, Result<OwnedLockGuard>> {
        Box::pin(lock_all(self.parts(), Key::Owned))
    }
}

/// Takes all of `parts` in order, or none of them.
pub(crate) async fn try_all<'a>(
    parts: &[Part],
    key: Key,
    patience: Patience,
) -> Result<Option<LockGuard<'a>>> {
    // Boxed, so that a task that waits for one lock does not pay for the size of the general case.
    let [part] = parts else { return Box::pin(try_several(parts, Request::new(key, patience))).await };
    if let Some(entry) = Asker::current(|asker| part.try_reenter(key, asker)).await {
        return Ok(Some(LockGuard::of(&part.gate, entry)));
    }
    Ok(part.enter(Request::new(key, patience)).await?.map(|entry| LockGuard::of(&part.gate, entry)))
}

async fn try_several<'a>(parts: &[Part], request: Request) -> Result<Option<LockGuard<'a>>> {
    loop {
        let mut guard = LockGuard::empty();
        for part in parts {
            match part.enter(request).await? {
                Some(entry) => guard.add(&part.gate, entry),
                None => {
                    // A `try` leaves no node behind, but a timeout has no time left to see to that.
                    if !request.is_patient() {
                        let _ = guard.unlock().await;
                    }
                    return Ok(None);
                }
            }
        }
        // One may have been lost while we waited for the next, so start again. If the caller held that
        // one from before, re-entering it then gives the error.
        if guard.is_held() {
            return Ok(Some(guard));
        }
    }
}

pub(crate) fn lock_all<'a>(parts: &[Part], key: Key) -> impl Future<Output = Result<LockGuard<'a>>> {
    try_all(parts, key, Patience::Endless)
        .map(|guard| Ok(guard?.expect("an endless wait ends in a grant or an error")))
}

pub(crate) async fn scoped<F: Future>(parts: &[Part], body: impl FnOnce(Hold) -> F) -> Result<F::Output> {
    let scope = unique_id();
    let guard = lock_all(parts, Key::Scope(scope)).await?;
    run_and_unlock(guard, scope, body).await
}

/// Apart from [`scoped`], so that a task that is still waiting has no room set aside for the guard and the value.
async fn run_and_unlock<F: Future>(
    guard: LockGuard<'_>,
    scope: u64,
    body: impl FnOnce(Hold) -> F,
) -> Result<F::Output> {
    let value = {
        let body = pin!(async { body(guard.hold()).await });
        Scope::run(scope, pin!(guard.supervise(body))).await
    };
    match guard.unlock().await {
        Err(lost @ Error::LockLost { .. }) => return Err(lost),
        // The work was done under the lock, and an error would invite the caller to do it again.
        Err(error) => tracing::warn!(%error, "the release goes on in the background"),
        Ok(()) => {}
    }
    value
}
