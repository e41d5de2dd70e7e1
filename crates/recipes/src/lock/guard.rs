//! A lock that is released when a value is dropped.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use smallvec::SmallVec;
use zookeeper_framework::unstable::RecipeSupport;

use crate::local::{Acquisition, Owner};
use crate::queue::Mode;
use crate::{Error, Hold, Result};

/// Keeps a lock held, and offers all that a [`Hold`] does. Nobody re-enters it, as with tokio's mutex.
///
/// Dropping it ends the hold at once, and the node is deleted in the background.
/// [`unlock`](Self::unlock) also waits for that, and says whether the lock was held to the end.
///
/// It borrows its handle. To hand the lock to another task, take an [`OwnedLockGuard`].
///
/// ```compile_fail,E0597
/// # async fn example(mutex: zookeeper_recipes::InterProcessMutex) -> zookeeper_recipes::Result<()> {
/// let guard = mutex.lock().await?;
/// tokio::spawn(async move { drop(guard) });
/// # Ok(()) }
/// ```
///
/// An `acquire` on that handle would wait for the guard, so it does not compile either.
///
/// ```compile_fail,E0502
/// # async fn example(mut mutex: zookeeper_recipes::InterProcessMutex) -> zookeeper_recipes::Result<()> {
/// let _guard = mutex.lock().await?;
/// mutex.acquire().await?;
/// # Ok(()) }
/// ```
#[must_use = "the lock is released when the guard is dropped"]
pub struct LockGuard<'a>(Guard, PhantomData<&'a ()>);

/// A [`LockGuard`] that borrows nothing and belongs to no task, so it can be moved into another.
///
/// A guard that may be nested in its task's hold cannot pass for one.
///
/// ```compile_fail,E0308
/// # use zookeeper_recipes::{InterProcessMutex, OwnedLockGuard, Result};
/// async fn take(mutex: &'static InterProcessMutex) -> Result<OwnedLockGuard> {
///     mutex.lock().await
/// }
/// ```
#[must_use = "the lock is released when the guard is dropped"]
pub struct OwnedLockGuard(Guard);

/// The locks that one call has taken, in that order.
pub(crate) struct Guard {
    hold: Hold,
    acquisitions: SmallVec<[Acquisition; 1]>,
}

impl Default for Guard {
    fn default() -> Self {
        Self { hold: Hold::empty(), acquisitions: SmallVec::new() }
    }
}

impl FromIterator<Acquisition> for Guard {
    fn from_iter<I: IntoIterator<Item = Acquisition>>(acquisitions: I) -> Self {
        let mut guard = Self::default();
        acquisitions.into_iter().for_each(|acquisition| guard.add(acquisition));
        guard
    }
}

impl Guard {
    #[inline]
    fn add(&mut self, acquisition: Acquisition) {
        self.hold.add(acquisition.grant().clone(), acquisition.spec.clone());
        self.acquisitions.push(acquisition);
    }

    #[inline]
    pub(super) fn of(acquisition: Acquisition) -> Self {
        let mut guard = Self::default();
        guard.add(acquisition);
        guard
    }

    pub(crate) fn hold(&self) -> &Hold {
        &self.hold
    }

    /// Ends every hold now, so that their deletions can share a request. The future waits for those.
    pub(crate) fn unlock(&mut self) -> impl Future<Output = Result<()>> + use<> {
        let _together = self.acquisitions.get(1).map(|second| second.spec.client.hold_batches());
        let mut deletions = Vec::new();
        let mut result = Ok(());
        while let Some(acquisition) = self.acquisitions.pop() {
            result = result.and(acquisition.release().map(|deletion| deletions.extend(deletion)));
        }
        async move {
            for deletion in deletions {
                let finished = deletion.await;
                result = result.and(finished);
            }
            result
        }
    }

    async fn downgrade(&mut self, owner: Owner) -> Result<()> {
        self.hold.check()?;
        let reading = match self.acquisitions.as_slice() {
            [writing] if writing.spec.mode == Mode::Write => Box::pin(writing.also_read(owner)).await?,
            _ => {
                let reason = format!("{:?} is not one write lock of a read-write lock", self.hold());
                return Err(Error::InvalidSetting { setting: "downgrade", reason, source: None });
            }
        };
        match std::mem::replace(self, Self::of(reading)).unlock().await {
            lost @ Err(Error::LockLost { .. }) => lost,
            // The read lock is held, whether or not the write node's deletion has been confirmed yet.
            _ => Ok(()),
        }
    }
}

macro_rules! guard_methods {
    ($guard:ty, $owner:expr) => {
        impl $guard {
            /// A [`Hold`] that can be passed on. It does not keep the lock held.
            pub fn hold(&self) -> Hold {
                self.0.hold().clone()
            }

            /// Releases the lock. Its errors and cancel safety are those of
            /// [`InterProcessMutex::release`](crate::InterProcessMutex::release).
            pub async fn unlock(mut self) -> Result<()> {
                self.0.unlock().await
            }

            /// Turns a write guard into a read guard, and lets no other writer in between.
            ///
            /// # Errors
            /// Those of acquiring, or [`Error::InvalidSetting`] if this is not the guard of one write lock.
            /// After an error, or if the future is dropped, nothing is held.
            pub async fn downgrade(mut self) -> Result<Self> {
                self.0.downgrade($owner).await?;
                Ok(self)
            }
        }

        impl Deref for $guard {
            type Target = Hold;

            fn deref(&self) -> &Hold {
                self.0.hold()
            }
        }

        impl fmt::Debug for $guard {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple("LockGuard").field(self.0.hold()).finish()
            }
        }
    };
}

guard_methods!(LockGuard<'_>, Owner::Guard);
guard_methods!(OwnedLockGuard, Owner::OwnedGuard);

/// Keeps the handle borrowed for as long as the lock is held, and not just until the guard's last use.
impl Drop for LockGuard<'_> {
    fn drop(&mut self) {}
}

impl LockGuard<'_> {
    #[inline]
    pub(super) fn new(guard: Guard) -> Self {
        Self(guard, PhantomData)
    }
}

impl OwnedLockGuard {
    pub(super) fn new(guard: Guard) -> Self {
        Self(guard)
    }
}
