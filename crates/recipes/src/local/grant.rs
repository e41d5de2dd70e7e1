//! One turn with a lock, as its holders see it.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};

use zookeeper_framework::unstable::background::Signal;

use super::state::NodeId;
use crate::observe::Stopwatch;
use crate::queue::Claim;
use crate::{Error, FencingToken, LossCause, Result};

pub(crate) struct Grant {
    pub(crate) claim: Arc<Claim>,
    pub(crate) token: FencingToken,
    pub(super) node: NodeId,
    pub(super) stopwatch: Stopwatch,
    /// Set under the lock's mutex, before the next holder can be let in. `released` follows outside it.
    is_released: AtomicBool,
    pub(super) released: Signal,
    /// Guarded writes that may yet reach the server.
    writes: AtomicU32,
}

impl Grant {
    pub(super) fn new(claim: Arc<Claim>, node: NodeId, number: u64) -> Self {
        let token = FencingToken::new(claim.zxid(), number);
        let (is_released, released, writes) = Default::default();
        Self { claim, token, node, stopwatch: Stopwatch::start(), is_released, released, writes }
    }

    pub(super) fn is_first_on_node(&self) -> bool {
        self.token == FencingToken::new(self.claim.zxid(), 1)
    }

    #[inline]
    pub(crate) fn is_held(&self) -> bool {
        !self.is_released.load(SeqCst) && self.claim.is_valid()
    }

    /// Fails with `LockLost` for the lock at `path` unless it is held.
    #[inline]
    pub(crate) fn check(&self, path: &str) -> Result<()> {
        if self.is_held() { Ok(()) } else { Err(self.lost_error(path)) }
    }

    #[cold]
    pub(super) fn lost_error(&self, path: &str) -> Error {
        let cause = if self.is_released.load(SeqCst) { LossCause::Released } else { self.claim.cause() };
        Error::LockLost { path: path.into(), cause }
    }

    /// Resolves once it is released or lost.
    pub(crate) async fn ended(&self) {
        if self.is_held() {
            self.released.or(self.claim.lost()).await;
        }
    }

    /// To be called before a guarded write checks the grant, so that a release fails the check or sees the write.
    pub(crate) fn begin_write(&self) {
        self.writes.fetch_add(1, SeqCst);
    }

    /// To be called once the outcome of a guarded write is known.
    pub(crate) fn end_write(&self) {
        self.writes.fetch_sub(1, SeqCst);
    }

    /// Ends the grant, and tells whether its node may serve another. It may not while a guarded write is
    /// under way: only deleting the node keeps that from landing in the next holder's time.
    pub(super) fn release(&self) -> bool {
        self.is_released.store(true, SeqCst);
        self.writes.load(SeqCst) == 0 && self.claim.may_be_passed_on()
    }
}
