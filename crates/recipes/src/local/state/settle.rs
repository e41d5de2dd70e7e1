//! What follows from events and from the time: offers, their lapse, and the nodes to make and delete.

use std::time::Duration;

use zookeeper_framework::unstable::background::Instant;

use super::requests::{Line, SelfWait, Status};
use super::{Action, Change, HoldId, LockState, NodeId, Refusal, RequestId};

/// How long one hold may keep its own task waiting.
pub(super) const SELF_WAIT: Duration = Duration::from_secs(10);

/// How long a turn is kept for a future that is not being polled. One that comes back after missing its turn
/// is slow and not abandoned, as on a runtime that is often blocked. It gets longer, or it would never get in.
pub(crate) fn offer_lifetime(lapses: u8) -> Duration {
    Duration::from_secs(1 << lapses.min(3))
}

impl LockState {
    /// Whether `settle` has anything to do. A nested acquire or release leaves it nothing, and reads no clock.
    #[inline]
    pub(crate) fn is_unsettled(&self) -> bool {
        !self.changes.is_empty() || !self.actions.is_empty()
    }

    /// Acts on the events since the last call, and returns what the driver must do.
    pub(crate) fn settle(&mut self, now: Instant) -> impl Iterator<Item = Action> {
        while let Some(change) = self.changes.pop() {
            match change {
                Change::Line(Line::Queue) => {}
                Change::Line(Line::Inside(hold)) => self.serve_inside(hold, now),
                Change::Node(node) => self.serve_queue(node, now),
                Change::SelfWait(id) => {
                    if self
                        .requests
                        .get(id)
                        .is_some_and(|request| matches!(request.status, Status::Waiting(_)))
                    {
                        self.requests.set_deadline(id, now + SELF_WAIT);
                    }
                }
            }
        }
        if let Some(node) = self.nodes.latest() {
            self.serve_queue(node, now);
        }
        self.choose_next_node();
        while let Some(node) = self.nodes.next_to_create() {
            let request = self.request_served_by(node).expect("a node that nobody wants has been let go");
            // The head of the queue may have changed meanwhile. The driver makes the node as this request wants it.
            if let Some(request) = self.requests.get(request) {
                self.nodes.set_reuse(node, request.reuse);
            }
            self.actions.push(Action::CreateNode { node, request, beside: None });
        }
        if self.requests.has_deadlines() && !std::mem::replace(&mut self.is_timer_running, true) {
            self.actions.push(Action::StartTimer);
        }
        self.actions.drain(..)
    }

    /// The timer has fired. Passes on the offers that were not taken up, and ends the deadlocks.
    pub(crate) fn tick(&mut self, now: Instant) {
        self.is_timer_running = false;
        self.changes.push(Change::Line(Line::Queue));
        while let Some(id) = self.requests.next_overdue(now)
            && let Some(request) = self.requests.get_mut(id)
        {
            let status = request.status;
            match status {
                Status::Offered { .. } => {
                    request.lapses = request.lapses.saturating_add(1);
                    self.end_wait(id, Status::Dismissed);
                }
                Status::Waiting(Some(SelfWait { hold, may_deadlock })) if self.is_valid(hold) => {
                    match may_deadlock {
                        true => self.end_wait(id, Status::Refused(Refusal::Deadlock)),
                        false => self.actions.push(Action::WarnOfSelfWait(id)),
                    }
                }
                _ => {}
            }
        }
    }

    /// Lets a node go if it has been idle for its time. Otherwise gives when to ask again, if it is still idle.
    pub(crate) fn check_idle_time(&mut self, node: NodeId, now: Instant) -> Option<Duration> {
        let left = self.nodes.idle_time_left(node, now)?;
        if left.is_zero() {
            self.let_go(node);
        }
        Some(left).filter(|left| !left.is_zero())
    }

    fn is_valid(&self, hold: HoldId) -> bool {
        self.holds.get(hold).is_some_and(|hold| self.nodes.is_valid(self.holds.grant(hold.grant).node))
    }

    /// Offers `node` to as many at the front of the local queue as it has room for. If that leaves it
    /// unused, it is kept for the next request or let go.
    fn serve_queue(&mut self, node: NodeId, now: Instant) {
        // The first test only saves looking up the head.
        while self.nodes.is_free(node)
            && let Some((id, head)) = self.requests.head(Line::Queue)
            && self.nodes.has_room(node, head.mode, head.reuse.slice, now)
        {
            self.offer(id, Some(node), now);
        }
        if !self.is_idle(node) {
            return;
        }
        let is_kept = self.nodes.latest() == Some(node)
            && self.nodes.mode(node).is_some_and(|mode| self.nodes.is_kept_for(node, mode))
            && self.requests.first_in(Line::Queue).is_none()
            && !self.is_closed;
        if !is_kept {
            self.let_go(node);
        } else if self.nodes.keep_idle(node, now) {
            self.actions.push(Action::StartIdleTimer(node));
        }
    }

    /// Gives the first who waits to nest in `hold` its turn, once nobody is further in.
    fn serve_inside(&mut self, hold: HoldId, now: Instant) {
        if let Some((id, head)) = self.requests.head(Line::Inside(hold))
            && matches!((head.status, head.node), (Status::Waiting(_), None))
            && self.holds.nesting_of(hold).last() == Some(&hold)
        {
            self.offer(id, None, now);
        }
    }

    /// A nested request stays at the head of its line, which keeps its turn for it.
    pub(super) fn offer(&mut self, id: RequestId, node: Option<NodeId>, now: Instant) {
        let Some(request) = self.requests.get_mut(id) else { return };
        let number = node.map_or(0, |node| self.nodes.add_user(node));
        (request.node, request.status) = (node, Status::Offered { number });
        let deadline = now + offer_lifetime(request.lapses);
        self.requests.leave_line(Line::Queue, id);
        self.requests.set_deadline(id, deadline);
        self.actions.push(Action::Wake(id));
    }

    /// Keeps one node on its way for the head of the local queue, unless the node that holds may yet pass to it.
    fn choose_next_node(&mut self) {
        let wanted = self.requests.head(Line::Queue).map(|(_, head)| (head.mode, head.reuse));
        if let Some(unwanted) =
            self.next_node.take_if(|node| self.nodes.mode(*node) != wanted.map(|(mode, _)| mode))
        {
            self.let_go(unwanted);
        }
        let Some((mode, reuse)) = wanted.filter(|_| self.next_node.is_none()) else { return };
        let may_pass = |node| self.nodes.mode(node) == Some(mode) && self.nodes.is_shared(node);
        if !(mode.excludes(mode) && self.nodes.latest().is_some_and(may_pass)) {
            let node = NodeId(self.ids.next());
            self.nodes.add(node, mode, reuse, None);
            // One node in the server's queue is enough.
            self.nodes.defer(node);
            self.next_node = Some(node);
        }
    }
}
