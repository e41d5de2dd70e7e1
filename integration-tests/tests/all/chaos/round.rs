//! One experiment, from a new ensemble to a finished history.

use std::cell::RefCell;
use std::path::Path;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::{sleep, timeout};
use zookeeper_recipes::{Client, CreateMode};
use zookeeper_testkit::Ensemble;

use super::checker::{Setup, sightings, unserved};
use super::faults::{Blow, Cluster, Worker};
use super::history::{Counter, Event, Fault, History, Journal, Moment, Sighting, Store, now};
use super::store::FencedStore;
use super::traffic::{IDLE, Orders, ROOT, counter_node, paths};
use super::{NAMESPACE, patiently};
use crate::support::{builder, soon};

pub(super) struct Round {
    setup: Setup,
    pub(super) cluster: Cluster,
    store: FencedStore,
    journal: Journal,
    pub(super) history: History,
}

impl Round {
    /// Starts the servers and the workers, which write their history to `directory`.
    pub(super) async fn start(setup: &Setup, seed: u64, directory: &Path) -> Self {
        // Frequent reaping makes directories vanish under the workers.
        let ensemble = Ensemble::builder().property("znode.container.checkIntervalMs", 500);
        let (ensemble, store) = (ensemble.start().await, FencedStore::start());

        let client = connect(&ensemble).await;
        for node in paths().map(|path| counter_node(&path)) {
            let mode = CreateMode::Persistent.with_parents();
            client.create(&node, &0_u64.to_be_bytes(), mode).await.unwrap();
        }
        client.close().await;

        let (mut rng, mut workers) = (fastrand::Rng::with_seed(seed), Vec::new());
        for process in 0..setup.processes {
            let orders = |connect_string| Orders {
                setup: setup.clone(),
                process,
                seed: rng.u64(..),
                connect_string,
                history: directory.into(),
                store: store.socket.clone(),
            };
            workers.push(Worker::start(&ensemble, orders).await);
        }
        let (journal, history) = (Journal::create(directory), History::new(directory));
        Self { setup: setup.clone(), cluster: Cluster { ensemble, workers }, store, journal, history }
    }

    /// Each blow waits a little for its victim to be elected, since a holder has the most to lose.
    pub(super) async fn suffer(&mut self, step: &[Blow]) {
        let history = RefCell::new(&mut self.history);
        let aim = async |victim| {
            let (seen, since) = (history.borrow_mut().read().len(), now());
            let is_term =
                |hold: &Sighting| hold.process == victim && hold.recipe.is_election() && hold.from > since;
            let elected = async {
                while !sightings(&history.borrow_mut().read()[seen..]).any(is_term) {
                    sleep(Duration::from_millis(15)).await;
                }
            };
            let _ = timeout(Duration::from_secs(1), elected).await;
        };
        self.cluster.suffer(step, aim, &self.journal).await;

        // A client that is merely slow must not keep the others from any lock.
        let slow: Vec<_> =
            step.iter().filter(|blow| blow.kind == Fault::SlowClient).map(|blow| blow.victim).collect();
        if !slow.is_empty() && !self.all_are_served_but(&slow).await {
            self.journal.record(Event::Surprise(format!("the slow processes {slow:?} blocked others")));
        }
        self.cluster.workers.iter().for_each(Worker::speed_up);
    }

    /// Leaves the workers in peace until all have been served. `false` if that does not happen.
    pub(super) async fn recover(&mut self) -> bool {
        self.journal.record(Event::Healed(now()));
        self.all_are_served_but(&[]).await
    }

    async fn all_are_served_but(&mut self, excused: &[usize]) -> bool {
        let Self { setup, history, .. } = self;
        let (seen, since) = (history.read().len(), now());
        patiently(async || {
            let unserved = unserved(setup, &history.read()[seen..], since..Moment::MAX);
            unserved.iter().all(|(process, _)| excused.contains(process))
        })
        .await
    }

    /// Stops the workers, records what they leave behind, and returns the whole history.
    pub(super) async fn finish(mut self) -> Vec<Event> {
        let workers = &self.cluster.workers;
        self.journal.record(Event::Finished(now()));
        let idle = async |worker: &Worker| {
            worker.prompt().await;
            worker.child.lock().await.expect(IDLE).await;
        };
        join_all(workers.iter().map(idle)).await;

        // The workers' sessions are still open, for closing one would sweep up what it had leaked.
        self.audit().await;
        join_all(workers.iter().map(Worker::prompt)).await;
        let workers = std::mem::take(&mut self.cluster.workers);
        join_all(workers.into_iter().map(Worker::passes)).await;
        self.history.read().to_vec()
    }

    async fn audit(&self) {
        let Self { cluster: Cluster { ensemble, .. }, journal, .. } = self;
        for server in ensemble.servers() {
            journal.record_left("ephemeral nodes", async || server.ephemeral_count().await).await;
            journal.record_left("watches", async || server.watch_count().await).await;
        }
        let client = connect(ensemble).await;
        let directories = async || usize::from(client.exists(ROOT).await.unwrap().is_some());
        journal.record_left("trees of lock directories", directories).await;

        for path in paths() {
            let (bytes, stat) = client.get(&counter_node(&path)).await.unwrap();
            journal.record(Event::Total {
                counter: Counter { store: Store::Guarded, path },
                value: u64::from_be_bytes(bytes.try_into().unwrap()),
                writes: stat.version.try_into().unwrap(),
            });
        }
        self.store.totals().into_iter().for_each(|total| journal.record(total));
        soon(client.close()).await;
    }
}

async fn connect(ensemble: &Ensemble) -> Client {
    builder(ensemble.connect_string()).namespace(NAMESPACE).connect().await.unwrap()
}
