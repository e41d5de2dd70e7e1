//! A holder that is cut off is told at least T/5 before anyone else can be granted.
//!
//! Someone else can be granted once the leader may expire the holder's session. So exactly T/5 before that
//! moment, no hold of the session may be valid, whether or not the session then does expire. And whatever
//! else frees a lock, no rival may get in sooner than T/5 after a holder who is still at work has lost it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use world::ensemble::inspect;
use world::machine::{Moment, after, now, schedule};

use super::holds::Open;
use super::{Records, records, violation};
use crate::checker::events::{Event, Fault, Mode, nanos};
use crate::plan::{MOST_DRIFT, Plan};

#[derive(Default)]
pub(super) struct Warning {
    /// Until when each worker may lose a lock without warning.
    excused: BTreeMap<usize, Moment>,
    /// The sessions that are to be looked at when they next come within T/5 of expiry.
    watched: BTreeSet<i64>,
}

/// Notes that a worker's node or session is being taken from outside, of which no holder can be warned.
pub fn excuse(victim: usize, lasting: Duration) {
    let (from, until) = (now(), after(now(), lasting));
    records(|records| {
        records.warning.excused.insert(victim, after(until, records.plan.session_timeout));
        records.history.push(Event::Fault { kind: Fault::Expire, victim, from, until });
    });
}

impl Warning {
    fn is_excused(&self, hold: &Open) -> bool {
        self.excused.get(&hold.worker).is_some_and(|until| hold.until <= *until)
    }

    /// `lost` is no longer valid, and `next` has just been granted.
    pub(super) fn check_successor(&self, plan: &Plan, lost: &Open, next: &Open) {
        let warning = now() - lost.lost_at.unwrap_or(lost.until);
        // The holder's own process deletes its node after T/5 by a clock that may be fast.
        let promised = (plan.session_timeout / 5).div_f64(1.0 + MOST_DRIFT);
        if [lost.mode, next.mode].contains(&Mode::Exclusive)
            && warning < nanos(promised)
            && !self.is_excused(lost)
        {
            violation(format!(
                "{:?} was granted only {warning} ns after {:?} was lost",
                next.hold, lost.hold
            ));
        }
    }
}

/// Checks a session that has a new hold, and sees to it that it is checked again in time.
pub(super) fn watch_session(records: &mut Records, session: i64) {
    if let Some(due) = check(records, session)
        && records.warning.watched.insert(session)
    {
        check_again(session, due);
    }
}

fn check_again(session: i64, due: Moment) {
    schedule(due, move || {
        records(|records| match check(records, session) {
            Some(due) => check_again(session, due),
            None => _ = records.warning.watched.remove(&session),
        });
    });
}

/// Gives the time of the next check, unless no hold of the session may be valid any more.
fn check(records: &mut Records, session: i64) -> Option<Moment> {
    let fifth = records.plan.session_timeout / 5;
    // A new leader starts every timeout afresh.
    let Some(expiry) = inspect::earliest_expiry(session) else { return Some(after(now(), fifth)) };
    let last_chance = expiry.saturating_sub(nanos(fifth));
    if now() < last_chance {
        return Some(last_chance);
    }
    for open in records.holds.open.values_mut().filter(|open| open.session == session) {
        *records.counts.entry(("holds checked T/5 before their expiry", "")).or_default() += 1;
        if open.look() && !records.warning.is_excused(open) {
            violation(format!("{:?} is valid, and its session may expire at {expiry} ns", open.hold));
        }
    }
    None
}
