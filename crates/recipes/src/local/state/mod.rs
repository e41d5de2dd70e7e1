//! The decisions of one lock on one client: who waits, who holds, who re-enters, and which node is wanted.
//!
//! [`LockState`] has no client, channel or clock. Its driver reports events with plain ids, calls
//! [`settle`](LockState::settle) with the time, and then carries out the [`Action`]s. There are four things:
//!
//! - A *request* is a call that waits. When its turn comes it gets an offer, and takes that up when polled.
//! - A *node* is this client's place in the server's queue. It serves one request, or those in the local
//!   queue, and with `keep_for` it waits a while for more.
//! - A *grant* is one turn on a node, with one token.
//! - A *hold* is one `with_lock`, `acquire` or guard. Nested holds share a grant, which ends with the last.
//!
//! On average, no event costs more than O(log n) for each request that it ends or wakes. The exception is the loss of
//! a node that many readers have been offered, which puts each back into the local queue.

mod admit;
mod ask;
mod holds;
mod local_queue;
mod nodes;
mod queries;
mod reentry;
mod requests;
mod settle;
#[cfg(test)]
mod tests;

use zookeeper_framework::unstable::background::Instant;

use self::ask::Ids;
pub(crate) use self::ask::{
    Ask, Branch, Caller, GrantId, HoldId, NodeId, Owner, RequestId, Reuse, Span, Task,
};
use self::holds::Holds;
use self::nodes::Nodes;
use self::requests::{Line, Requests, Status};
pub(crate) use self::settle::offer_lifetime;
use super::on_demand::OnDemand;

#[derive(Default)]
pub(crate) struct LockState {
    ids: Ids,
    requests: OnDemand<Requests>,
    nodes: Nodes,
    holds: Holds,
    /// The node that is on its way for the head of the local queue.
    next_node: Option<NodeId>,
    is_closed: bool,
    is_timer_running: bool,
    /// What the events since the last `settle` have touched.
    changes: OnDemand<Vec<Change>>,
    actions: OnDemand<Vec<Action>>,
}

#[derive(Clone, Copy)]
enum Change {
    /// This line may have a new head, or room for it.
    Line(Line),
    /// This node may have no user left.
    Node(NodeId),
    /// This request has begun to wait for its own task.
    SelfWait(RequestId),
}

/// What the driver must do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    /// Have the request polled.
    Wake(RequestId),
    /// Queue a node as `request` wants it: at the end, or in the place of the write node `beside`.
    /// Report `node_granted` and `node_lost` as they happen, and `node_gone` in the end.
    CreateNode {
        node: NodeId,
        request: RequestId,
        beside: Option<NodeId>,
    },
    DeleteNode(NodeId),
    /// Call `tick` in a fraction of a second.
    StartTimer,
    /// Call `check_idle_time` for this node until it says to stop.
    StartIdleTimer(NodeId),
    /// Log that the request has long been waiting for another part of its own task.
    WarnOfSelfWait(RequestId),
}

/// What a call is told when it asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Answer {
    Entered(Entered),
    /// Poll this request when it is woken. Unless it `is_nested`, it depends on the server.
    Wait {
        request: RequestId,
        is_nested: bool,
    },
    Refused(Refusal),
}

/// A hold that has begun. It must be passed to [`LockState::release`] once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entered {
    pub(crate) hold: HoldId,
    pub(crate) grant: GrantId,
    /// The hold's count when this was added to it.
    count: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Busy,
    Closed,
    Deadlock,
    Upgrade,
    /// It would have re-entered this grant.
    Lost(GrantId),
    /// Its node went without being granted. The driver knows why.
    NodeFailed,
}

/// What a release did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Released {
    pub(crate) ends_grant: bool,
    /// An `acquire` has ended before a hold that re-entered it, so the two ran side by side.
    pub(crate) is_out_of_order: bool,
}

impl LockState {
    /// Withdraws a request, whatever it has been offered.
    pub(crate) fn cancel(&mut self, id: RequestId) {
        self.withdraw(id);
        self.requests.remove(id);
    }

    #[inline]
    pub(crate) fn release(&mut self, Entered { hold: id, count, .. }: Entered) -> Released {
        let hold = self.holds.hold(id);
        let has_holds_further_in = || {
            let mut further_in = self.holds.nesting_of(id).iter().rev().take_while(|&&other| other != id);
            further_in.any(|&other| self.holds.hold(other).grant == hold.grant)
        };
        let is_out_of_order = hold.owner == Owner::Task
            && hold.mode.is_exclusive()
            && (count < hold.count || (self.holds.only().is_none() && has_holds_further_in()));
        let count = self.holds.count_mut(id);
        *count -= 1;
        Released { ends_grant: *count == 0 && self.end_hold(id), is_out_of_order }
    }

    fn end_hold(&mut self, id: HoldId) -> bool {
        self.dismiss_line(id);
        let removed = self.holds.remove(id);
        if let Some(line) = removed.innermost.map(Line::Inside)
            && self.requests.first_in(line).is_some()
        {
            self.changes.push(Change::Line(line));
        }
        let Some(grant) = removed.grant else { return false };
        for read in grant.nesting {
            self.dismiss_line(read);
        }
        self.nodes.remove_user(grant.node);
        self.changes.push(Change::Node(grant.node));
        true
    }

    /// The server has granted a node.
    pub(crate) fn node_granted(&mut self, node: NodeId, now: Instant) {
        self.changes.extend(self.nodes.latest().map(Change::Node));
        if self.nodes.grant(node, now) {
            if let Some(request) = self.request_served_by(node) {
                self.offer(request, Some(node), now);
            }
            self.next_node.take_if(|next| *next == node);
            self.changes.push(Change::Node(node));
        }
    }

    /// A node can no longer be trusted. It stays until its holders let go, or until `node_gone`.
    pub(crate) fn node_lost(&mut self, node: NodeId) {
        self.nodes.lose(node);
        self.changes.push(Change::Node(node));
        let on_node = self.holds.exclusive().filter(|(_, grant)| grant.node == node);
        for hold in on_node.flat_map(|(_, grant)| grant.nesting.clone()).collect::<Vec<_>>() {
            self.dismiss_line(hold);
        }
    }

    /// A node no longer exists. If it was never granted, this returns the request that fails with it.
    pub(crate) fn node_gone(&mut self, node: NodeId) -> Option<RequestId> {
        self.node_lost(node);
        let request = self.request_served_by(node);
        self.next_node.take_if(|next| *next == node);
        self.changes.push(Change::Line(Line::Queue));
        let was_queued = self.nodes.remove(node);
        request.filter(|_| was_queued).inspect(|&id| self.end_wait(id, Status::Refused(Refusal::NodeFailed)))
    }

    /// Keeps a node from serving any request but those that it has.
    pub(crate) fn stop_passing(&mut self, node: NodeId) {
        self.nodes.stop_passing(node);
        self.changes.push(Change::Node(node));
    }

    /// Someone has queued behind a node that was being kept. From now on only its slice lets it pass.
    pub(crate) fn rival_queued(&mut self, node: NodeId) {
        self.nodes.note_rival(node);
        self.changes.push(Change::Node(node));
    }

    /// Gives up the node that is being kept with no user, if there is one.
    pub(crate) fn let_go_of_idle_node(&mut self) {
        if let Some(node) = self.nodes.latest().filter(|&node| self.is_idle(node)) {
            self.let_go(node);
            self.changes.push(Change::Line(Line::Queue));
        }
    }

    /// Notes that a grant's owner was given `LockLost` at `when`. Its later calls start afresh.
    pub(crate) fn told_of_loss(&mut self, grant: GrantId, when: u64) {
        self.holds.tell_of_loss(grant, when);
    }

    /// Refuses every request that would begin a grant, now and from now on. Holds may still nest.
    pub(crate) fn close(&mut self) {
        if !std::mem::replace(&mut self.is_closed, true) {
            for id in self.requests.outermost() {
                self.end_wait(id, Status::Refused(Refusal::Closed));
            }
            self.let_go_of_idle_node();
        }
    }

    /// Gives back the memory that is not in use, and tells whether that is all. Nothing may be unsettled.
    pub(crate) fn shrink(&mut self) -> bool {
        if self.requests.is_empty() {
            (self.requests, self.changes, self.actions) = Default::default();
        }
        self.nodes.shrink();
        let is_idle = self.nodes.is_empty() && self.requests.is_empty() && self.holds.is_empty();
        if is_idle {
            (self.nodes, self.holds) = Default::default();
        }
        is_idle
    }

    fn request_served_by(&self, node: NodeId) -> Option<RequestId> {
        let head = || self.requests.first_in(Line::Queue).filter(|_| self.next_node == Some(node));
        self.nodes.request(node).or_else(head)
    }

    /// Takes a request out of its line, and lets go of what was being kept or made for it.
    fn withdraw(&mut self, id: RequestId) {
        let Some(request) = self.requests.get_mut(id) else { return };
        let (line, node, status) = (request.line(), request.node.take(), request.status);
        self.requests.leave_line(line, id);
        self.requests.clear_deadline(id);
        self.changes.push(Change::Line(line));
        match (node, status) {
            (Some(node), Status::Offered { .. }) => {
                self.nodes.remove_user(node);
                self.changes.push(Change::Node(node));
            }
            (Some(node), _) => self.let_go(node),
            (None, _) => {}
        }
    }

    /// Withdraws a request, which learns its new `status` when it is polled.
    fn end_wait(&mut self, id: RequestId, status: Status) {
        self.withdraw(id);
        if let Some(request) = self.requests.get_mut(id) {
            request.status = status;
            self.actions.push(Action::Wake(id));
        }
    }

    /// Has all who wait to nest in `hold` ask again.
    fn dismiss_line(&mut self, hold: HoldId) {
        while let Some(id) = self.requests.first_in(Line::Inside(hold)) {
            self.end_wait(id, Status::Dismissed);
        }
    }

    fn let_go(&mut self, node: NodeId) {
        if self.nodes.let_go(node, self.ids.next()) {
            self.actions.push(Action::DeleteNode(node));
        }
    }
}
