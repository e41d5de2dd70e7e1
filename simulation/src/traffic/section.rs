//! What a holder does. It never asks whether it still holds: tokens and guards alone must keep it safe.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use world::ensemble::inspect;
use world::machine::{sleep, up_to};
use zookeeper_recipes::{FencingToken, Hold, Result, Transaction};

use super::paths::guarded_counter;
use super::{NAMESPACE, Turn};
use crate::checker::events::{Counter, Event, Mode, Store};
use crate::checks::{self, Witness};
use crate::plan::one_in;

/// A counter outside ZooKeeper, which refuses a token below the greatest that it has seen.
struct Fenced {
    fence: FencingToken,
    value: u64,
    writes: u64,
}

thread_local! {
    static FENCED: RefCell<BTreeMap<String, Fenced>> = const { RefCell::new(BTreeMap::new()) };
    /// The locks whose guarded counters may have been written.
    static GUARDED: RefCell<BTreeSet<String>> = const { RefCell::new(BTreeSet::new()) };
}

impl Turn {
    pub async fn section(&self, hold: &Hold, mode: Mode) -> Result<()> {
        let recipe = self.workload.recipe.expect("a workload that holds has a recipe");
        let mut witness = Witness::new(self.worker.number, recipe, hold, mode);
        let (plan, odds) = (self.plan(), if checks::is_faulty() { 8 } else { 40 });
        let is_long = !checks::is_recovering() && one_in(if recipe.is_election() { 4 } else { odds });
        if is_long && one_in(2) {
            witness.observe(hold);
        }
        let work = async {
            sleep(up_to(if is_long { plan.session_timeout / 2 } else { plan.work })).await;
            // A holder that let go soon after it was cut off would never put its lease to the test.
            while checks::is_faulty() && is_long {
                sleep(plan.session_timeout / 10).await;
            }
        };
        match (mode, fastrand::u8(..4)) {
            (Mode::Exclusive, 0) => self.update_guarded(hold, work).await?,
            (Mode::Exclusive, 1) => update_fenced(hold, work).await,
            _ => work.await,
        }
        Ok(())
    }

    /// The write names no version, so only the guard stands between it and a lost update. Half of the reads
    /// see the servers' state at the very instant of the grant, after which no earlier holder may write.
    async fn update_guarded(&self, hold: &Hold, work: impl Future<Output = ()>) -> Result<()> {
        let (lock, _) = hold.tokens().next().unwrap();
        let node = guarded_counter(lock);
        let value = if one_in(2) { committed(lock).0 } else { number(self.client().get(&node).await?.0) } + 1;
        work.await;
        GUARDED.with_borrow_mut(|guarded| guarded.insert(lock.into()));
        hold.commit(Transaction::new().set(&node, &value.to_be_bytes())).await?;
        stored(Store::Guarded, lock, value);
        Ok(())
    }
}

async fn update_fenced(hold: &Hold, work: impl Future<Output = ()>) {
    let (lock, token) = hold.tokens().next().unwrap();
    let Some(value) = access(lock, token, None) else { return };
    work.await;
    match access(lock, token, Some(value + 1)) {
        Some(value) => stored(Store::Fenced, lock, value),
        None => checks::count("updates refused as stale", 1),
    }
}

/// Reads or writes a fenced counter. A read raises the fence too, so that no older holder writes after it.
fn access(lock: &str, token: FencingToken, write: Option<u64>) -> Option<u64> {
    FENCED.with_borrow_mut(|counters| {
        let counter = counters.entry(lock.into()).or_insert(Fenced { fence: token, value: 0, writes: 0 });
        (token >= counter.fence).then(|| {
            let (value, writes) =
                (write.unwrap_or(counter.value), counter.writes + u64::from(write.is_some()));
            *counter = Fenced { fence: token, value, writes };
            value
        })
    })
}

fn stored(store: Store, lock: &str, value: u64) {
    checks::count("updates acknowledged", 1);
    checks::record(Event::Stored { counter: Counter { store, path: lock.into() }, value });
}

/// The value of a lock's guarded counter, and how many writes it has had.
fn committed(lock: &str) -> (u64, u64) {
    let (data, stat) = inspect::node(&[NAMESPACE, &guarded_counter(lock)].concat()).unwrap();
    (number(data), stat.version as u64)
}

fn number(data: Vec<u8>) -> u64 {
    u64::from_be_bytes(data.try_into().unwrap())
}

pub fn reset() {
    FENCED.take();
    GUARDED.take();
}

pub fn record_totals() {
    let total =
        |store, path, (value, writes)| Event::Total { counter: Counter { store, path }, value, writes };
    for (lock, Fenced { value, writes, .. }) in FENCED.take() {
        checks::record(total(Store::Fenced, lock, (value, writes)));
    }
    for lock in GUARDED.take() {
        checks::record(total(Store::Guarded, lock.clone(), committed(&lock)));
    }
}
