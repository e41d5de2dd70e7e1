//! An unbroken stretch of time in which a session is sure to be alive.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::LossCause;
use crate::background::{Signal, sleep};
use crate::platform::clock::{self, Moment};

/// Proof that a session, and so each of its ephemeral nodes, is alive.
///
/// A lease ends at least a fifth of the session timeout before the servers can expire the session. Once
/// it has ended it never comes back, even if the session survives.
#[derive(Clone, Debug)]
pub struct Lease(Arc<Term>);

#[derive(Debug)]
struct Term {
    until: AtomicU64,
    cause: OnceLock<LossCause>,
    ended: Signal,
}

const ENDED: Moment = 0;

impl Lease {
    /// Whether the lease still runs. It is read from a clock, so it is right even after a long pause.
    #[inline]
    pub fn is_valid(&self) -> bool {
        let until = self.0.until.load(SeqCst);
        if clock::now() < until {
            return true;
        }
        // Whoever sees the end makes it final, so that no renewal can slip in after a `false`.
        self.end(LossCause::Disconnected);
        false
    }

    /// Whether anyone has seen the lease end. It reads no clock, so `false` proves nothing.
    #[inline]
    pub fn is_known_ended(&self) -> bool {
        self.0.until.load(SeqCst) == ENDED
    }

    /// Why the lease has ended, if anyone has seen that it has.
    pub fn cause(&self) -> Option<LossCause> {
        self.0.cause.get().copied()
    }

    /// Resolves once the lease has ended. It needs no timer, since the library's thread ends leases on time.
    pub fn ended(&self) -> impl Future<Output = ()> {
        // Asking ends a lease whose time is up.
        let _ = self.is_valid();
        self.0.ended.raised()
    }

    /// As [`ended`](Self::ended), with a timer of its own, so that it resolves even while that thread is blocked.
    pub async fn ended_by_the_clock(&self) {
        while let Some(remaining) = self.remaining() {
            self.0.ended.or(sleep(remaining)).await;
        }
    }

    pub(super) fn new(until: Moment) -> Self {
        Self(Arc::new(Term {
            until: AtomicU64::new(until),
            cause: OnceLock::new(),
            ended: Signal::default(),
        }))
    }

    /// Moves the end to `until`, unless the lease has ended.
    pub(super) fn extend(&self, until: Moment) -> bool {
        self.is_valid()
            && self.0.until.fetch_update(SeqCst, SeqCst, |old| (old != ENDED).then(|| old.max(until))).is_ok()
    }

    pub(super) fn remaining(&self) -> Option<Duration> {
        self.is_valid().then(|| clock::until(self.0.until.load(SeqCst)))
    }

    pub(super) fn end(&self, cause: LossCause) {
        let _ = self.0.cause.set(cause);
        self.0.until.store(ENDED, SeqCst);
        self.0.ended.raise();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lapsed_lease_cannot_be_extended() {
        let later = clock::after(clock::now(), Duration::from_secs(3600));
        let lapsed = Lease::new(clock::now());
        assert!(!lapsed.extend(later) && !lapsed.is_valid());
    }

    #[test]
    fn a_late_reply_does_not_shorten_a_lease() {
        let lease = Lease::new(clock::after(clock::now(), Duration::from_secs(3600)));
        assert!(lease.extend(clock::now()) && lease.is_valid());
    }
}
