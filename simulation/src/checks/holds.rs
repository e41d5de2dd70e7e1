//! Records holds. Two can begin to overlap only at a grant, so each grant has every rival looked at, even
//! in a process that is paused. No overlap goes unseen, however short.

use world::machine::{Moment, Process, Task, Thread, now, tick};
use zookeeper_recipes::Hold;

use super::{Records, count_one, records, warning};
use crate::checker::events::{Event, Mode, Recipe, Sighting};

/// A hold whose holder is still at work.
pub(super) struct Open {
    pub(super) worker: usize,
    pub(super) hold: Hold,
    pub(super) mode: Mode,
    /// The last moment at which it is known to have been valid.
    pub(super) until: Moment,
    /// When it was lost, if it was being observed.
    pub(super) lost_at: Option<Moment>,
    process: Process,
    recipe: Recipe,
}

/// Records a hold for as long as it lives.
pub struct Witness {
    from: Moment,
    observer: Option<Task<()>>,
}

impl Witness {
    pub fn new(worker: usize, recipe: Recipe, hold: &Hold, mode: Mode) -> Self {
        let from = tick();
        let open = Open {
            worker,
            hold: hold.clone(),
            mode,
            until: from,
            lost_at: None,
            process: Process::current(),
            recipe,
        };
        if hold.is_held() {
            tracing::debug!(worker, ?hold, ?mode, "granted");
            count_one("grants", name(recipe));
            records(|records| records.admit(from, open));
        }
        Self { from, observer: None }
    }

    /// Has the very instant of a loss recorded.
    pub fn observe(&mut self, hold: &Hold) {
        let (from, hold) = (self.from, hold.clone());
        self.observer = Some(Process::current().spawn(Thread::Observer, async move {
            if hold.is_held() {
                hold.lost().await;
                records(|records| records.open.get_mut(&from).map(|open| open.lost_at = Some(now())));
            }
        }));
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        close(self.from);
    }
}

/// Ends the holds of a process that has died.
pub fn forget_holds_of(process: Process) {
    let own = |records: &mut Records| -> Vec<_> {
        records.open.iter().filter(|(_, open)| open.process == process).map(|(from, _)| *from).collect()
    };
    records(own).into_iter().for_each(close);
}

/// Whether anyone holds the lock at `path` through the node that the transaction `zxid` created.
pub fn is_still_held(path: &str, zxid: i64) -> bool {
    let is_on_node = |open: &&mut Open| open.zxids().any(|node| node == (path, zxid));
    records(|records| records.open.values_mut().filter(is_on_node).any(Open::look))
}

fn close(from: Moment) {
    let Some(mut open) = records(|records| records.open.remove(&from)) else { return };
    let Open { worker: process, recipe, mode, .. } = open;
    if !open.look() {
        super::count("holds lost", 1);
    }
    tracing::debug!(worker = process, hold = ?open.hold, "done");
    for (path, token) in open.hold.tokens() {
        let (path, token) = (path.into(), token.to_string());
        super::record(Event::Held(Sighting { process, recipe, path, mode, token, from, until: open.until }));
    }
}

impl Records {
    fn admit(&mut self, from: Moment, mut new: Open) {
        let shares_path = |other: &&mut Open| other.zxids().any(|(a, _)| new.zxids().any(|(b, _)| a == b));
        for rival in self.open.values_mut().filter(shares_path) {
            if !rival.look() {
                self.warning.check_successor(&self.plan, rival, &new);
            }
        }
        new.look();
        self.served.insert((new.worker, new.recipe));
        self.open.insert(from, new);
        warning::watch_session(self, from);
    }
}

impl Open {
    /// Whether the hold is valid, by its own process's clock.
    pub(super) fn look(&mut self) -> bool {
        let moment = tick();
        let is_held = self.process.enter(|| self.hold.is_held());
        if is_held {
            self.until = moment;
        }
        is_held
    }

    /// Each lock's path, and the transaction that created its node.
    pub(super) fn zxids(&self) -> impl Iterator<Item = (&str, i64)> {
        self.hold.tokens().map(|(path, token)| (path, (u128::from(token) >> 64) as i64))
    }
}

fn name(recipe: Recipe) -> &'static str {
    let workload = crate::traffic::WORKLOADS.iter().find(|workload| workload.recipe == Some(recipe));
    workload.map_or("", |workload| workload.name)
}
