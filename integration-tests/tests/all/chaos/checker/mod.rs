//! Judges a history. Nothing here reads a clock, a file or a socket.
//!
//! The simulation compiles this directory too, so it names nothing outside itself.

mod counters;
pub(crate) mod events;
mod holds;
mod progress;
#[cfg(test)]
mod properties;
#[cfg(test)]
mod tests;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::events::{Counter, Event, Moment, Recipe, Sighting};
pub(super) use self::progress::unserved;

/// Who takes part, and on what terms.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Setup {
    pub(super) processes: usize,
    /// Every process uses each of these.
    pub(super) recipes: Vec<Recipe>,
    pub(super) session_timeout: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Violation {
    /// These were all valid at one moment, and their lock does not allow that.
    Overlap(Vec<Sighting>),
    TokenDidNotRise {
        earlier: Sighting,
        later: Sighting,
    },
    /// The update that raised a counter to `value` was acknowledged, and is not part of its total.
    LostUpdate {
        counter: Counter,
        value: u64,
    },
    /// A write was based on a stale read, whether or not it was acknowledged.
    WrongTotal {
        counter: Counter,
        value: u64,
        writes: u64,
    },
    /// These processes were not granted these recipes in the calm that began at `healed`.
    NoProgress {
        healed: Moment,
        unserved: Vec<(usize, Recipe)>,
    },
    Left {
        what: String,
        count: usize,
    },
    Surprise(String),
    /// The history lacks something without which it proves nothing.
    Missing(&'static str),
}

pub(super) fn check(setup: &Setup, history: &[Event]) -> Vec<Violation> {
    let reported = history.iter().filter_map(|event| match event {
        Event::Left { what, count: count @ 1.. } => {
            Some(Violation::Left { what: what.clone(), count: *count })
        }
        Event::Surprise(what) => Some(Violation::Surprise(what.clone())),
        _ => None,
    });
    let judged = [holds::check(setup, history), counters::check(history), progress::check(setup, history)];
    judged.into_iter().flatten().chain(reported).chain(missing(history)).collect()
}

fn missing(history: &[Event]) -> impl Iterator<Item = Violation> {
    let has = |wanted: fn(&Event) -> bool| history.iter().any(wanted);
    let needs = [
        ("a fault", has(|event| matches!(event, Event::Fault { .. }))),
        ("a calm", has(|event| matches!(event, Event::Healed(_)))),
        ("an update", has(|event| matches!(event, Event::Stored { .. }))),
        ("a count of what is left", has(|event| matches!(event, Event::Left { .. }))),
    ];
    needs.into_iter().filter(|(_, is_there)| !is_there).map(|(what, _)| Violation::Missing(what))
}

pub(super) fn sightings(history: &[Event]) -> impl Iterator<Item = &Sighting> {
    history.iter().filter_map(|event| match event {
        Event::Held(sighting) => Some(sighting),
        _ => None,
    })
}

/// The last sighting of each hold, in order of path and then of time.
pub(super) fn grants(history: &[Event]) -> Vec<&Sighting> {
    let mut holds: Vec<_> = sightings(history).collect();
    holds.sort_by_key(|hold| (&hold.path, hold.from, hold.process, &hold.token, !hold.until));
    holds.dedup_by_key(|hold| (&hold.path, hold.from, hold.process, &hold.token));
    holds
}
