//! What users do. To add a workload, write a function that takes one turn and list it in [`WORKLOADS`].

mod barriers;
mod counters;
mod elections;
mod fleet;
mod forms;
mod last_write;
mod locks;
mod paths;
mod periodic;
mod section;
mod shards;
mod turns;

use std::fmt;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use world::ensemble::control;
use zookeeper_recipes::{Client, CreateMode, Result, Transaction};

pub use self::fleet::Fleet;
pub use self::paths::{NAMESPACE, is_lock_directory};
use self::turns::Turn;
use crate::checker::events::Recipe;
use crate::plan::Plan;

pub struct Workload {
    pub name: &'static str,
    /// The recipe that every worker must be granted in each calm, if any.
    pub recipe: Option<Recipe>,
    turn: fn(&Turn) -> BoxFuture<'_, Result<()>>,
}

macro_rules! workload {
    ($name:literal, $recipe:expr, $turn:path) => {
        Workload { name: $name, recipe: $recipe, turn: |turn| $turn(turn).boxed() }
    };
}

pub static WORKLOADS: &[Workload] = &[
    workload!("mutex", Some(Recipe::Mutex), locks::mutex),
    workload!("keyed mutex", Some(Recipe::Keyed), locks::keyed),
    workload!("read-write lock", Some(Recipe::ReadWrite), locks::read_write),
    workload!("semaphore", Some(Recipe::Semaphore), locks::semaphore),
    workload!("multi-lock", Some(Recipe::Multi), locks::multi),
    workload!("busy mutex", None, locks::busy),
    workload!("many locks", None, locks::hoard),
    workload!("leader latch", Some(Recipe::Latch), elections::latch),
    workload!("leader selector", Some(Recipe::Selector), elections::selector),
    workload!("shard group", None, shards::member),
    workload!("periodic job", None, periodic::job),
    workload!("atomic long", None, counters::atomic_long),
    workload!("shared count", None, counters::shared_count),
    workload!("last write", None, last_write::write),
    workload!("barrier", None, barriers::single),
    workload!("double barrier", None, barriers::double),
];

/// Creates the nodes that the workloads expect, and forgets the last run.
pub async fn prepare(plan: &Plan, connect_string: &str) {
    section::reset();
    counters::reset();
    barriers::reset();
    last_write::reset();
    shards::reset();
    let client = Client::builder(connect_string).namespace(NAMESPACE).connect().await.unwrap();
    client.create(paths::GUARDED, &[], CreateMode::Persistent.with_parents()).await.unwrap();
    let create = |all: Transaction, lock: String| {
        all.create(&paths::guarded_counter(&lock), &0_u64.to_be_bytes(), CreateMode::Persistent)
    };
    client.commit(paths::locks(plan).fold(Transaction::new(), create)).await.unwrap();
    if plan.has_old_directories {
        for directory in paths::old_directories(plan) {
            client.create(&directory, &[], CreateMode::Persistent.with_parents()).await.unwrap();
            control::set_counter(&format!("{NAMESPACE}{directory}"), i32::MAX - fastrand::i32(0..30));
        }
    }
    client.close().await;
}

/// Records what every counter has come to.
pub fn record_totals() {
    section::record_totals();
    counters::check_totals();
    last_write::check_all();
}

/// A client that has followed a value keeps a second session for that.
pub fn sessions_per_client(plan: &Plan) -> usize {
    1 + usize::from(plan.workloads.iter().any(|workload| workload.name == "shared count"))
}

impl fmt::Debug for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
