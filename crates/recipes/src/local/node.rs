//! The task that takes one node from its creation to its deletion.
//!
//! Callers only ever wait for it, so dropping their futures cannot leave anything half done.

use std::convert::{Infallible, identity};
use std::sync::{Arc, OnceLock};

use tokio::sync::Notify;
use zookeeper_framework::unstable::RecipeSupport;
use zookeeper_framework::unstable::background::{EXITING, Instant, Signal, catch_panic, timeout};

use super::keep;
use super::lock::{Inner, LocalLock, Spec, Waiter};
use super::state::NodeId;
use crate::nodes::about;
use crate::queue::{Bid, Claim, Wish};
use crate::{LossCause, Result, observe};

/// What a node's task shares with the lock.
pub(super) struct Node {
    pub(super) id: NodeId,
    spec: Arc<Spec>,
    wish: Wish,
    /// The writer whose place a downgrading reader takes.
    beside: Option<Arc<Claim>>,
    pub(super) claim: OnceLock<Arc<Claim>>,
    pub(super) fell_idle: Notify,
    pub(super) unwanted: Signal,
    /// Whether the node was there to be deleted. It is set before `gone` is raised.
    pub(super) deleted: OnceLock<Result<bool>>,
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
}

pub(super) async fn run(lock: Arc<LocalLock>, node: Arc<Node>) {
    let _listed = node.wish.may_be_kept.then(|| lock.registry.list_as_keeping(&lock));
    let outcome = tokio::select! {
        biased;
        never = wind_down_on_close(&lock, &node) => match never {},
        outcome = live(&lock, &node) => outcome,
    };
    let report_gone = |inner: &mut Inner| {
        if let Some(waiter) =
            inner.state.node_gone(node.id).and_then(|request| inner.waiters.get_mut(&request))
        {
            waiter.failure = outcome.err().map(Box::new);
        }
        inner.nodes.remove(node.id)
    };
    let (_entry, was_last) = lock.with_outcome(report_gone, |inner, entry| {
        inner.shrink_if_idle();
        (entry, inner.nodes.is_empty())
    });
    node.gone.raise();
    if was_last {
        lock.registry.linger(&lock);
    }
}

/// Ends once the node is gone. An error says why it was never granted.
async fn live(lock: &Arc<LocalLock>, node: &Node) -> Result<()> {
    let Spec { path, data, .. } = &*node.spec;
    let mut bid = Bid::new(&lock.queues, node.wish, data, &node.unwanted);
    // A log subscriber or an ACL provider may panic here. Callers must be told, and the node must go.
    let outcome = catch_panic(queue_and_hold(lock, node, &mut bid)).await.and_then(identity);
    if let Some(claim) = node.claim.get().filter(|_| !node.unwanted.is_raised()) {
        // It is lost, or about to be. Its holders get their time to stop.
        claim.lose(LossCause::NodeDeleted);
        lock.with(|inner| inner.state.node_lost(node.id));
        timeout(claim.nodes[0].session().grace(), node.unwanted.raised()).await;
    }
    // A closing client must not end its session before the last holder's release has been confirmed.
    let _keeper = node.claim.get().map(|claim| claim.nodes[0].session().keep_lease());
    let _ = node.deleted.set(catch_panic(Box::pin(bid.leave())).await.and_then(identity));
    outcome.map_err(|error| about(path, error))
}

/// Ends when the node is unwanted, refused or lost.
async fn queue_and_hold(lock: &Arc<LocalLock>, node: &Node, bid: &mut Bid<'_>) -> Result<()> {
    // Boxed, as the deletion is, so that a lock which is merely held does not pay for their size.
    let Some(claim) = Box::pin(bid.win(node.beside.as_deref())).await? else { return Ok(()) };
    let claim = node.claim.get_or_init(|| Arc::new(claim));
    if node.spec.client.is_closing() {
        ask_to_finish(node);
    }
    lock.with(|inner| inner.state.node_granted(node.id, Instant::now()));
    let keeping = async {
        match node.wish.may_be_kept {
            true => Box::pin(keep::look_after(lock, node, claim)).await,
            false => std::future::pending().await,
        }
    };
    tokio::select! {
        biased;
        () = bid.hold(claim) => {}
        never = keeping => match never {},
    }
    // Nobody has lost a node that was only being kept.
    if !claim.is_valid() && !lock.with(|inner| inner.state.is_idle(node.id)) {
        observe::lost(&node.spec.path, node.spec.mode, claim.cause());
    }
    Ok(())
}

async fn wind_down_on_close(lock: &Arc<LocalLock>, node: &Node) -> Infallible {
    // In a process that is exiting, a waiter would never take up its turn, or never give it back.
    let is_exit = EXITING.or(node.spec.client.closing()).await.is_none();
    lock.with(|inner| inner.state.close());
    if is_exit {
        node.spec.client.closing().await;
    }
    ask_to_finish(node);
    std::future::pending().await
}

fn ask_to_finish(node: &Node) {
    match node.claim.get() {
        Some(claim) if node.spec.is_leadership => claim.lose(LossCause::Closed),
        Some(claim) => claim.revoked.raise(),
        None => {}
    }
}
