//! A local copy of a service, and choosing from it.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use zookeeper_framework::unstable::background::Task;
use zookeeper_recipes::{Cache, CacheScope};

use crate::follow::{self, Snapshots};
use crate::{Client, Result, ServiceChanges, ServiceInstance, changes};

/// A local copy of one service's instances, as Curator's `ServiceCache` and `ServiceProvider`.
///
/// No method does I/O. The copy may be a little behind, and during an outage it stays as it was last seen.
/// A node that cannot be read is skipped and logged. Clones share one copy, which follows the server until
/// all of them and their streams are dropped, or the client is closed.
///
/// ```no_run
/// # use zookeeper_discovery::{Result, ServiceDiscovery};
/// # async fn example(discovery: ServiceDiscovery) -> Result<()> {
/// let payments = discovery.watch("payments").await?;
/// match payments.round_robin() {
///     Some(instance) => println!("calling {:?}", instance.uri()),
///     None => println!("payments is down"),
/// }
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use = "the watch stops when it is dropped"]
pub struct ServiceWatch(Arc<Shared>);

struct Shared {
    path: String,
    snapshots: Snapshots,
    turn: AtomicUsize,
    _follower: Task<()>,
}

impl ServiceWatch {
    pub(crate) async fn load(client: &Client, path: &str) -> Result<Self> {
        let cache = Cache::of_part(client, path, CacheScope::new().max_depth(1))?;
        cache.loaded().await?;
        let (snapshots, _follower) = follow::start(cache).await;
        // Callers that start together must not all begin with the same instance.
        let turn = AtomicUsize::new(fastrand::u16(..).into());
        Ok(Self(Arc::new(Shared { path: path.into(), snapshots, turn, _follower })))
    }

    /// The instances that are [in service](ServiceInstance::is_in_service), in the order of their node names.
    pub fn instances(&self) -> Vec<ServiceInstance> {
        self.0.snapshots.borrow().in_service.clone()
    }

    /// The instances that are registered but out of service, in the order of their node names.
    pub fn out_of_service(&self) -> Vec<ServiceInstance> {
        self.0.snapshots.borrow().out_of_service.clone()
    }

    /// Each of the [`instances`](Self::instances) in turn, or `None` if there is none. Clones share the turn.
    pub fn round_robin(&self) -> Option<ServiceInstance> {
        self.choose(|count| self.0.turn.fetch_add(1, Ordering::Relaxed) % count)
    }

    /// One of the [`instances`](Self::instances) at random, or `None` if there is none.
    pub fn random(&self) -> Option<ServiceInstance> {
        self.choose(|count| fastrand::usize(..count))
    }

    /// How the [`instances`](Self::instances) change. The stream starts by adding those that there are now.
    pub fn changes(&self) -> ServiceChanges {
        changes::between(self.0.snapshots.clone(), self.0.clone())
    }

    /// The path of the instances' parent, without the namespace.
    pub fn path(&self) -> &str {
        &self.0.path
    }

    fn choose(&self, index: impl FnOnce(usize) -> usize) -> Option<ServiceInstance> {
        let instances = &self.0.snapshots.borrow().in_service;
        (!instances.is_empty()).then(|| instances[index(instances.len())].clone())
    }
}

impl fmt::Debug for ServiceWatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ServiceWatch").field(&self.0.path).finish()
    }
}
