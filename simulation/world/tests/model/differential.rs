//! The same script runs on `zookeeper-client` with a real server, and on the model. All answers must agree.
#![expect(clippy::duplicate_mod, reason = "the script is compiled once for each client")]

use std::time::Duration;

use spawns_core::{Spawn, Task};
use world::ensemble::Settings;
use zookeeper_testkit::Server;

use crate::in_world;

#[path = "."]
mod real {
    use zookeeper_client as zk;
    pub mod script;
}

#[path = "."]
mod model {
    use world::client as zk;
    pub mod script;
}

const SEEDS: u64 = 20;

/// Long, so that no session expires on a busy machine.
const TICK: Duration = Duration::from_secs(10);

#[test]
fn random_operations_have_the_same_results_and_events() {
    // Reaping would come between the operations at no fixed place.
    let reap_interval = Duration::from_secs(3600);
    on_real_server(reap_interval, async |address| {
        for seed in 0..SEEDS {
            let real = real::script::random(std::slice::from_ref(&address), seed).await;
            compare(&real, seed, reap_interval, async move |servers| {
                model::script::random(&servers, seed).await
            });
        }
    });
}

#[test]
fn limits_and_containers_are_the_same() {
    let reap_interval = Duration::from_millis(100);
    on_real_server(reap_interval, async |address| {
        let real = real::script::limits(&address).await;
        compare(&real, 0, reap_interval, async |servers| model::script::limits(&servers[0]).await);
    });
}

fn on_real_server(reap_interval: Duration, test: impl AsyncFnOnce(String)) {
    struct Spawner;
    impl Spawn for Spawner {
        fn spawn(&self, task: Task) {
            tokio::spawn(Box::into_pin(task.future));
        }
    }
    let _scope = spawns_core::enter(&Spawner);
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let server = Server::builder().tick(TICK).stock_session_limits();
        let server =
            server.property("znode.container.checkIntervalMs", reap_interval.as_millis()).start().await;
        test(server.connect_string()).await;
    });
}

fn compare(
    real: &[String],
    seed: u64,
    reap_interval: Duration,
    script: impl AsyncFnOnce(Vec<String>) -> Vec<String> + Send + 'static,
) {
    let settings = Settings { tick: TICK, reap_interval, ..Settings::default() };
    let model = std::thread::spawn(move || in_world(seed, settings, script)).join().unwrap();
    for (index, (ours, theirs)) in model.iter().zip(real).enumerate() {
        let before = real[index.saturating_sub(8)..index].join("\n");
        assert_eq!(ours, theirs, "the model (left) differs with seed {seed}, after:\n{before}");
    }
    assert_eq!(model.len(), real.len());
}
