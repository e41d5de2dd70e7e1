//! The task that takes one node from its creation to its deletion.
//!
//! Callers only ever wait for it, so dropping their futures cannot leave anything half done.

use std::convert::identity;
use std::sync::{Arc, OnceLock};

use futures_lite::future::or;
use futures_util::FutureExt;
use tokio::sync::Notify;
use zookeeper_framework::unstable::RecipeSupport;
use zookeeper_framework::unstable::background::{Instant, Signal, catch_panic, timeout};

use super::lock::{Inner, LocalLock, Spec, Waiter};
use super::state::NodeId;
use super::{client_watch, keep};
use crate::nodes::about;
use crate::queue::{Bid, Claim, Wish};
use crate::{Error, LossCause, Result, observe};

/// What a node's task shares with the lock.
pub(super) struct Node {
    pub(super) id: NodeId,
    pub(super) spec: Arc<Spec>,
    wish: Wish,
    /// The writer whose place a downgrading reader takes.
    beside: Option<Arc<Claim>>,
    pub(super) claim: OnceLock<Arc<Claim>>,
    pub(super) fell_idle: Notify,
    pub(super) unwanted: Signal,
    deleted: OnceLock<Result<bool, Box<Error>>>,
    pub(super) gone: Signal,
}

impl Node {
    pub(super) fn new(id: NodeId, waiter: &Waiter, beside: Option<Arc<Claim>>) -> Self {
        let spec = waiter.spec.clone();
        let wish = Wish {
            mode: spec.mode,
            is_try: waiter.is_try,
            may_be_kept: !spec.reuse.keep.is_zero() && beside.is_none(),
            shares_request: waiter.is_one_of_many,
        };
        let (claim, fell_idle, unwanted, deleted, gone) = Default::default();
        Self { id, spec, wish, beside, claim, fell_idle, unwanted, deleted, gone }
    }

    /// Whether the node was there to be deleted. That is known before `gone` is raised.
    pub(super) fn deletion(&self) -> Option<Result<bool>> {
        self.deleted.get().map(|deleted| deleted.clone().map_err(|error| *error))
    }
}

pub(super) async fn run(lock: Arc<LocalLock>, node: Arc<Node>) {
    let client_watch = client_watch::keep_running(&node.spec.client);
    let _listed = node.wish.may_be_kept.then(|| lock.registry.list_as_keeping(&lock));
    let mut bid = Bid::new(&lock.queues, &node.wish, &node.spec.data, &node.unwanted);
    // A log subscriber or an ACL provider may panic here. Callers must be told, and the node must go.
    let outcome = catch_panic(queue_and_hold(&lock, &node, &mut bid)).await.and_then(identity);
    // Boxed, as the bid and all else that is rare or brief, so that a lock which is merely held stays small.
    Box::pin(leave(&lock, &node, &mut bid)).await;
    let was_last = report_gone(&lock, &node, outcome.err().map(|error| about(&node.spec.path, error)));
    if was_last {
        lock.registry.linger(&lock, client_watch);
    }
}

/// Ends when the node is unwanted, refused or lost. An error says why it was never granted.
async fn queue_and_hold(lock: &Arc<LocalLock>, node: &Node, bid: &mut Bid<'_>) -> Result<()> {
    let Some(claim) = Box::pin(bid.win(node.beside.as_deref())).await? else { return Ok(()) };
    let claim = node.claim.get_or_init(|| Arc::new(claim));
    if node.spec.client.is_closing() {
        client_watch::ask_to_finish(node);
    }
    lock.with(|inner| inner.state.node_granted(node.id, Instant::now()));
    if node.spec.is_leadership {
        // A closing client ends the term.
        Box::pin(or(bid.hold(claim), claim.lost())).await;
    } else if node.wish.may_be_kept {
        Box::pin(or(bid.hold(claim), keep::look_after(lock, node, claim).map(|never| match never {}))).await;
    } else {
        bid.hold(claim).await;
    }
    // Nobody has lost a node that was only being kept, and closing is how a leader's term is meant to end.
    let is_resigning = node.spec.is_leadership && claim.cause() == LossCause::Closed;
    if !claim.is_valid() && !is_resigning && !lock.with(|inner| inner.state.is_idle(node.id)) {
        observe::lost(&node.spec.path, node.spec.mode, claim.cause());
    }
    Ok(())
}

async fn leave(lock: &Arc<LocalLock>, node: &Node, bid: &mut Bid<'_>) {
    if let Some(claim) = node.claim.get().filter(|_| !node.unwanted.is_raised()) {
        // It is lost, or about to be. Its holders get their time to stop.
        claim.lose(LossCause::NodeDeleted);
        lock.with(|inner| inner.state.node_lost(node.id));
        timeout(claim.nodes[0].session().grace(), node.unwanted.raised()).await;
    }
    // A closing client must not end its session before the last holder's release has been confirmed.
    let _keeper = node.claim.get().map(|claim| claim.nodes[0].session().keep_lease());
    let _ = node.deleted.set(catch_panic(bid.leave()).await.and_then(identity).map_err(Box::new));
}

/// Tells whether it was the lock's last node.
fn report_gone(lock: &Arc<LocalLock>, node: &Node, failure: Option<Error>) -> bool {
    let report = |inner: &mut Inner| {
        if let Some(waiter) =
            inner.state.node_gone(node.id).and_then(|request| inner.waiters.get_mut(&request))
        {
            waiter.failure = failure.map(Box::new);
        }
        inner.nodes.remove(node.id)
    };
    let (_entry, was_last) = lock.with_outcome(report, |inner, entry| {
        inner.shrink();
        (entry, inner.nodes.is_empty())
    });
    node.gone.raise();
    was_last
}
