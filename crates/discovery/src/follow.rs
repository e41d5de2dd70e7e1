//! Turning a cache of a service's nodes into its instances. Each node is parsed once for each write.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::StreamExt;
use tokio::sync::watch;
use zookeeper_framework::path;
use zookeeper_framework::unstable::background::{self, Task, yield_now};
use zookeeper_recipes::{Cache, CacheEvent, CacheEvents, CachedNode};

use crate::ServiceInstance;
use crate::format::Record;

/// How many nodes are parsed before the other tasks of the library's thread get a turn.
const NODES_PER_TURN: usize = 256;

/// A service's instances at one moment, each list in the order of their node names.
#[derive(Debug, Default)]
pub(crate) struct Snapshot {
    pub(crate) in_service: Vec<ServiceInstance>,
    pub(crate) out_of_service: Vec<ServiceInstance>,
}

pub(crate) type Snapshots = watch::Receiver<Arc<Snapshot>>;

struct Follower {
    cache: Cache,
    /// The readable children of the cache's path, by their paths.
    instances: BTreeMap<String, ServiceInstance>,
}

/// Reads a loaded cache, and starts the task that follows it until the cache stops.
pub(crate) async fn start(cache: Cache) -> (Snapshots, Task<()>) {
    let events = cache.events();
    let mut follower = Follower { cache, instances: BTreeMap::new() };
    follower.read_all().await;
    let (sender, snapshots) = watch::channel(follower.snapshot());
    let task = background::spawn(async move {
        if let Err(error) = background::catch_panic(follower.follow(events, sender)).await {
            tracing::error!(path = follower.cache.path(), %error, "a service is no longer watched");
        }
    });
    (snapshots, task)
}

impl Follower {
    async fn follow(&mut self, events: CacheEvents, snapshots: watch::Sender<Arc<Snapshot>>) {
        let mut batches = events.ready_chunks(NODES_PER_TURN);
        while let Some(batch) = batches.next().await {
            for event in batch {
                match event {
                    CacheEvent::Created(node)
                    | CacheEvent::Changed { new: node, .. }
                    | CacheEvent::Deleted(node) => self.read(node.path),
                    _ => self.read_all().await,
                }
            }
            snapshots.send_replace(self.snapshot());
            yield_now().await;
        }
    }

    /// Asks the cache and not the event, which may be older than what `read_all` has seen.
    fn read(&mut self, path: String) {
        if path::split(&path).0 == self.cache.path() {
            match self.cache.get(&path).as_ref().and_then(parse) {
                Some(instance) => self.instances.insert(path, instance),
                None => self.instances.remove(&path),
            };
        }
    }

    async fn read_all(&mut self) {
        self.instances.clear();
        for (count, node) in (1..).zip(self.cache.children(self.cache.path())) {
            self.instances.extend(parse(&node).map(|instance| (node.path, instance)));
            if count % NODES_PER_TURN == 0 {
                yield_now().await;
            }
        }
    }

    fn snapshot(&self) -> Arc<Snapshot> {
        let instances = self.instances.values().cloned();
        let (in_service, out_of_service) = instances.partition(ServiceInstance::is_in_service);
        Arc::new(Snapshot { in_service, out_of_service })
    }
}

fn parse(node: &CachedNode) -> Option<ServiceInstance> {
    match Record::decode(&node.data) {
        Ok(mut record) => {
            let name = path::split(&node.path).1;
            record.node_name = (name != record.id).then(|| name.into());
            Some(ServiceInstance::from_record(record))
        }
        Err(reason) => {
            tracing::warn!(path = node.path, reason, "skipping a node that is not a service instance");
            None
        }
    }
}
