//! Once faults stop, everything is granted, and in the end everything is cleaned up.

use std::collections::BTreeMap;
use std::time::Duration;

use world::ensemble::inspect;
use world::machine::{Moment, Process, after, now, sleep, tick};

use super::{record, records, violation};
use crate::checker::events::Event;
use crate::plan::Plan;
use crate::traffic::{self, Fleet};

#[derive(Default)]
pub(super) struct Calm {
    phase: Phase,
    /// When the last fault ended.
    healed: Moment,
    /// When each task began the last turn that it has finished.
    turns: BTreeMap<(Process, usize), Moment>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    #[default]
    Steady,
    Faulty,
    Recovering,
}

pub fn trouble_begins() {
    records(|records| records.calm.phase = Phase::Faulty);
}

pub fn is_faulty() -> bool {
    records(|records| records.calm.phase == Phase::Faulty)
}

/// Whether the run is waiting for progress, which long holds would only delay.
pub fn is_recovering() -> bool {
    records(|records| records.calm.phase == Phase::Recovering)
}

/// Whether no fault, and no expiry or election that one has led to, can have struck since `moment`.
pub fn is_calm_since(moment: Moment) -> bool {
    records(|records| {
        let (Plan { ensemble, session_timeout, .. }, Calm { phase, healed, .. }) =
            (&*records.plan, &records.calm);
        let aftermath = 2 * *session_timeout + ensemble.tick * (ensemble.sync_limit + 2);
        *phase != Phase::Faulty && (*healed == 0 || after(*healed, aftermath) < moment)
    })
}

pub fn turn_ended(task: usize, began: Moment) {
    records(|records| records.calm.turns.insert((Process::current(), task), began));
}

/// Waits until every task has taken a whole turn, and every worker has been granted every recipe. That must
/// happen before the next fault, which could free a lock that was stuck.
pub async fn recovery(fleet: &Fleet) -> bool {
    let healed = tick();
    record(Event::Healed(healed));
    records(|records| {
        (records.calm.phase, records.calm.healed) = (Phase::Recovering, healed);
        records.served.clear();
    });
    let recipes = fleet.plan.workloads.iter().filter(|workload| workload.recipe.is_some()).count();
    let stuck = || {
        let is_stuck = |task: &_| records(|records| records.calm.turns.get(task) < Some(&healed));
        fleet
            .tasks()
            .filter(|(task, _)| is_stuck(task))
            .map(|((process, _), name)| (process.id(), name))
            .collect()
    };
    let is_served = || records(|records| records.served.len()) == fleet.plan.processes * recipes;
    let has_recovered = patiently(&fleet.plan, || is_served() && Vec::is_empty(&stuck())).await;
    if has_recovered {
        records(|records| records.calm.phase = Phase::Steady);
    } else {
        violation(format!("no recovery since {healed} ns; stuck by process: {:?}", stuck()));
    }
    has_recovered
}

/// Stops the traffic, and records what is left: first with the sessions open, since closing one would sweep
/// up what it had leaked.
pub async fn wind_down(fleet: &Fleet) {
    let plan = &fleet.plan;
    record(Event::Finished(tick()));
    records(|records| records.calm.phase = Phase::Recovering);
    let workers = fleet.workers();
    workers.iter().for_each(|worker| worker.stop.raise());
    let library_tasks = |own: usize| {
        let leaks = workers.iter().filter(|worker| worker.process.library_tasks() > own);
        leaks
            .map(|worker| format!("{} of process {}", worker.process.library_tasks(), worker.process.id()))
            .collect()
    };
    let nodes = |is_left: fn(&str, i64) -> bool| {
        let left = inspect::nodes().into_iter().filter(|(path, stat)| is_left(path, stat.ephemeral_owner));
        left.map(|(path, _)| path).collect()
    };
    expect_none(plan, "unfinished tasks", || fleet.unfinished()).await;
    expect_none(plan, "ephemeral nodes", || nodes(|_, owner| owner != 0)).await;
    expect_none(plan, "lock directories", || nodes(|path, _| traffic::is_lock_directory(path))).await;
    expect_none(plan, "watches", inspect::watches).await;
    let sessions = traffic::sessions_per_client(plan);
    expect_none(plan, "background tasks of idle clients", || library_tasks(sessions)).await;
    traffic::record_totals();

    workers.iter().for_each(|worker| worker.close());
    expect_none(plan, "background tasks of closed clients", || library_tasks(0)).await;
    expect_none(plan, "sessions", || vec![String::new(); inspect::sessions()]).await;
}

async fn expect_none(plan: &Plan, what: &str, left: impl Fn() -> Vec<String>) {
    if !patiently(plan, || left().is_empty()).await {
        record(Event::Left { what: format!("{what}: {:?}", left()), count: left().len() });
    }
}

/// Whether `condition` comes true in far more time than it can need.
async fn patiently(plan: &Plan, condition: impl Fn() -> bool) -> bool {
    let deadline = after(now(), 60 * plan.session_timeout + Duration::from_secs(30));
    while !condition() && now() < deadline {
        sleep(plan.session_timeout / 8).await;
    }
    condition()
}
