//! A lock that is released when a value is dropped.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::local::{Departure, Entry, Gate};
use crate::{Hold, Result};

/// Keeps a lock held, and offers all that a [`Hold`] does.
///
/// Dropping it ends the hold at once, and the node is deleted in the background.
/// [`unlock`](Self::unlock) also waits for that, and says whether the lock was held to the end.
#[must_use = "the lock is released when the guard is dropped"]
pub struct LockGuard<'a> {
    hold: Hold,
    /// For each grant of `hold`.
    frames: SmallVec<[(Arc<Gate>, u64); 1]>,
    lock: PhantomData<&'a ()>,
}

/// A guard that borrows nothing and belongs to no task, so it can be moved into another.
pub type OwnedLockGuard = LockGuard<'static>;

impl LockGuard<'_> {
    /// A [`Hold`] that can be passed on. It does not keep the lock held.
    pub fn hold(&self) -> Hold {
        self.hold.clone()
    }

    /// Releases the lock. Its errors and cancel safety are those of
    /// [`InterProcessMutex::release`](crate::InterProcessMutex::release).
    pub async fn unlock(mut self) -> Result<()> {
        // Every lock is let go before the first wait, so that their deletions can share a request.
        let mut departures = Vec::new();
        let mut result = Ok(());
        while let Some(exit) = self.exit(true) {
            result = result.and(exit.map(|departure| departures.extend(departure)));
        }
        for departure in departures {
            let finished = Box::pin(departure.finish()).await;
            result = result.and(finished);
        }
        result
    }

    pub(super) fn empty() -> Self {
        Self { hold: Hold(SmallVec::new()), frames: SmallVec::new(), lock: PhantomData }
    }

    #[inline]
    pub(super) fn of(gate: &Arc<Gate>, Entry { frame, grant }: Entry) -> Self {
        Self { hold: Hold([grant].into()), frames: [(gate.clone(), frame)].into(), lock: PhantomData }
    }

    pub(super) fn add(&mut self, gate: &Arc<Gate>, Entry { frame, grant }: Entry) {
        self.hold.0.push(grant);
        self.frames.push((gate.clone(), frame));
    }

    /// Ends the frame that was entered last.
    fn exit(&mut self, tells: bool) -> Option<Result<Option<Departure>>> {
        let ((gate, frame), grant) = self.frames.pop().zip(self.hold.0.pop())?;
        Some(gate.exit(&Entry { frame, grant }, tells))
    }
}

impl Deref for LockGuard<'_> {
    type Target = Hold;

    fn deref(&self) -> &Hold {
        &self.hold
    }
}

impl Drop for LockGuard<'_> {
    fn drop(&mut self) {
        while self.exit(false).is_some() {}
    }
}

impl fmt::Debug for LockGuard<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LockGuard").field(&self.hold).finish()
    }
}
