//! Tells a client's locks when its connection drops, when it closes, and when the process exits.
//!
//! One task waits for those events, so that no node or request has to. It reaches the locks that exist when they
//! happen. A later request looks for itself, and a later grant calls [`ask_to_finish`] itself.

use std::sync::{Arc, Mutex, Weak};

use futures_lite::future::or;
use zookeeper_framework::unstable::RecipeSupport;
use zookeeper_framework::unstable::background::{self, EXITING, Task};
use zookeeper_framework::unstable::session::Extension;

use super::lock::{Inner, contain_panic};
use super::node::Node;
use super::registry::Registry;
use crate::{Client, LossCause};

#[derive(Default)]
struct RunningWatch(Mutex<Weak<Task<()>>>);

impl Extension for RunningWatch {}

/// Keeps the client's task running until the result is dropped.
pub(super) fn keep_running(client: &Client) -> Arc<Task<()>> {
    let running = client.extension::<RunningWatch>();
    let mut task = running.0.lock().unwrap();
    task.upgrade().unwrap_or_else(|| {
        let started = Arc::new(background::spawn(run(client.clone())));
        *task = Arc::downgrade(&started);
        started
    })
}

/// In a process that is exiting, a waiter would never take up its turn, or never give it back.
#[inline]
pub(super) fn refuses_grants(client: &Client) -> bool {
    client.is_closing() || EXITING.is_raised()
}

/// Tells the holders of a closing client's node.
pub(super) fn ask_to_finish(node: &Node) {
    match node.claim.get() {
        Some(claim) if node.is_leadership => claim.lose(LossCause::Closed),
        Some(claim) => claim.revoked.raise(),
        None => {}
    }
}

async fn run(client: Client) {
    let registry = client.extension::<Registry>();
    EXITING.or(or(client.closing(), report_outages(&client, &registry))).await;
    for lock in registry.all() {
        lock.with(|inner| inner.state.close());
    }
    // An exit alone asks nothing of holders.
    client.closing().await;
    for lock in registry.all() {
        let nodes: Vec<_> =
            lock.with(|inner| inner.nodes.iter().map(|(_, (node, _))| node.clone()).collect());
        nodes.iter().for_each(|node| contain_panic(|| ask_to_finish(node)));
    }
}

/// Has each waiter polled, so that it starts to count the outage against the retry policy.
async fn report_outages(client: &Client, registry: &Registry) {
    let mut states = client.state_changes();
    while let Some(state) = states.next().await {
        if !state.is_connected() {
            for lock in registry.all_where(|lock| lock.with(|inner| !inner.waiters.is_empty())) {
                for waker in lock.with(Inner::take_wakers) {
                    contain_panic(|| waker.wake());
                }
            }
        }
    }
}
