//! Winds a client's locks down when it closes or the process exits.
//!
//! One task waits for those events on behalf of all of a client's nodes. It reaches the locks that exist when
//! they happen. A later request sees [`has_begun`], and a later grant calls [`ask_to_finish`] itself.

use std::sync::{Arc, Mutex, Weak};

use zookeeper_framework::unstable::RecipeSupport;
use zookeeper_framework::unstable::background::{self, EXITING, Task};
use zookeeper_framework::unstable::session::Extension;

use super::node::Node;
use super::registry::Registry;
use crate::{Client, LossCause};

#[derive(Default)]
struct Shared(Mutex<Weak<Task<()>>>);

impl Extension for Shared {}

/// Keeps the client's task running until the result is dropped.
pub(super) fn watch(client: &Client) -> Arc<Task<()>> {
    let shared = client.extension::<Shared>();
    let mut task = shared.0.lock().unwrap();
    task.upgrade().unwrap_or_else(|| {
        let started = Arc::new(background::spawn(wind_down(client.clone())));
        *task = Arc::downgrade(&started);
        started
    })
}

/// Whether to refuse new grants. In a process that is exiting, a waiter would never take up its turn, or never
/// give it back.
#[inline]
pub(super) fn has_begun(client: &Client) -> bool {
    client.is_closing() || EXITING.is_raised()
}

/// Tells the holders of a closing client's node.
pub(super) fn ask_to_finish(node: &Node) {
    match node.claim.get() {
        Some(claim) if node.spec.is_leadership => claim.lose(LossCause::Closed),
        Some(claim) => claim.revoked.raise(),
        None => {}
    }
}

async fn wind_down(client: Client) {
    EXITING.or(client.closing()).await;
    let registry = client.extension::<Registry>();
    for lock in registry.all() {
        lock.with(|inner| inner.state.close());
    }
    client.closing().await;
    for lock in registry.all() {
        let nodes: Vec<_> = lock.with(|inner| inner.nodes.iter().map(|(_, (node, _))| node.clone()).collect());
        nodes.iter().for_each(|node| ask_to_finish(node));
    }
}
