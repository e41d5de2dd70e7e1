//! What a cache shares with its task: the nodes, and the events that follow from each reading.

use std::sync::{Mutex, RwLock, RwLockReadGuard};

use zookeeper_framework::unstable::background::yield_now;

use super::events::{CacheEvent, CacheEvents, Subscribers};
use super::node::CachedNode;
use super::scope::CacheScope;
use super::store::Store;
use crate::{Stat, path};

/// How many nodes are handled before the other tasks of the background thread get a turn.
const NODES_PER_TURN: usize = 256;

/// Only the cache's task writes to it. Every node in it but the root has its parent there.
pub(super) struct Mirror {
    pub(super) root: String,
    pub(super) scope: CacheScope,
    store: RwLock<Store>,
    /// `None` once the task has ended.
    subscribers: Mutex<Option<Subscribers>>,
}

impl Mirror {
    pub(super) fn new(root: &str, scope: CacheScope) -> Self {
        let subscribers = Mutex::new(Some(Subscribers::default()));
        Self { root: root.into(), scope, store: RwLock::new(Store::new(root)), subscribers }
    }

    pub(super) fn store(&self) -> RwLockReadGuard<'_, Store> {
        self.store.read().unwrap()
    }

    pub(super) fn subscribe(&self) -> CacheEvents {
        self.subscribers.lock().unwrap().as_mut().unwrap_or(&mut Subscribers::default()).add()
    }

    pub(super) fn end_events(&self) {
        self.subscribers.lock().unwrap().take();
    }

    /// Takes in what the server has at `path`, and announces the difference. Gives whether the node is new.
    pub(super) async fn update(&self, path: String, found: Option<(Vec<u8>, Stat)>) -> bool {
        let old = self.store().get(&path);
        let Some((data, stat)) = found else {
            self.remove_tree(old).await;
            return false;
        };
        let new = CachedNode::new(path, data, &stat);
        match old {
            Some(old) if old == new => {}
            Some(old) if old.czxid == new.czxid => {
                self.store.write().unwrap().insert(&new);
                self.announce(&CacheEvent::Changed { old, new });
            }
            predecessor => {
                self.remove_tree(predecessor).await;
                // An orphan was made after its parent was last read, so both have events on the way.
                if new.path == self.root || self.store().contains(path::split(&new.path).0) {
                    self.store.write().unwrap().insert(&new);
                    self.announce(&CacheEvent::Created(new));
                    return true;
                }
            }
        }
        false
    }

    async fn remove_tree(&self, top: Option<CachedNode>) {
        let Some(CachedNode { path: top, .. }) = top else { return };
        let below = self.store().starting_with(&path::join(&top, ""));
        for (index, path) in below.paths().rev().chain([top]).enumerate() {
            let removed = self.store.write().unwrap().remove(&path);
            removed.into_iter().for_each(|node| self.announce(&CacheEvent::Deleted(node)));
            pace(index).await;
        }
    }

    fn announce(&self, event: &CacheEvent) {
        self.subscribers.lock().unwrap().iter().for_each(|subscribers| subscribers.send(event));
    }
}

/// Called for each node of a long run, it lets sessions and locks have the thread now and then.
pub(super) async fn pace(index: usize) {
    if index % NODES_PER_TURN == NODES_PER_TURN - 1 {
        yield_now().await;
    }
}
