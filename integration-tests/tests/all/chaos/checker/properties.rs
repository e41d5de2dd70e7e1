//! The checker against the plain definitions, on random histories.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};

use super::events::{Event, Mode, Sighting};
use super::tests::{held, permits, stored, total, verdict};
use super::{Violation, sightings};

/// Holds of one read-write lock or one semaphore, right or wrong, in any order. No two times are equal.
fn holds() -> impl Strategy<Value = Vec<Event>> {
    let hold = (0..4_usize, 0..8_u64, 0..30_u64, 0..8_u64);
    let holds = (any::<bool>(), vec(hold, 0..7)).prop_map(|(is_semaphore, holds)| {
        let event = |(index, (kind, token, start, length)): (u64, (usize, u64, u64, u64))| {
            let mode = match kind {
                0 => Mode::Exclusive,
                _ if is_semaphore => permits(kind.div_ceil(2)),
                _ => Mode::Read,
            };
            let from = 20 * start + 2 * index;
            held(kind % 2, mode, token, from, from + 20 * length + 1)
        };
        (0..).zip(holds).map(event).collect::<Vec<_>>()
    });
    holds.prop_shuffle()
}

fn is_overfull(inside: &[&Sighting]) -> bool {
    let taken = |hold: &&Sighting| match hold.mode {
        Mode::Permits { count, .. } => count,
        _ => 0,
    };
    inside.iter().map(taken).sum::<usize>() > 3
        || inside.len() > 1 && inside.iter().any(|hold| hold.mode == Mode::Exclusive)
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(2181),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn an_overlap_is_found_just_when_some_moment_has_too_many_holders(history in holds()) {
        let inside = |at| sightings(&history).filter(move |hold| (hold.from..hold.until).contains(&at));
        let expected = (0..800).any(|at| is_overfull(&inside(at).collect::<Vec<_>>()));
        let found = verdict(&history).iter().any(|found| matches!(found, Violation::Overlap(_)));
        prop_assert_eq!(found, expected);
    }

    #[test]
    fn a_bad_token_is_found_just_when_some_pair_is_out_of_order(history in holds()) {
        let is_wrong = |a: &Sighting, b: &Sighting| {
            a.from < b.from && a.token >= b.token && [a.mode, b.mode].contains(&Mode::Exclusive)
        };
        let expected = sightings(&history).any(|a| sightings(&history).any(|b| is_wrong(a, b)));
        let found =
            verdict(&history).iter().any(|found| matches!(found, Violation::TokenDidNotRise { .. }));
        prop_assert_eq!(found, expected);
    }

    #[test]
    fn a_counter_passes_until_one_write_uses_a_stale_read(
        acknowledged in vec(any::<bool>(), 2..20),
        stale in any::<Index>(),
    ) {
        let writes = acknowledged.len() as u64;
        let run = |stale: u64| {
            let value = |write| write - u64::from(write >= stale);
            let heard = (1..).zip(&acknowledged).filter(|(_, heard)| **heard);
            let events = heard.map(|(write, _)| stored(value(write)));
            verdict(&events.chain([total(value(writes), writes)]).collect::<Vec<_>>())
        };
        prop_assert_eq!(run(u64::MAX), []);
        prop_assert_ne!(run(2 + stale.index(acknowledged.len() - 1) as u64), []);
    }
}
