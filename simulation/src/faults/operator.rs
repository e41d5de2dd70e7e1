//! Someone takes a node or a session away by hand.

use std::collections::BTreeMap;
use std::time::Duration;

use world::ensemble::{control, inspect};
use world::machine::sleep;
use zookeeper_recipes::{Stat, path};

use super::Blow;
use crate::checks;
use crate::traffic::NAMESPACE;

/// A holder whose node has gone is told within this time.
const NOTICE: Duration = Duration::from_secs(1);

pub async fn end_session(blow: Blow) -> bool {
    let Some((_, session)) = inspect::connection_of(blow.process()) else { return false };
    let held = queues().into_iter().flatten().filter(|(_, stat)| stat.ephemeral_owner == session).collect();
    checks::excuse(blow.victim, NOTICE);
    control::end_session(session);
    expect_notice(held).await
}

pub async fn delete_holder(blow: Blow) -> bool {
    let Some(first) = fastrand::choice(queues()).map(|mut queue| queue.remove(0)) else { return false };
    let is_owner = |&worker: &usize| {
        let connection = inspect::connection_of(blow.fleet.worker(worker).process);
        connection.is_some_and(|(_, session)| session == first.1.ephemeral_owner)
    };
    let Some(owner) = (0..blow.fleet.plan.processes).find(is_owner) else { return false };
    checks::excuse(owner, NOTICE);
    control::delete(&first.0, &first.0);
    expect_notice(vec![first]).await
}

/// The node is deleted only while one ahead of it still exists, so nothing excuses a grant on it.
pub async fn delete_waiter(_: Blow) -> bool {
    let queues = queues();
    let pairs = queues.iter().flat_map(|queue| queue.windows(2));
    let is_waiting =
        |pair: &&[(String, Stat)]| pair[0].1.czxid < pair[1].1.czxid && !pair[1].0.contains("__READ__");
    let Some(pair) = fastrand::choice(pairs.filter(is_waiting).collect::<Vec<_>>()) else { return false };
    control::delete(&pair[1].0, &pair[0].0);
    true
}

async fn expect_notice(nodes: Vec<(String, Stat)>) -> bool {
    sleep(NOTICE).await;
    for (node, stat) in nodes.iter().filter(|(node, _)| inspect::node(node).is_none()) {
        if checks::is_still_held(&path::split(node).0[NAMESPACE.len()..], stat.czxid) {
            checks::violation(format!("the holder of {node} has not been told that it is gone"));
        }
    }
    true
}

/// The nodes of each lock and election, oldest first. A semaphore's queue is not in order of holding.
fn queues() -> Vec<Vec<(String, Stat)>> {
    let mut queues = BTreeMap::<String, Vec<_>>::new();
    for (node, stat) in inspect::nodes() {
        if stat.ephemeral_owner != 0 && node.contains("/_c_") && !node.contains("/semaphore/") {
            queues.entry(path::split(&node).0.into()).or_default().push((node, stat));
        }
    }
    queues.values_mut().for_each(|queue| queue.sort_by_key(|(_, stat)| stat.czxid));
    queues.into_values().collect()
}
