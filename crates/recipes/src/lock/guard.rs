//! A lock that is released when a value is dropped.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use smallvec::SmallVec;
use zookeeper_framework::unstable::RecipeSupport;

use crate::hold::Member;
use crate::local::{Call, Deletion, Handle, Held, HoldKey, Limit, Owner, Spec};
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

/// The locks that one call has taken, in that order. Dropping it releases them.
pub(crate) struct Guard {
    hold: Hold,
    /// One for each member of `hold`.
    keys: SmallVec<[HoldKey; 1]>,
}

impl FromIterator<Guard> for Guard {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let mut all = Self { hold: Hold::empty(), keys: SmallVec::new() };
        for mut part in parts {
            all.hold.0.append(&mut part.hold.0);
            all.keys.append(&mut part.keys);
        }
        all
    }
}

impl Drop for Guard {
    #[inline]
    fn drop(&mut self) {
        while let Some((key, Member { grant, spec })) = self.last() {
            key.end(grant, spec);
            self.forget_last();
        }
    }
}

impl Guard {
    #[inline]
    pub(super) fn of(handle: &Handle, Held { key, grant, .. }: Held) -> Self {
        Self { hold: Hold::of(grant, handle.spec.clone()), keys: [key].into() }
    }

    pub(crate) fn hold(&self) -> &Hold {
        &self.hold
    }

    #[inline]
    fn last(&self) -> Option<(&HoldKey, &Member)> {
        self.keys.last().zip(self.hold.0.last())
    }

    #[inline]
    fn forget_last(&mut self) {
        drop((self.keys.pop(), self.hold.0.pop()));
    }

    /// Ends every hold now, so that their deletions can share a request. The future waits for those.
    #[inline]
    pub(crate) fn unlock(&mut self) -> impl Future<Output = Result<()>> + use<> {
        let _together = self.hold.0.get(1).map(|second| second.spec.client.hold_batches());
        let (mut deletions, mut lost) = (Vec::new(), None);
        while let Some((key, Member { grant, spec })) = self.last() {
            if !grant.is_held() {
                let error = key.end_lost(grant, spec);
                lost.get_or_insert(error);
            } else if let Some(deletion) = key.end(grant, spec) {
                deletions.push((deletion, spec.clone()));
            }
            self.forget_last();
        }
        // Boxed, so that a hold which ends with nothing to wait for does not pay for it.
        let rest = (lost.is_some() || !deletions.is_empty()).then(|| Box::pin(finish(deletions, lost)));
        async move {
            let Some(rest) = rest else { return Ok(()) };
            rest.await
        }
    }

    async fn downgrade(&mut self, owner: Owner) -> Result<()> {
        self.hold.check()?;
        let (reader, call) = match (self.hold.0.as_slice(), self.keys.as_slice()) {
            ([Member { spec, .. }], [writing]) if spec.mode == Mode::Write => {
                let reader = Handle::of(spec.clone()).with(|spec| spec.mode = Mode::Read);
                (reader, Call::new(owner, Limit::None).in_place_of(writing))
            }
            _ => {
                let reason = format!("{:?} is not one write lock of a read-write lock", self.hold());
                return Err(Error::InvalidSetting { setting: "downgrade", reason, source: None });
            }
        };
        let reading = Box::pin(reader.enter(&call)).await?;
        match std::mem::replace(self, Self::of(&reader, reading)).unlock().await {
            lost @ Err(Error::LockLost { .. }) => lost,
            // The read lock is held, whether or not the write node's deletion has been confirmed yet.
            _ => Ok(()),
        }
    }
}

/// Waits for all of `deletions`, and gives the first error.
async fn finish(deletions: Vec<(Deletion, Arc<Spec>)>, mut error: Option<Error>) -> Result<()> {
    for (deletion, spec) in deletions {
        let finished = deletion.finish(&spec).await;
        error = error.or(finished.err());
    }
    error.map_or(Ok(()), Err)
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
            // An `async fn` would keep the guard twice.
            pub fn unlock(mut self) -> impl Future<Output = Result<()>> {
                async move { self.0.unlock().await }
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
