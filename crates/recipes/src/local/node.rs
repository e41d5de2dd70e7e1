//! The task that takes one node from its creation to its deletion.
//!
//! Callers only ever wait for it, so dropping their futures cannot leave anything half done.
//!
//! A lock that is merely held is as large as this task. So all that is rare or brief is boxed, and what stays is no
//! `async fn`, which would keep its arguments twice.

use std::convert::identity;
use std::sync::{Arc, OnceLock};

use futures_lite::future::or;
use futures_util::FutureExt;
use tokio::sync::{Notify, SetOnce};
use zookeeper_framework::unstable::RecipeSupport;
use zookeeper_framework::unstable::background::{Instant, catch_panic, timeout};

use super::lock::{Inner, Waiter};
use super::spec::Spec;
use super::state::NodeId;
use super::{client_watch, keep};
use crate::nodes::about;
use crate::queue::{Bid, Claim, Quit, Wish};
use crate::{Error, LossCause, Result, observe};

/// What a node's task shares with the lock.
pub(super) struct Node {
    pub(super) id: NodeId,
    pub(super) is_leadership: bool,
    pub(super) claim: OnceLock<Arc<Claim>>,
    /// For a node that may be kept.
    pub(super) fell_idle: Option<Box<Notify>>,
    pub(super) unwanted: Quit,
    /// Whether it was there to be deleted. This is set after the lock's state has heard of it.
    pub(super) gone: SetOnce<Result<bool, Box<Error>>>,
}

pub(super) struct NodeTask {
    pub(super) node: Arc<Node>,
    spec: Arc<Spec>,
    is_try: bool,
    is_one_of_many: bool,
    /// The writer whose place a downgrading reader takes.
    beside: Option<Arc<Claim>>,
}

impl NodeTask {
    pub(super) fn new(id: NodeId, waiter: &Waiter, beside: Option<Arc<Claim>>) -> Self {
        let Waiter { ref spec, is_try, is_one_of_many, .. } = *waiter;
        let fell_idle = (!spec.reuse.keep.is_zero() && beside.is_none()).then(Box::default);
        let (claim, unwanted, gone) = Default::default();
        let node = Node { id, is_leadership: spec.is_leadership, claim, fell_idle, unwanted, gone };
        Self { node: Arc::new(node), spec: spec.clone(), is_try, is_one_of_many, beside }
    }

    fn wish(&self) -> Wish<'_> {
        let Self { node, spec, .. } = self;
        Wish {
            queues: &spec.lock.queues,
            data: &spec.data,
            quit: &node.unwanted,
            mode: spec.mode,
            is_try: self.is_try,
            may_be_kept: node.fell_idle.is_some(),
            shares_request: self.is_one_of_many,
        }
    }

    #[expect(clippy::manual_async_fn)]
    pub(super) fn run(self) -> impl Future<Output = ()> {
        async move {
            let client_watch = client_watch::keep_running(&self.spec.client);
            let _listed = self
                .node
                .fell_idle
                .is_some()
                .then(|| self.spec.lock.registry.list_as_keeping(&self.spec.lock));
            let mut bid = Bid::default();
            // A log subscriber or an ACL provider may panic here. Callers must be told, and the node must go.
            let outcome = catch_panic(self.queue_and_hold(&mut bid)).await.and_then(identity);
            if Box::pin(self.leave(&mut bid, outcome.err())).await {
                self.spec.lock.registry.linger(&self.spec.lock, client_watch);
            }
        }
    }

    /// Ends when the node is unwanted, refused or lost. An error says why it was never granted.
    #[expect(clippy::manual_async_fn)]
    fn queue_and_hold(&self, bid: &mut Bid) -> impl Future<Output = Result<()>> {
        async move {
            let Some(claim) = Box::pin(bid.win(self.wish(), self.beside.as_deref())).await? else {
                return Ok(());
            };
            let claim = self.report_granted(claim);
            if self.spec.is_leadership {
                // A closing client ends the term.
                Box::pin(or(bid.hold(self.wish(), claim), claim.lost())).await;
            } else if let Some(fell_idle) = self.node.fell_idle.as_deref() {
                let look_after = keep::look_after(&self.spec.lock, &self.node, claim, fell_idle);
                Box::pin(or(bid.hold(self.wish(), claim), look_after.map(|never| match never {}))).await;
            } else {
                bid.hold(self.wish(), claim).await;
            }
            self.observe_loss(claim);
            Ok(())
        }
    }

    fn report_granted(&self, claim: Claim) -> &Claim {
        let Self { node, spec, .. } = self;
        let claim = node.claim.get_or_init(|| Arc::new(claim));
        if spec.client.is_closing() {
            client_watch::ask_to_finish(node);
        }
        spec.lock.with(|inner| inner.state.node_granted(node.id, Instant::now()));
        claim
    }

    fn observe_loss(&self, claim: &Claim) {
        let Self { node, spec, .. } = self;
        // Nobody has lost a node that was only being kept, and closing is how a leader's term is meant to end.
        let is_resigning = spec.is_leadership && claim.cause() == LossCause::Closed;
        if !claim.is_valid() && !is_resigning && !spec.lock.with(|inner| inner.state.is_idle(node.id)) {
            observe::lost(&spec.path, spec.mode, claim.cause());
        }
    }

    /// Deletes the node, and tells whether it was the lock's last.
    async fn leave(&self, bid: &mut Bid, failure: Option<Error>) -> bool {
        let Self { node, spec, .. } = self;
        if let Some(claim) = node.claim.get().filter(|_| !node.unwanted.is_raised()) {
            // It is lost, or about to be. Its holders get their time to stop.
            claim.lose(LossCause::NodeDeleted);
            spec.lock.with(|inner| inner.state.node_lost(node.id));
            timeout(claim.nodes[0].session().grace(), node.unwanted.raised()).await;
        }
        // A closing client must not end its session before the last holder's release has been confirmed.
        let _keeper = node.claim.get().map(|claim| claim.nodes[0].session().keep_lease());
        let deleted = catch_panic(bid.leave(&spec.lock.queues)).await.and_then(identity);
        let was_last = self.report_gone(failure.map(|error| about(&spec.path, error)));
        let _ = node.gone.set(deleted.map_err(Box::new));
        was_last
    }

    fn report_gone(&self, failure: Option<Error>) -> bool {
        let report = |inner: &mut Inner| {
            if let Some(waiter) =
                inner.state.node_gone(self.node.id).and_then(|request| inner.waiters.get_mut(&request))
            {
                waiter.failure = failure.map(Box::new);
            }
            inner.nodes.remove(self.node.id)
        };
        let (_entry, was_last) = self.spec.lock.with_outcome(report, |inner, entry| {
            inner.shrink();
            (entry, inner.nodes.is_empty())
        });
        was_last
    }
}
