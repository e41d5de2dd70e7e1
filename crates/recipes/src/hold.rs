//! A holder's view of its lock: is it still mine?

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Poll;

use futures_util::future::select_all;
use smallvec::SmallVec;
use zookeeper_framework::background::Signal;

use crate::local::Terms;
use crate::observe::Stopwatch;
use crate::queue::Claim;
use crate::{Error, FencingToken, Outcome, Result, Transaction};

/// Evidence of a held lock. Clones are cheap, and none of them keeps the lock held.
#[derive(Clone)]
pub struct Hold(pub(crate) SmallVec<[Arc<Grant>; 1]>);

/// One outermost acquisition of one lock.
pub(crate) struct Grant {
    pub(crate) claim: Arc<Claim>,
    pub(crate) terms: Arc<Terms>,
    pub(crate) token: FencingToken,
    pub(crate) stopwatch: Stopwatch,
    released: Signal,
    /// Guarded writes that may yet reach the server.
    writes: AtomicUsize,
}

impl Hold {
    /// This grant's token. Re-entry keeps it. For a multi-lock it is the first of [`tokens`](Self::tokens).
    pub fn token(&self) -> FencingToken {
        self.0[0].token
    }

    /// Each lock's path and token, in the order they were taken. Only a multi-lock has several.
    pub fn tokens(&self) -> impl Iterator<Item = (&str, FencingToken)> {
        self.0.iter().map(|grant| (grant.terms.path.as_str(), grant.token))
    }

    /// Whether the lock is neither released nor lost. It reads a clock, and does no I/O.
    pub fn is_held(&self) -> bool {
        self.0.iter().all(|grant| grant.is_held())
    }

    /// Resolves once the lock can no longer be trusted, because it was lost or released.
    ///
    /// A holder that is cut off learns so at least a fifth of the session timeout before anyone else
    /// can be granted the lock.
    pub async fn lost(&self) {
        self.any(Grant::ended).await;
    }

    /// Resolves once someone has asked us to let go, with [`revoke`](crate::revoke) or Curator's
    /// `Revoker`. The lock stays held until it is released.
    pub async fn revoked(&self) {
        self.any(|grant| grant.claim.revoked.raised()).await;
    }

    /// Commits a transaction only if the lock is still held when the server applies it. Paths are in the
    /// namespace of the client that the lock was made with.
    ///
    /// # Errors
    /// [`Error::LockLost`] if the lock was lost or released, and then nothing is written. Otherwise as
    /// [`Client::commit`](crate::Client::commit).
    ///
    /// # Cancel safety
    /// The transaction may still commit, but never after another holder has been granted the lock.
    pub async fn commit(&self, transaction: Transaction) -> Result<Vec<Outcome>> {
        // Counted before the check, so that a release either fails the check or sees the count.
        for grant in &self.0 {
            grant.writes.fetch_add(1, SeqCst);
        }
        let result = self.commit_counted(transaction).await;
        if !matches!(result, Err(Error::OutcomeUnknown { .. })) {
            for grant in &self.0 {
                grant.writes.fetch_sub(1, SeqCst);
            }
        }
        result
    }

    async fn commit_counted(&self, transaction: Transaction) -> Result<Vec<Outcome>> {
        self.check()?;
        let first = &self.0[0];
        let nodes: Vec<_> = self.0.iter().flat_map(|grant| &grant.claim.nodes).map(Arc::as_ref).collect();
        let outcomes = first.terms.client.commit_while(&nodes, transaction).await?;
        outcomes.ok_or_else(|| {
            self.check().err().unwrap_or_else(|| first.lost_error(crate::LossCause::NodeDeleted))
        })
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.0.iter().try_for_each(|grant| grant.check())
    }

    /// Runs `body` for as long as the lock is held.
    pub(crate) async fn supervise<F: Future>(&self, mut body: Pin<&mut F>) -> Result<F::Output> {
        // Made only for a body that waits, so that neither a quick body nor a waiting task pays for it.
        let mut lost = None;
        poll_fn(|cx| {
            loop {
                // After a pause, the clock knows before any signal does. The body must not run a step more.
                self.check()?;
                if let Poll::Ready(value) = body.as_mut().poll(cx) {
                    return Poll::Ready(Ok(value));
                }
                std::task::ready!(lost.get_or_insert_with(|| Box::pin(self.lost())).as_mut().poll(cx));
            }
        })
        .await
    }

    async fn any<'a, F: Future>(&'a self, event: impl Fn(&'a Grant) -> F) {
        match self.0.as_slice() {
            [grant] => drop(event(grant).await),
            grants => drop(select_all(grants.iter().map(|grant| Box::pin(event(grant)))).await),
        }
    }
}

impl fmt::Debug for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.tokens()).finish()
    }
}

impl Grant {
    pub(crate) fn new(claim: Arc<Claim>, terms: Arc<Terms>, number: u64) -> Self {
        let token = FencingToken::new(claim.zxid(), number);
        Self {
            claim,
            terms,
            token,
            stopwatch: Stopwatch::start(),
            released: Signal::default(),
            writes: AtomicUsize::new(0),
        }
    }

    #[inline]
    pub(crate) fn is_held(&self) -> bool {
        !self.released.is_raised() && self.claim.is_valid()
    }

    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        if self.is_held() { Ok(()) } else { Err(self.why_not()) }
    }

    /// Ends the grant, and tells whether its node may serve another. It may not while a guarded write is
    /// under way: only deleting the node keeps that from landing in the next holder's time.
    pub(crate) fn release(&self) -> bool {
        self.released.raise();
        self.writes.load(SeqCst) == 0
    }

    pub(crate) fn lost_error(&self, cause: crate::LossCause) -> Error {
        Error::LockLost { path: self.terms.path.clone(), cause }
    }

    #[cold]
    fn why_not(&self) -> Error {
        self.lost_error(if self.released.is_raised() {
            crate::LossCause::Released
        } else {
            self.claim.cause()
        })
    }

    /// Waits for `event`, or for the grant to end.
    pub(crate) async fn or_lost(self: Arc<Self>, event: impl Future<Output = ()>) {
        tokio::select! {
            () = event => {}
            () = self.ended() => {}
        }
    }

    async fn ended(&self) {
        if self.is_held() {
            self.released.or(self.claim.lost()).await;
        }
    }
}
