//! What a holder does. It never asks whether it still holds: tokens and guards alone must keep it safe.

use std::cell::RefCell;
use std::collections::BTreeMap;

use futures_util::FutureExt;
use world::ensemble::inspect;
use world::machine::{sleep, up_to};
use zookeeper_recipes::{FencingToken, Hold, Result, Transaction};

use super::paths::guarded_counter;
use super::{NAMESPACE, Turn};
use crate::checker::events::{Counter, Event, Mode, Recipe, Store};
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
    /// The locks whose guarded counters may have been written, and whether the last write was left in flight.
    static GUARDED: RefCell<BTreeMap<String, bool>> = const { RefCell::new(BTreeMap::new()) };
}

impl Turn {
    pub fn witness(&self, hold: &Hold, mode: Mode) -> Witness {
        Witness::new(self.worker.number, self.workload, hold, mode)
    }

    pub async fn section(&self, hold: &Hold, mode: Mode) -> Result<()> {
        let (plan, mut witness) = (self.plan(), self.witness(hold, mode));
        let is_election = self.workload.recipe.is_some_and(Recipe::is_election);
        let is_long = !checks::is_recovering() && one_in(if is_election { 10 } else { 50 });
        let stays = is_long || witness.is_ambushed;
        if stays && one_in(2) {
            witness.observe(hold);
        }
        let work = async {
            sleep(up_to(if is_long { plan.session_timeout / 2 } else { plan.work })).await;
            // A holder that let go soon after it was cut off would never put its lease to the test.
            while stays && checks::is_faulty() {
                sleep(up_to(plan.session_timeout / 5)).await;
            }
        };
        let (lock, _) = hold.tokens().next().unwrap();
        let follows_abandoned_write = GUARDED.with_borrow(|guarded| guarded.get(lock) == Some(&true));
        match (mode, if follows_abandoned_write { 0 } else { fastrand::u8(..5) }) {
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
        let is_abandoned = one_in(5);
        GUARDED.with_borrow_mut(|guarded| guarded.insert(lock.into(), is_abandoned));
        let write = hold.commit(Transaction::new().set(&node, &value.to_be_bytes()));
        if is_abandoned {
            write.now_or_never();
        } else {
            write.await?;
            stored(Store::Guarded, lock, value);
        }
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
    for lock in GUARDED.take().into_keys() {
        checks::record(total(Store::Guarded, lock.clone(), committed(&lock)));
    }
}
