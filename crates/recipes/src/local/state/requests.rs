//! The calls that are waiting: in which line, and until when.

use std::num::NonZeroU64;

use rustc_hash::{FxBuildHasher, FxHashMap};
use zookeeper_framework::unstable::background::Instant;

use super::local_queue::LocalQueue;
use super::{HoldId, NodeId, Refusal, RequestId, Reuse, Task};
use crate::local::on_demand::Collection;
use crate::local::small_map::{SmallMap, SmallSet};
use crate::queue::Mode;

#[derive(Default)]
pub(super) struct Requests {
    all: FxHashMap<RequestId, Request>,
    /// The lines.
    queue: LocalQueue,
    inside: SmallSet<(HoldId, RequestId)>,
    deadlines: SmallSet<(Instant, RequestId)>,
    deadline_of: SmallMap<RequestId, Instant>,
}

/// Where requests wait in the order that they asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Line {
    /// The local queue, for a turn on the node that this client's requests share.
    Queue,
    /// For a turn at nesting in this hold.
    Inside(HoldId),
}

pub(super) struct Request {
    pub(super) mode: Mode,
    pub(super) reuse: Reuse,
    pub(super) task: Task,
    /// The hold that it wants to nest in.
    pub(super) inside: Option<HoldId>,
    /// The node that is being made for it alone, or that it has been offered.
    pub(super) node: Option<NodeId>,
    pub(super) status: Status,
    /// How many offers this call has let lapse.
    pub(super) lapses: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Status {
    Waiting(Option<SelfWait>),
    /// Its turn has come, and is kept for it until it is polled. `number` is for its token.
    Offered {
        number: u64,
    },
    /// It waits no more, and asks afresh when it is polled.
    Dismissed,
    Refused(Refusal),
}

/// A wait for a hold of the request's own task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct SelfWait {
    pub(super) hold: HoldId,
    /// Whether the hold may be unable to end until the request does. Otherwise it just runs beside it.
    pub(super) may_deadlock: bool,
}

impl Request {
    pub(super) fn line(&self) -> Line {
        self.inside.map_or(Line::Queue, Line::Inside)
    }
}

impl Collection for Requests {
    const EMPTY: &'static Self = &Self {
        all: FxHashMap::with_hasher(FxBuildHasher),
        queue: LocalQueue::new(),
        inside: SmallSet::NEW,
        deadlines: SmallSet::NEW,
        deadline_of: SmallMap::NEW,
    };
}

impl Requests {
    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Adds a request. Unless it waits for a node of its own alone, it takes the place in its line that `id` gives it.
    pub(super) fn add(&mut self, id: RequestId, request: Request) {
        match request.inside {
            Some(hold) => self.inside.add((hold, id)),
            None if request.node.is_none() => self.queue.add(id),
            None => {}
        }
        self.all.insert(id, request);
    }

    pub(super) fn get(&self, id: RequestId) -> Option<&Request> {
        self.all.get(&id)
    }

    pub(super) fn get_mut(&mut self, id: RequestId) -> Option<&mut Request> {
        self.all.get_mut(&id)
    }

    pub(super) fn remove(&mut self, id: RequestId) -> Option<Request> {
        self.all.remove(&id)
    }

    #[inline]
    pub(super) fn first_in(&self, line: Line) -> Option<RequestId> {
        match line {
            Line::Queue => self.queue.first(),
            Line::Inside(_) if self.inside.is_empty() => None,
            Line::Inside(hold) => self.first_inside(hold),
        }
    }

    #[cold]
    fn first_inside(&self, hold: HoldId) -> Option<RequestId> {
        let range = (hold, RequestId(NonZeroU64::MIN))..=(hold, RequestId(NonZeroU64::MAX));
        self.inside.keys_in(range).next().map(|(_, id)| id)
    }

    #[inline]
    pub(super) fn head(&self, line: Line) -> Option<(RequestId, &Request)> {
        self.first_in(line).map(|id| (id, &self.all[&id]))
    }

    pub(super) fn leave_line(&mut self, line: Line, id: RequestId) {
        match line {
            Line::Queue => self.queue.remove(id),
            Line::Inside(hold) => _ = self.inside.remove((hold, id)),
        }
    }

    /// Those that would begin a new grant, oldest first.
    pub(super) fn outermost(&self) -> Vec<RequestId> {
        let mut ids: Vec<_> =
            self.all.iter().filter(|(_, request)| request.inside.is_none()).map(|(&id, _)| id).collect();
        ids.sort_unstable();
        ids
    }

    pub(super) fn set_deadline(&mut self, id: RequestId, deadline: Instant) {
        self.clear_deadline(id);
        self.deadline_of.insert(id, deadline);
        self.deadlines.add((deadline, id));
    }

    pub(super) fn clear_deadline(&mut self, id: RequestId) {
        if let Some(deadline) = self.deadline_of.remove(id) {
            self.deadlines.remove((deadline, id));
        }
    }

    pub(super) fn has_deadlines(&self) -> bool {
        !self.deadlines.is_empty()
    }

    /// A request whose deadline has passed.
    pub(super) fn next_overdue(&mut self, now: Instant) -> Option<RequestId> {
        let (_, id) = self.deadlines.first_key().filter(|(deadline, _)| *deadline <= now)?;
        self.clear_deadline(id);
        Some(id)
    }
}
