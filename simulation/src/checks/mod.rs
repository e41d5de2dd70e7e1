//! Judges a run. The chaos test's checker judges its history afterwards. What needs to see the servers, or
//! an exact instant, is checked here as it happens.

mod calm;
mod holds;
mod warning;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use world::machine::now;

pub use self::calm::{
    is_calm_since, is_faulty, is_recovering, recovery, trouble_begins, turn_ended, wind_down,
};
pub use self::holds::{Witness, forget_holds_of, is_still_held, next_holder};
pub use self::warning::excuse;
use crate::checker::events::{Event, Recipe};
use crate::checker::{self, Setup};
use crate::plan::Plan;

/// How often something happened, by group and kind.
pub type Counts = BTreeMap<(&'static str, &'static str), usize>;

/// All that is known of the run on this thread.
struct Records {
    plan: Arc<Plan>,
    history: Vec<Event>,
    counts: Counts,
    calm: calm::Calm,
    holds: holds::Holds,
    /// The workers and recipes that have had a grant since the last fault.
    served: BTreeSet<(usize, Recipe)>,
    warning: warning::Warning,
}

thread_local! {
    static RECORDS: RefCell<Option<Records>> = const { RefCell::new(None) };
    /// Apart from the records, which a panic may find borrowed.
    static VIOLATIONS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

pub fn begin(plan: Arc<Plan>) {
    let (history, counts, calm, holds, served, warning) = Default::default();
    RECORDS.set(Some(Records { plan, history, counts, calm, holds, served, warning }));
}

fn records<T>(f: impl FnOnce(&mut Records) -> T) -> T {
    RECORDS.with_borrow_mut(|records| f(records.as_mut().expect("a run has begun")))
}

/// Adds to the history that the shared checker judges.
pub fn record(event: Event) {
    records(|records| records.history.push(event));
}

pub fn count(group: &'static str, number: usize) {
    records(|records| *records.counts.entry((group, "")).or_default() += number);
}

pub fn count_one(group: &'static str, kind: &'static str) {
    records(|records| *records.counts.entry((group, kind)).or_default() += 1);
}

/// Reports a broken promise.
pub fn violation(what: impl std::fmt::Display) {
    tracing::error!("VIOLATION: {what}");
    note_panic(what.to_string());
}

pub fn note_panic(message: String) {
    VIOLATIONS.with_borrow_mut(|violations| violations.push(format!("at {} ns: {message}", now())));
}

/// Ends the run: adds its holds to `digest`, and gives its violations and counts.
pub fn verdict(digest: &mut impl Hasher) -> (Vec<String>, Counts) {
    let Records { plan, history, counts, .. } = RECORDS.take().expect("a run has begun");
    for hold in checker::sightings(&history) {
        (hold.process, &hold.path, &hold.token, hold.from, hold.until).hash(digest);
    }
    let recipes = plan.workloads.iter().filter_map(|workload| workload.recipe).collect();
    let setup = Setup { processes: plan.processes, recipes, session_timeout: plan.session_timeout };
    // A run is short, and need not have an update or a fault that found something to strike.
    let judged = checker::check(&setup, &history).into_iter();
    let judged = judged.filter(|violation| !matches!(violation, checker::Violation::Missing(_)));
    let mut violations = VIOLATIONS.take();
    violations.extend(judged.map(|violation| format!("{violation:?}")));
    (violations, counts)
}
