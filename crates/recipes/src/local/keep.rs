//! What a node's task does for `keep_for`: it looks out for reasons to stop keeping the node.

use std::convert::Infallible;
use std::sync::Arc;

use tokio::sync::Notify;
use zookeeper_framework::unstable::background::{Instant, sleep};

use super::lock::LocalLock;
use super::node::Node;
use crate::queue::Claim;

pub(super) async fn look_after(
    lock: &Arc<LocalLock>,
    node: &Node,
    claim: &Claim,
    fell_idle: &Notify,
) -> Infallible {
    let rivals = async {
        claim.rival_queued().await;
        lock.with(|inner| inner.state.rival_queued(node.id));
    };
    let revocation = async {
        claim.revoked.raised().await;
        lock.with(|inner| inner.state.stop_passing(node.id));
    };
    tokio::join!(biased; rivals, revocation, time_idleness(lock, node, fell_idle)).2
}

async fn time_idleness(lock: &Arc<LocalLock>, node: &Node, fell_idle: &Notify) -> Infallible {
    loop {
        fell_idle.notified().await;
        while let Some(left) = lock.with(|inner| inner.state.check_idle_time(node.id, Instant::now())) {
            sleep(left).await;
        }
    }
}
