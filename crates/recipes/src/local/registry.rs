//! The locks of one client, by path.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};
use std::task::Waker;
use std::time::Duration;

use dashmap::DashMap;
use futures_util::future::BoxFuture;
use rustc_hash::FxHashSet;
use zookeeper_framework::unstable::RecipeSupport;
use zookeeper_framework::unstable::background::{Gathering, Instant, Task, sleep};
use zookeeper_framework::unstable::session::Extension;

use super::caller;
use super::lock::LocalLock;
use super::node::Node;
use crate::queue::{Mode, Queues};
use crate::{Client, Result};

/// How often a lock that has deadlines looks at the time.
const TICK: Duration = Duration::from_millis(200);

/// How long a lock outlives its last node. One that is used again within this time finds its directory
/// in place, and Java and Go contenders, which fail if it vanishes too often, are not disturbed.
const LINGER: Duration = Duration::from_secs(1);

/// Locks that fall idle within this time share a timer, since a client may go through thousands a second.
const LINGER_TOGETHER: Duration = Duration::from_millis(20);

/// The path on the server, and whether it is a semaphore's. Multi-locks go in this order.
pub(super) type Address = (Arc<str>, bool);

#[derive(Default)]
pub(super) struct Registry {
    locks: DashMap<Address, Weak<LocalLock>>,
    /// Those with a node that may be kept.
    keeping: Mutex<BTreeMap<u64, Weak<LocalLock>>>,
    ticking: Gathering<Weak<LocalLock>>,
    idle: Gathering<(Arc<LocalLock>, Arc<Task<()>>)>,
}

impl Registry {
    /// The lock that every handle to this path shares. It is forgotten when no handle or hold is left.
    pub(super) fn open(client: &Client, path: &str, mode: Mode) -> Result<Arc<LocalLock>> {
        let registry = client.extension::<Self>();
        let address = (client.full_path(path)?.into(), matches!(mode, Mode::Permits { .. }));
        if let Some(lock) = registry.locks.get(&address).and_then(|lock| lock.upgrade()) {
            return Ok(lock);
        }
        let queues = Queues::new(client, path, mode)?;
        let address = (queues.intern(address.0), address.1);
        let mut entry = registry.locks.entry(address.clone()).or_default();
        Ok(entry.upgrade().unwrap_or_else(|| {
            let lock = Arc::new(LocalLock::new(address, queues, registry.clone()));
            *entry = Arc::downgrade(&lock);
            lock
        }))
    }

    /// The locks that exist now, in the order of their addresses.
    pub(super) fn all(&self) -> Vec<Arc<LocalLock>> {
        self.all_where(|_| true)
    }

    pub(super) fn all_where(&self, is_wanted: impl FnMut(&Arc<LocalLock>) -> bool) -> Vec<Arc<LocalLock>> {
        // Dropping a lock's last handle takes it out of the map, so none is upgraded while that is being read.
        let locks: Vec<_> = self.locks.iter().map(|lock| lock.clone()).collect();
        let mut locks: Vec<_> = locks.iter().filter_map(Weak::upgrade).filter(is_wanted).collect();
        locks.sort_unstable_by(|a, b| a.address.cmp(&b.address));
        locks
    }

    pub(super) fn forget(&self, address: &Address) {
        // A new lock may have taken the address already.
        self.locks.remove_if(address, |_, lock| lock.strong_count() == 0);
    }

    pub(super) fn tick_later(&self, lock: &Arc<LocalLock>) {
        self.ticking.add(Arc::downgrade(lock), TICK, async |locks| {
            for lock in locks.iter().filter_map(Weak::upgrade) {
                lock.with_outcome(|inner| inner.state.tick(Instant::now()), |inner, ()| inner.shrink());
            }
        });
    }

    /// Has the lock asked for its idle node when the session runs out of room, until the result is dropped.
    pub(super) fn list_as_keeping(&self, lock: &Arc<LocalLock>) -> Listing<'_> {
        let id = caller::next_stamp();
        self.keeping.lock().unwrap().insert(id, Arc::downgrade(lock));
        Listing(self, id)
    }

    /// Keeps a lock that has no node left for a moment, and the task that its next node would start again.
    pub(super) fn linger(&self, lock: &Arc<LocalLock>, client_watch: Arc<Task<()>>) {
        self.idle.add((lock.clone(), client_watch), LINGER_TOGETHER, async |locks| {
            sleep(LINGER).await;
            drop(locks);
        });
    }
}

pub(super) struct Listing<'a>(&'a Registry, u64);

impl Drop for Listing<'_> {
    fn drop(&mut self) {
        self.0.keeping.lock().unwrap().remove(&self.1);
    }
}

impl Extension for Registry {
    fn make_room(&self) -> Option<BoxFuture<'static, ()>> {
        let locks: Vec<_> = self.keeping.lock().unwrap().values().cloned().collect();
        let let_go = |lock: Arc<LocalLock>| {
            lock.with_outcome(|inner| inner.state.let_go_of_idle_node(), |inner, ()| inner.all_leaving())
        };
        let leaving = locks.iter().filter_map(Weak::upgrade).flat_map(let_go);
        // A node that was never granted may be the very one that is waiting for room.
        let leaving: Vec<_> = leaving.filter(|node| node.claim.get().is_some()).collect();
        (!leaving.is_empty()).then(|| Box::pin(all_gone(leaving)) as _)
    }

    fn all_but_callers_released(&self, caller: &Waker) -> Option<BoxFuture<'static, ()>> {
        let (mut holds_any, mut other_grants, mut other_nodes) = (false, Vec::new(), Vec::new());
        for lock in self.all() {
            caller::with_waker(caller, |caller| {
                lock.with(|inner| {
                    let others: FxHashSet<_> = inner.state.grants_of_others(caller).collect();
                    let own = inner.grants.iter().filter(|(id, _)| !others.contains(id));
                    let own_nodes: FxHashSet<_> = own.map(|(_, grant)| grant.node).collect();
                    holds_any |= !own_nodes.is_empty();
                    other_grants.extend(others.iter().map(|id| inner.grants[*id].clone()));
                    let nodes = inner.nodes.iter().filter(|(id, _)| !own_nodes.contains(id));
                    other_nodes.extend(nodes.map(|(_, (node, _))| node.clone()));
                })
            });
        }
        let others_released = async move {
            for grant in other_grants {
                grant.released.raised().await;
            }
            all_gone(other_nodes).await;
        };
        holds_any.then(|| Box::pin(others_released) as _)
    }
}

async fn all_gone(nodes: Vec<Arc<Node>>) {
    for node in nodes {
        node.gone.wait().await;
    }
}
