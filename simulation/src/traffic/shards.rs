//! A shard group whose members come and go. A member stays until it has seen every shard being worked on, in
//! even shares, so a group that never gets there shows as tasks that are stuck.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Mutex;

use world::machine::{Moment, after, now, sleep, tick, up_to};
use zookeeper_recipes::{Hold, Result, ShardGroup};

use super::Turn;
use crate::checker::events::Mode;
use crate::checks;
use crate::plan::one_in;

const SHARDS: usize = 5;

thread_local! {
    /// How many shards each member last said that it held, and until when that counts.
    static SHARES: RefCell<BTreeMap<Moment, (usize, Moment)>> = const { RefCell::new(BTreeMap::new()) };
}

pub async fn member(turn: &Turn) -> Result<()> {
    let (joined, holds) = (tick(), Mutex::new(BTreeMap::<usize, Hold>::new()));
    let period = turn.plan().session_timeout / 20;
    let shutdown = async {
        while !turn.worker.stop.is_raised() {
            let share = holds.lock().unwrap().values().filter(|hold| hold.is_held()).count();
            if report(joined, share, after(now(), period * 5 / 4)) && !checks::is_faulty() && one_in(3) {
                break;
            }
            sleep(period).await;
        }
    };
    let work = async |shard, hold: Hold| {
        let _witness = turn.witness(&hold, Mode::Exclusive);
        holds.lock().unwrap().insert(shard, hold.clone());
        hold.revoked().await;
        sleep(up_to(if one_in(20) { 8 * period } else { turn.plan().work })).await;
    };
    ShardGroup::new(turn.client(), "/locks/shards", SHARDS)?.run_until(shutdown, work).await
}

/// Notes a member's share, and tells whether all shards are now shared evenly.
fn report(member: Moment, share: usize, until: Moment) -> bool {
    SHARES.with_borrow_mut(|members| {
        members.insert(member, (share, until));
        members.retain(|_, (_, until)| now() < *until);
        let shares = || members.values().map(|(share, _)| *share);
        shares().sum::<usize>() == SHARDS && shares().max() <= shares().min().map(|least| least + 1)
    })
}

pub fn reset() {
    SHARES.take();
}
