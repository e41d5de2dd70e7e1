//! After each fault, every process is granted every recipe again.
//!
//! That must happen before the next fault begins, since a fault could free a lock that was stuck.

use std::collections::BTreeSet;
use std::ops::Range;

use super::events::{Event, Moment, Recipe};
use super::{Setup, Violation, sightings};

pub(super) fn check(setup: &Setup, history: &[Event]) -> Vec<Violation> {
    let (mut starts, mut ends) = (Vec::new(), BTreeSet::new());
    for event in history {
        match *event {
            Event::Healed(at) => starts.push(at),
            Event::Fault { from: at, .. } | Event::Finished(at) => drop(ends.insert(at)),
            _ => {}
        }
    }
    let judge = |healed| {
        let end = ends.range(healed..).next().copied().unwrap_or(Moment::MAX);
        let unserved = unserved(setup, history, healed..end);
        (!unserved.is_empty()).then_some(Violation::NoProgress { healed, unserved })
    };
    starts.into_iter().filter_map(judge).collect()
}

/// Each process and recipe that had no new grant `during` a time.
pub(crate) fn unserved(setup: &Setup, history: &[Event], during: Range<Moment>) -> Vec<(usize, Recipe)> {
    let served: BTreeSet<_> = sightings(history)
        .filter(|hold| during.contains(&hold.from))
        .map(|hold| (hold.process, hold.recipe))
        .collect();
    (0..setup.processes)
        .flat_map(|process| setup.recipes.iter().map(move |&recipe| (process, recipe)))
        .filter(|pair| !served.contains(pair))
        .collect()
}
