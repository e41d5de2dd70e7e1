//! Who holds the lock, and how their holds are nested.

use std::num::{NonZeroU64, NonZeroUsize};
use std::ops::Range;

use smallvec::SmallVec;

use super::{Ask, Branch, Caller, GrantId, HoldId, NodeId, Owner, Task};
use crate::local::on_demand::OnDemand;
use crate::local::small_map::{SmallMap, SmallSet};
use crate::queue::Mode;

#[derive(Default)]
pub(super) struct Holds {
    holds: SmallMap<HoldId, Hold>,
    grants: SmallMap<GrantId, Grant>,
    /// The exclusive grants, oldest first. All but the last have been lost, and not released yet.
    exclusive: SmallVec<[GrantId; 1]>,
    /// The reads and permits, by where they were taken.
    shared: OnDemand<SmallSet<(Place, HoldId)>>,
}

pub(super) struct Hold {
    pub(super) mode: Mode,
    pub(super) owner: Owner,
    pub(super) task: Task,
    pub(super) branch: Branch,
    pub(super) grant: GrantId,
    /// The exclusive grant whose `nesting` it is in. That is another than its own for a writer's read.
    within: Option<GrantId>,
    /// Re-entry in the same way from the same place only counts.
    pub(super) count: usize,
}

pub(super) struct Grant {
    pub(super) mode: Mode,
    pub(super) node: NodeId,
    pub(super) number: u64,
    /// From when it was taken up until its owner was first told that it is lost, by the counter of [`Ask::began`].
    term: Range<u64>,
    holds: usize,
    /// For an exclusive grant, its holds, each nested in the one before. Since re-entry from the same place
    /// only counts, their number is that of the changes of branch, body or side on the way to the innermost.
    pub(super) nesting: SmallVec<[HoldId; 2]>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Place {
    Body(u64),
    Acquire(Task, Branch),
    Guard(Task, Branch),
}

/// What the end of a hold leaves behind.
#[derive(Default)]
pub(super) struct Removed {
    /// The hold that is now the innermost of its grant.
    pub(super) innermost: Option<HoldId>,
    /// The grant, if this was its last hold. A writer's reads are still in its `nesting`.
    pub(super) grant: Option<Grant>,
}

impl Grant {
    pub(super) fn new(mode: Mode, node: NodeId, number: u64, began: u64) -> Self {
        Self { mode, node, number, term: began..u64::MAX, holds: 0, nesting: SmallVec::new() }
    }

    /// A call has nothing to do with a grant that began after it, nor with one whose loss had been reported.
    #[inline]
    pub(super) fn is_visible_to(&self, ask: &Ask) -> bool {
        self.term.contains(&ask.began)
    }

    pub(super) fn is_loss_told(&self) -> bool {
        self.term.end != u64::MAX
    }

    pub(super) fn numbered(self, number: u64) -> Self {
        Self { number, ..self }
    }
}

impl Hold {
    /// Whether a re-entry by `caller` would be no different from this hold, and so need only be counted.
    #[inline]
    pub(super) fn is_same_as(&self, ask: &Ask, caller: &Caller<'_>) -> bool {
        self.owner == ask.owner
            && self.task == caller.task
            && self.branch == caller.branch
            && self.mode == ask.mode
    }

    /// Whether `caller` runs within the code that took this hold: in its body, or in its branch of the task.
    #[inline]
    pub(super) fn surrounds(&self, caller: &Caller<'_>) -> bool {
        match self.owner {
            Owner::Body(body) => caller.is_in(body),
            Owner::Task | Owner::Guard => {
                self.task == caller.task && (self.branch == Branch::Root || self.branch == caller.branch)
            }
            Owner::OwnedGuard => false,
        }
    }

    fn place(&self) -> Option<Place> {
        match self.owner {
            _ if self.mode.is_exclusive() => None,
            Owner::Body(body) => Some(Place::Body(body)),
            Owner::Task => Some(Place::Acquire(self.task, self.branch)),
            Owner::Guard => Some(Place::Guard(self.task, self.branch)),
            Owner::OwnedGuard => None,
        }
    }
}

impl Holds {
    pub(super) fn is_empty(&self) -> bool {
        self.holds.is_empty()
    }

    pub(super) fn get(&self, id: HoldId) -> Option<&Hold> {
        self.holds.get(id)
    }

    #[inline]
    pub(super) fn hold(&self, id: HoldId) -> &Hold {
        &self.holds[id]
    }

    #[inline]
    pub(super) fn grant(&self, id: GrantId) -> &Grant {
        &self.grants[id]
    }

    /// The hold, if there is exactly one.
    #[inline]
    pub(super) fn only(&self) -> Option<(HoldId, &Hold)> {
        self.holds.only()
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Hold> {
        self.holds.iter().map(|(_, hold)| hold)
    }

    /// The exclusive grants, newest first.
    #[inline]
    pub(super) fn exclusive(&self) -> impl Iterator<Item = (GrantId, &Grant)> {
        self.exclusive.iter().rev().map(|&id| (id, self.grant(id)))
    }

    #[inline]
    pub(super) fn has_shared(&self) -> bool {
        !self.shared.is_empty()
    }

    /// The reads and permits that were taken at places from `first` to `last`, newest first at each.
    pub(super) fn shared_at(&self, first: Place, last: Place) -> impl Iterator<Item = HoldId> {
        let range = (first, HoldId(NonZeroU64::MIN))..=(last, HoldId(NonZeroU64::MAX));
        self.shared.keys_in(range).rev().map(|(_, id)| id)
    }

    /// The reads and permits that `task` took at this kind of place, in any branch.
    pub(super) fn shared_in_task(
        &self,
        place: fn(Task, Branch) -> Place,
        task: Task,
    ) -> impl Iterator<Item = HoldId> {
        let last = Branch::Child { stream: NonZeroUsize::MAX, child: usize::MAX };
        self.shared_at(place(task, Branch::Root), place(task, last))
    }

    /// The holds of the exclusive grant that `id` is nested in, or is the first of.
    #[inline]
    pub(super) fn nesting_of(&self, id: HoldId) -> &[HoldId] {
        let within = self.holds.get(id).and_then(|hold| self.grants.get(hold.within?));
        within.map_or(&[], |grant| &grant.nesting)
    }

    /// Adds a grant. Its first hold must follow.
    pub(super) fn add_grant(&mut self, id: GrantId, grant: Grant) {
        if grant.mode.is_exclusive() {
            self.exclusive.push(id);
        }
        self.grants.insert(id, grant);
    }

    pub(super) fn tell_of_loss(&mut self, id: GrantId, when: u64) {
        if let Some(grant) = self.grants.get_mut(id) {
            grant.term.end = grant.term.end.min(when);
        }
    }

    /// Adds a hold on `grant`, as the innermost of the exclusive grant `within`.
    #[inline]
    pub(super) fn add(
        &mut self,
        id: HoldId,
        grant: GrantId,
        within: Option<GrantId>,
        ask: &Ask,
        caller: &Caller<'_>,
    ) {
        let (Ask { mode, owner, .. }, Caller { task, branch, .. }) = (*ask, *caller);
        let hold = Hold { mode, owner, task, branch, grant, within, count: 1 };
        if let Some(place) = hold.place() {
            self.shared.add((place, id));
        }
        self.holds.insert(id, hold);
        self.grant_mut(grant).holds += 1;
        if let Some(within) = within {
            self.grant_mut(within).nesting.push(id);
        }
    }

    #[inline]
    pub(super) fn count_mut(&mut self, id: HoldId) -> &mut usize {
        &mut self.holds.get_mut(id).expect("a hold lasts until it is released").count
    }

    /// Removes a hold. Holds can end in any order.
    #[inline]
    pub(super) fn remove(&mut self, id: HoldId) -> Removed {
        let mut removed = Removed::default();
        let Some(hold) = self.holds.remove(id) else { return removed };
        if let Some(place) = hold.place() {
            self.shared.remove((place, id));
        }
        if let Some(within) = hold.within.and_then(|within| self.grants.get_mut(within)) {
            if within.nesting.last() == Some(&id) {
                within.nesting.pop();
            } else {
                within.nesting.retain(|other| *other != id);
            }
            removed.innermost = within.nesting.last().copied();
        }
        let grant = self.grant_mut(hold.grant);
        grant.holds -= 1;
        if grant.holds == 0 {
            self.exclusive.retain(|other| *other != hold.grant);
            removed.grant = self.grants.remove(hold.grant);
        }
        removed
    }

    fn grant_mut(&mut self, id: GrantId) -> &mut Grant {
        self.grants.get_mut(id).expect("a grant lasts as long as its holds")
    }
}
