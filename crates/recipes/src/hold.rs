//! A holder's view of its lock: is it still mine?

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;

use futures_util::future::select_all;
use smallvec::SmallVec;
use zookeeper_framework::unstable::RecipeSupport;

use crate::local::{Grant, Spec};
use crate::{Client, Error, FencingToken, LossCause, Outcome, Result, Transaction};

/// Evidence of a held lock. Clones are cheap, and none of them keeps the lock held.
///
/// Like a handle, it keeps the client open, and keeps the client's record of the lock in memory. To remember a
/// grant, keep its [`token`](Self::token).
#[derive(Clone)]
pub struct Hold(pub(crate) SmallVec<[Member; 1]>);

/// One of a hold's locks, as the handle that took it sees it.
#[derive(Clone)]
pub(crate) struct Member {
    pub(crate) grant: Arc<Grant>,
    pub(crate) spec: Arc<Spec>,
}

impl Hold {
    /// This grant's token. Re-entry keeps it. For a multi-lock it is the first of [`tokens`](Self::tokens).
    pub fn token(&self) -> FencingToken {
        self.0[0].grant.token
    }

    /// Each lock's path and token, in the order they were taken. Only a multi-lock has several.
    /// If they are of different namespaces, each path begins with its namespace.
    pub fn tokens(&self) -> impl Iterator<Item = (&str, FencingToken)> {
        self.0.iter().map(|Member { grant, spec }| (spec.path.as_str(), grant.token))
    }

    /// Whether the lock is neither released nor lost. It reads a clock, and does no I/O.
    pub fn is_held(&self) -> bool {
        self.grants().all(Grant::is_held)
    }

    /// Resolves once the lock can no longer be trusted, because it was lost or released.
    ///
    /// A holder that is cut off learns so at least a fifth of the session timeout before anyone else
    /// can be granted the lock. This rests on the clock alone, and [`check`](Self::check) gives the cause.
    pub async fn lost(&self) {
        self.any(Grant::ended).await;
    }

    /// Resolves once someone has asked us to let go, with [`revoke`](crate::revoke) or Curator's
    /// `Revoker`, or by closing the client. The lock stays held until it is released.
    pub async fn revoked(&self) {
        self.any(|grant| grant.claim.revoked.raised()).await;
    }

    /// Fails with [`Error::LockLost`], which has the cause, unless the lock [is held](Self::is_held).
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.0.iter().try_for_each(|Member { grant, spec }| grant.check(&spec.path))
    }

    /// Commits a transaction only if the lock is still held when the server applies it. Paths are in the
    /// namespace of the handle that this hold was taken through.
    ///
    /// # Errors
    /// [`Error::LockLost`] if the lock was lost or released, and then nothing is written.
    /// [`Error::InvalidSetting`] for a multi-lock across namespaces, which needs [`commit_in`](Self::commit_in).
    /// Otherwise as [`Client::commit`].
    ///
    /// # Cancel safety
    /// The transaction may still commit, but never after another holder has been granted the lock.
    pub async fn commit(&self, transaction: Transaction) -> Result<Vec<Outcome>> {
        let spec = &self.0[0].spec;
        if spec.spans_namespaces {
            let reason =
                format!("the locks {self:?} are of different namespaces, so choose one with `commit_in`");
            return Err(Error::InvalidSetting { setting: "transaction", reason, source: None });
        }
        self.commit_in(&spec.client, transaction).await
    }

    /// As [`commit`](Self::commit), with paths in the namespace of `view`.
    pub async fn commit_in(&self, view: &Client, transaction: Transaction) -> Result<Vec<Outcome>> {
        self.grants().for_each(Grant::begin_write);
        let result = self.commit_while_held(view, transaction).await;
        if !matches!(result, Err(Error::OutcomeUnknown { .. })) {
            self.grants().for_each(Grant::end_write);
        }
        result
    }

    async fn commit_while_held(&self, view: &Client, transaction: Transaction) -> Result<Vec<Outcome>> {
        self.check()?;
        let nodes: Vec<_> = self.grants().flat_map(|grant| &grant.claim.nodes).map(Arc::as_ref).collect();
        if let Some(outcomes) = view.commit_while(&nodes, transaction).await? {
            return Ok(outcomes);
        }
        self.check()?;
        Err(Error::LockLost { path: self.0[0].spec.path.clone(), cause: LossCause::NodeDeleted })
    }

    /// A hold of no lock. It must get one before a user sees it.
    pub(crate) fn empty() -> Self {
        Self(SmallVec::new())
    }

    #[inline]
    pub(crate) fn of(grant: Arc<Grant>, spec: Arc<Spec>) -> Self {
        Self([Member { grant, spec }].into())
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
            [member] => drop(event(&member.grant).await),
            _ => drop(select_all(self.grants().map(|grant| Box::pin(event(grant)))).await),
        }
    }

    fn grants(&self) -> impl Iterator<Item = &Grant> {
        self.0.iter().map(|member| &*member.grant)
    }
}

impl fmt::Debug for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.tokens()).finish()
    }
}
