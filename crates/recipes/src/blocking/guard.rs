//! What a blocking holder has in hand.

use std::ops::Deref;

use futures_util::FutureExt;

use super::wait;
use crate::{FencingToken, Outcome, OwnedLockGuard, Result, Transaction};

/// A [`Hold`](crate::Hold) for blocking code. Nothing can interrupt such code when the lock is lost, so call
/// [`check`](Self::check) between steps, and send the [`token`](Self::token) with writes to other stores.
#[derive(Clone, Debug)]
pub struct Hold(pub(super) crate::Hold);

/// Keeps a lock held until it is dropped, and offers all that a [`Hold`] does. Nobody re-enters it.
#[derive(Debug)]
#[must_use = "the lock is released when the guard is dropped"]
pub struct LockGuard<'a> {
    hold: Hold,
    kind: Kind<'a>,
}

#[derive(Debug)]
enum Kind<'a> {
    Borrowed(crate::LockGuard<'a>),
    Owned(OwnedLockGuard),
}

impl Hold {
    /// As [`Hold::token`](crate::Hold::token).
    pub fn token(&self) -> FencingToken {
        self.0.token()
    }

    /// As [`Hold::is_held`](crate::Hold::is_held).
    pub fn is_held(&self) -> bool {
        self.0.is_held()
    }

    /// As [`Hold::check`](crate::Hold::check).
    pub fn check(&self) -> Result<()> {
        self.0.check()
    }

    /// Whether someone has asked us to let go, or the client is closing.
    pub fn is_revoked(&self) -> bool {
        self.0.revoked().now_or_never().is_some()
    }

    /// As [`Hold::commit`](crate::Hold::commit).
    #[track_caller]
    pub fn commit(&self, transaction: Transaction) -> Result<Vec<Outcome>> {
        wait(self.0.commit(transaction))
    }

    /// The same hold, for its other calls.
    pub fn as_async(&self) -> &crate::Hold {
        &self.0
    }
}

impl<'a> LockGuard<'a> {
    pub(super) fn borrowed(guard: crate::LockGuard<'a>) -> Self {
        Self { hold: Hold(guard.hold()), kind: Kind::Borrowed(guard) }
    }

    pub(super) fn owned(guard: OwnedLockGuard) -> Self {
        Self { hold: Hold(guard.hold()), kind: Kind::Owned(guard) }
    }

    /// As [`LockGuard::unlock`](crate::LockGuard::unlock).
    #[track_caller]
    pub fn unlock(self) -> Result<()> {
        match self.kind {
            Kind::Borrowed(guard) => wait(guard.unlock()),
            Kind::Owned(guard) => wait(guard.unlock()),
        }
    }

    /// As [`LockGuard::downgrade`](crate::LockGuard::downgrade).
    #[track_caller]
    pub fn downgrade(self) -> Result<Self> {
        match self.kind {
            Kind::Borrowed(guard) => wait(guard.downgrade()).map(Self::borrowed),
            Kind::Owned(guard) => wait(guard.downgrade()).map(Self::owned),
        }
    }
}

impl Deref for LockGuard<'_> {
    type Target = Hold;

    fn deref(&self) -> &Hold {
        &self.hold
    }
}
