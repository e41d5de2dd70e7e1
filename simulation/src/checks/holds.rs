//! Records holds. Two can begin to overlap only at a grant, so each grant has every rival looked at, even
//! in a process that is paused. No overlap goes unseen, however short.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tokio::sync::oneshot;
use world::ensemble::inspect;
use world::machine::{Moment, Process, Task, Thread, now, tick};
use zookeeper_recipes::{FencingToken, Hold};

use super::{Records, count, count_one, record, records, warning};
use crate::checker::events::{Event, Mode, Recipe, Sighting};
use crate::traffic::Workload;

/// The holds whose holders are still at work. Each is known by the moment that it began.
#[derive(Default)]
pub(super) struct Holds {
    pub(super) open: BTreeMap<Moment, Open>,
    by_path: FxHashMap<String, Vec<Moment>>,
    /// A fault that waits to strike the next holder.
    ambush: Option<oneshot::Sender<usize>>,
}

pub(super) struct Open {
    pub(super) worker: usize,
    pub(super) hold: Hold,
    pub(super) mode: Mode,
    /// The session that made its node.
    pub(super) session: i64,
    /// The last moment at which it is known to have been valid.
    pub(super) until: Moment,
    /// When it was lost, if it was being observed.
    pub(super) lost_at: Option<Moment>,
    process: Process,
    recipe: Recipe,
}

/// Records a hold for as long as it lives.
pub struct Witness {
    /// Whether a fault is about to strike this holder.
    pub is_ambushed: bool,
    from: Moment,
    observer: Option<Task<()>>,
}

impl Witness {
    pub fn new(worker: usize, workload: &Workload, hold: &Hold, mode: Mode) -> Self {
        let mut witness = Self { is_ambushed: false, from: tick(), observer: None };
        if !hold.is_held() {
            return witness;
        }
        tracing::debug!(worker, ?hold, ?mode, "granted");
        count_one("grants", workload.name);
        let open = Open {
            worker,
            hold: hold.clone(),
            mode,
            session: inspect::author(zxid(hold.token())).expect("a token names a committed transaction"),
            until: witness.from,
            lost_at: None,
            process: Process::current(),
            recipe: workload.recipe.unwrap_or(Recipe::Keyed),
        };
        records(|records| {
            records.admit(witness.from, open);
            records.served.extend(workload.recipe.map(|recipe| (worker, recipe)));
            witness.is_ambushed = records.holds.ambush.take().is_some_and(|fault| fault.send(worker).is_ok());
        });
        witness
    }

    /// Has the very instant of a loss recorded.
    pub fn observe(&mut self, hold: &Hold) {
        let (from, hold) = (self.from, hold.clone());
        self.observer = Some(Process::current().spawn(Thread::Observer, async move {
            if hold.is_held() {
                hold.lost().await;
                records(|records| records.holds.open.get_mut(&from).map(|open| open.lost_at = Some(now())));
            }
        }));
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        close(self.from);
    }
}

/// Gives the number of the next worker that is granted anything.
pub fn next_holder() -> oneshot::Receiver<usize> {
    let (sender, receiver) = oneshot::channel();
    records(|records| records.holds.ambush = Some(sender));
    receiver
}

/// Ends the holds of a process that has died.
pub fn forget_holds_of(process: Process) {
    let own = |records: &mut Records| -> Vec<_> {
        records.holds.open.iter().filter(|(_, open)| open.process == process).map(|(from, _)| *from).collect()
    };
    records(own).into_iter().for_each(close);
}

/// Whether anyone holds the lock at `path` through the node that the transaction `created` made.
pub fn is_still_held(path: &str, created: i64) -> bool {
    let is_on_node =
        |open: &&mut Open| open.hold.tokens().any(|(at, token)| (at, zxid(token)) == (path, created));
    records(|records| records.holds.open.values_mut().filter(is_on_node).any(Open::look))
}

fn close(from: Moment) {
    let Some(mut open) = records(|records| records.holds.open.remove(&from)) else { return };
    let Open { worker: process, recipe, mode, .. } = open;
    if !open.look() {
        count("holds lost", 1);
    }
    tracing::debug!(worker = process, hold = ?open.hold, "done");
    for (path, token) in open.hold.tokens() {
        let (path, token) = (path.into(), token.to_string());
        record(Event::Held(Sighting { process, recipe, path, mode, token, from, until: open.until }));
    }
}

impl Records {
    fn admit(&mut self, from: Moment, mut new: Open) {
        let Holds { open, by_path, .. } = &mut self.holds;
        for (path, _) in new.hold.tokens() {
            let rivals = by_path.entry(path.into()).or_default();
            rivals.retain(|rival| {
                let Some(rival) = open.get_mut(rival) else { return false };
                if !rival.look() {
                    self.warning.check_successor(&self.plan, rival, &new);
                }
                true
            });
            rivals.push(from);
        }
        new.look();
        let session = new.session;
        open.insert(from, new);
        warning::watch_session(self, session);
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
}

/// The transaction that created the token's node.
fn zxid(token: FencingToken) -> i64 {
    (u128::from(token) >> 64) as i64
}
