//! Valid holds exclude each other, and their tokens rise.
//!
//! Loss is final, so a hold was valid all the way from a moment after its grant to any moment before a
//! check that it passed. Stopping or killing its process can only shorten that span. An overlap of two
//! spans is therefore always a real one, and needs no allowance for timing.

use std::collections::HashMap;
use std::ops::Range;

use super::events::{Event, Fault, Mode, Moment, Sighting, nanos};
use super::{Setup, Violation, grants};

pub(super) fn check(setup: &Setup, history: &[Event]) -> Vec<Violation> {
    let unwarned = Unwarned::new(setup, history);
    let grants = grants(history);
    let locks = grants.chunk_by(|a, b| a.path == b.path);
    locks.flat_map(|holds| [overlaps(holds, &unwarned), tokens(holds, &unwarned)]).flatten().collect()
}

/// When each process may have trusted a session that had been ended from outside: from the start of that
/// fault until a session timeout after it, by when the lease must have run out. Nothing else is excused.
struct Unwarned(Vec<(usize, Range<Moment>)>);

impl Unwarned {
    fn new(setup: &Setup, history: &[Event]) -> Self {
        let windows = history.iter().filter_map(|event| match *event {
            Event::Fault { kind: Fault::Expire, victim, from, until } => {
                Some((victim, from..until + nanos(setup.session_timeout)))
            }
            _ => None,
        });
        Self(windows.collect())
    }

    fn of(&self, hold: &Sighting) -> impl Iterator<Item = &Range<Moment>> {
        self.0.iter().filter(|(victim, _)| *victim == hold.process).map(|(_, window)| window)
    }

    /// The parts of a hold that are outside its process's windows.
    fn trim(&self, hold: &Sighting) -> Vec<Sighting> {
        self.of(hold).fold(vec![hold.clone()], |parts, window| {
            let split = |part: Sighting| {
                let before = Sighting { until: part.until.min(window.start), ..part.clone() };
                [before, Sighting { from: part.from.max(window.end), ..part }]
            };
            parts.into_iter().flat_map(split).filter(|part| part.from <= part.until).collect()
        })
    }
}

fn overlaps(holds: &[&Sighting], unwarned: &Unwarned) -> Vec<Violation> {
    let mut spans: Vec<_> = holds.iter().flat_map(|hold| unwarned.trim(hold)).collect();
    spans.sort_by_key(|span| (span.from, span.until));
    let (mut inside, mut violations) = (Vec::<Sighting>::new(), Vec::new());
    for span in spans {
        inside.retain(|earlier| earlier.until > span.from);
        inside.push(span);
        if !may_share(&inside) {
            violations.push(Violation::Overlap(inside.clone()));
        }
    }
    violations
}

fn may_share(holds: &[Sighting]) -> bool {
    let mut taken = 0;
    holds.iter().all(|hold| match hold.mode {
        Mode::Exclusive => holds.len() == 1,
        Mode::Read => true,
        Mode::Permits { count, limit } => {
            taken += count;
            taken <= limit
        }
    })
}

/// An exclusive hold's token is above all earlier ones, and a shared hold's above the exclusive ones.
fn tokens(holds: &[&Sighting], unwarned: &Unwarned) -> Vec<Violation> {
    let (mut highest, mut highest_exclusive) = (None::<&Sighting>, None::<&Sighting>);
    let mut exclusive_by_token = HashMap::new();
    let mut violations = Vec::new();
    for &hold in holds {
        let is_exclusive = hold.mode == Mode::Exclusive;
        let rival = if unwarned.of(hold).any(|window| window.contains(&hold.from)) {
            // It may have taken up its grant after its successor did. Its token is then the lower, which
            // is what lets a store tell them apart, so it only has to differ.
            exclusive_by_token.get(&hold.token).copied()
        } else if is_exclusive {
            highest
        } else {
            highest_exclusive
        };
        if let Some(earlier) = rival.filter(|earlier| earlier.token >= hold.token) {
            violations.push(Violation::TokenDidNotRise { earlier: earlier.clone(), later: hold.clone() });
        }
        let higher = |other: Option<_>| other.into_iter().chain([hold]).max_by_key(|h| &h.token);
        highest = higher(highest);
        if is_exclusive {
            highest_exclusive = higher(highest_exclusive);
            exclusive_by_token.insert(&hold.token, hold);
        }
    }
    violations
}
