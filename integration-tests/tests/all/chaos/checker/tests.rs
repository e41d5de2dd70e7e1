//! The checker passes what is allowed, and rejects each kind of bad history.

use std::time::Duration;

use super::Violation::{self, *};
use super::events::Mode::{self, Exclusive, Read};
use super::events::{Counter, Event, Fault, Moment, Recipe, Sighting, Store};
use super::{Setup, check};

/// The tests' own events all come before this.
const CALM: Moment = 1_000_000;

pub(super) fn permits(count: usize) -> Mode {
    Mode::Permits { count, limit: 3 }
}

pub(super) fn held(process: usize, mode: Mode, token: u64, from: Moment, until: Moment) -> Event {
    let (recipe, path, token) = (Recipe::Mutex, "/lock".into(), format!("{token:020}"));
    Event::Held(Sighting { process, recipe, path, mode, token, from, until })
}

fn fault(kind: Fault, victim: usize, from: Moment, until: Moment) -> Event {
    Event::Fault { kind, victim, from, until }
}

fn counter(path: &str) -> Counter {
    Counter { store: Store::Fenced, path: path.into() }
}

pub(super) fn stored(value: u64) -> Event {
    Event::Stored { counter: counter("/lock"), value }
}

pub(super) fn total(value: u64, writes: u64) -> Event {
    Event::Total { counter: counter("/lock"), value, writes }
}

fn setup() -> Setup {
    Setup { processes: 2, recipes: vec![Recipe::Mutex], session_timeout: Duration::from_nanos(100) }
}

/// Checks `events` with a sound ending added.
pub(super) fn verdict(events: &[Event]) -> Vec<Violation> {
    let ending = [
        fault(Fault::Reset, 0, CALM - 1, CALM),
        Event::Healed(CALM),
        held(0, Exclusive, u64::MAX - 1, CALM + 1, CALM + 2),
        held(1, Exclusive, u64::MAX, CALM + 3, CALM + 4),
        Event::Stored { counter: counter("/ending"), value: 1 },
        Event::Total { counter: counter("/ending"), value: 1, writes: 1 },
        Event::Finished(CALM + 5),
        Event::Left { what: "watches".into(), count: 0 },
    ];
    check(&setup(), &[events, &ending].concat())
}

/// Asserts that the verdict on some events has just these violations.
macro_rules! judge {
    ([$($event:expr),* $(,)?] => $expected:pat) => {
        let found = verdict(&[$($event),*]);
        assert!(matches!(found[..], $expected), "{found:#?}");
    };
}

#[test]
fn an_exclusive_hold_admits_nobody_even_of_its_own_process() {
    for (process, other) in [(0, Exclusive), (1, Exclusive), (1, Read), (1, permits(1))] {
        judge!([held(0, Exclusive, 1, 10, 20), held(process, other, 2, 20, 30)] => []);
        judge!([held(0, Exclusive, 1, 10, 20), held(process, other, 2, 19, 30)] => [Overlap(_)]);
        judge!([held(process, other, 1, 10, 20), held(0, Exclusive, 2, 15, 15)] => [Overlap(_)]);
    }
}

#[test]
fn a_hold_lasts_to_its_last_sighting() {
    let sighting = |until| held(0, Exclusive, 1, 10, until);
    judge!([sighting(10), sighting(12), held(1, Exclusive, 2, 15, 16)] => []);
    judge!([sighting(10), sighting(20), sighting(12), held(1, Exclusive, 2, 15, 16)] => [Overlap(_)]);
}

#[test]
fn different_paths_have_nothing_to_do_with_each_other() {
    let Event::Held(hold) = held(1, Exclusive, 1, 15, 25) else { unreachable!() };
    let elsewhere = Event::Held(Sighting { path: "/other".into(), ..hold });
    judge!([held(0, Exclusive, 2, 10, 20), elsewhere] => []);
}

#[test]
fn permits_may_reach_the_limit_and_not_pass_it() {
    let (two, one) = (|| held(0, permits(2), 1, 10, 40), || held(1, permits(1), 2, 11, 20));
    judge!([two(), one(), held(1, permits(1), 3, 21, 30)] => []);
    judge!([two(), one(), held(1, permits(1), 3, 19, 30)] => [Overlap(_)]);
}

#[test]
fn shared_tokens_are_ordered_only_against_exclusive_ones() {
    for shared in [Read, permits(1)] {
        judge!([held(0, shared, 2, 10, 20), held(1, shared, 1, 15, 30)] => []);
        for (first, second) in [(Exclusive, Exclusive), (Exclusive, shared), (shared, Exclusive)] {
            for token in [1, 2] {
                judge!([held(0, first, 2, 10, 20), held(1, second, token, 30, 40)]
                    => [TokenDidNotRise { .. }]);
            }
        }
        judge!([held(0, shared, 3, 1, 2), held(0, shared, 1, 3, 4), held(1, Exclusive, 2, 5, 6)]
            => [TokenDidNotRise { .. }]);
    }
}

#[test]
fn a_forced_expiry_excuses_only_its_victim_and_only_for_a_session_timeout() {
    let expire = |victim| fault(Fault::Expire, victim, 50, 60);
    let (stale, next) = (|until| held(0, Exclusive, 1, 10, until), held);
    judge!([expire(0), stale(159), next(1, Exclusive, 2, 55, 200)] => []);
    judge!([expire(0), stale(161), next(1, Exclusive, 2, 55, 200)] => [Overlap(_)]);
    judge!([expire(0), stale(159), next(1, Exclusive, 2, 49, 200)] => [Overlap(_)]);
    judge!([expire(2), stale(159), next(1, Exclusive, 2, 55, 200)] => [Overlap(_)]);
}

#[test]
fn no_other_fault_excuses_an_overlap() {
    for kind in [Fault::BlackHole, Fault::StopClient, Fault::KillClient, Fault::IsolateLeader] {
        judge!([fault(kind, 0, 5, 60), held(0, Exclusive, 1, 10, 30), held(1, Exclusive, 2, 20, 40)]
            => [Overlap(_)]);
    }
}

#[test]
fn tokens_still_fence_the_victim_of_a_forced_expiry() {
    let (expire, victim) = (|| fault(Fault::Expire, 0, 50, 60), || held(0, Exclusive, 5, 70, 80));
    judge!([expire(), victim(), held(1, Exclusive, 4, 75, 90)] => [TokenDidNotRise { .. }]);
    judge!([expire(), held(1, Exclusive, 6, 65, 90), victim()] => []);
    judge!([expire(), held(1, Exclusive, 5, 65, 90), victim()] => [TokenDidNotRise { .. }]);
    judge!([expire(), stored(1), stored(1), total(1, 1)] => [LostUpdate { value: 1, .. }]);
}

#[test]
fn an_update_may_go_unacknowledged_but_not_missing() {
    judge!([stored(1), stored(3), total(4, 4)] => []);
    judge!([stored(1), stored(2), total(1, 1)] => [LostUpdate { value: 2, .. }]);
    judge!([stored(1)] => [LostUpdate { value: 1, .. }]);
    judge!([stored(1), total(1, 2)] => [WrongTotal { .. }]);
}

#[test]
fn every_process_needs_a_new_grant_before_the_next_fault() {
    let (healed, next) = (|| Event::Healed(20), || fault(Fault::Reset, 0, 50, 60));
    let (first, second) = (|| held(0, Read, 1, 21, 22), |from| held(1, Read, 2, from, 70));
    judge!([healed(), first(), second(49), next()] => []);
    judge!([healed(), first(), second(51), next()] => [NoProgress { healed: 20, .. }]);
    judge!([healed(), first(), second(19), next()] => [NoProgress { healed: 20, .. }]);
}

#[test]
fn one_stuck_recipe_is_not_hidden_by_the_others() {
    let setup = Setup { processes: 1, recipes: vec![Recipe::Mutex, Recipe::Latch], ..setup() };
    let found = check(&setup, &[Event::Healed(1), held(0, Exclusive, 1, 2, 3)]);
    assert!(found.contains(&NoProgress { healed: 1, unserved: vec![(0, Recipe::Latch)] }));
}

#[test]
fn leftovers_and_surprises_are_violations() {
    judge!([Event::Left { what: "watches".into(), count: 1 }] => [Left { count: 1, .. }]);
    judge!([Event::Surprise("a panic".into())] => [Surprise(_)]);
}

#[test]
fn an_empty_history_proves_nothing() {
    assert!(matches!(check(&setup(), &[])[..], [Missing(_), Missing(_), Missing(_), Missing(_)]));
}
