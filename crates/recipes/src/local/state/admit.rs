//! Answering a call: it enters, it waits, or it is refused.

use super::holds::Grant;
use super::reentry::{self, Reentry};
use super::requests::{Line, Request, SelfWait, Status};
use super::{
    Action, Answer, Ask, Caller, Change, Entered, GrantId, HoldId, LockState, NodeId, Owner, Refusal,
    RequestId, Reuse,
};
use crate::queue::Mode;

impl LockState {
    /// Lets a call re-enter, if that needs no wait. Otherwise it changes nothing.
    #[inline]
    pub(crate) fn try_nest(&mut self, ask: &Ask, caller: &Caller<'_>) -> Option<Entered> {
        match reentry::decide(&self.holds, &self.nodes, ask, caller) {
            Reentry::Nest { hold, grant, writer } => self.nest(None, hold, grant, writer, ask, caller),
            _ => None,
        }
    }

    /// Answers a call that has not asked before.
    ///
    /// Only nesting succeeds at once. A new grant is always offered first and taken up by a later `poll`, so
    /// that the branches of a `join!` that start together all ask before one of them holds, and are rivals.
    pub(crate) fn ask(&mut self, ask: &Ask, caller: &Caller<'_>) -> Answer {
        let id = RequestId(self.ids.next());
        self.admit(id, 0, ask, caller)
    }

    /// Answers a call that was told to wait. `when` is later than every [`Ask::began`] so far.
    pub(crate) fn poll(&mut self, id: RequestId, ask: &Ask, caller: &Caller<'_>, when: u64) -> Answer {
        let request = self.requests.get(id).expect("a request lasts until it is answered or cancelled");
        let Request { inside, node, status, lapses, .. } = *request;
        if let Status::Waiting(_) = status {
            return Answer::Wait { request: id, is_nested: inside.is_some() };
        }
        if let (Status::Offered { number }, Some(node)) = (status, node)
            && let Some(entered) =
                self.take_up(id, inside, Grant::new(ask.mode, node, number, when), ask, caller)
        {
            return Answer::Entered(entered);
        }
        self.cancel(id);
        let id = match status {
            Status::Refused(refusal) => return Answer::Refused(refusal),
            Status::Dismissed => RequestId(self.ids.next()),
            // The same id keeps it at the front of its line.
            Status::Offered { .. } | Status::Waiting(_) => id,
        };
        self.admit(id, lapses, ask, caller)
    }

    fn admit(&mut self, id: RequestId, lapses: u8, ask: &Ask, caller: &Caller<'_>) -> Answer {
        let (Ask { mode, reuse, .. }, task) = (*ask, caller.task);
        let mut request =
            Request { mode, reuse, task, inside: None, node: None, status: Status::Waiting(None), lapses };
        let mut has_kept_node = false;
        let behind = match reentry::decide(&self.holds, &self.nodes, ask, caller) {
            Reentry::Refuse(refusal) => return Answer::Refused(refusal),
            Reentry::Nest { hold, grant, writer } => {
                match self.nest(Some(id), hold, grant, writer, ask, caller) {
                    Some(entered) => return Answer::Entered(entered),
                    None => {
                        request.inside = Some(hold);
                        None
                    }
                }
            }
            Reentry::Downgrade { hold, writer } => {
                request.inside = Some(hold);
                request.node = self.is_first(Some(id), hold).then(|| self.add_read_node(id, writer, ask));
                None
            }
            Reentry::WaitInside { hold, behind } => {
                request.inside = Some(hold);
                behind
            }
            Reentry::Queue { .. } if self.is_closed => return Answer::Refused(Refusal::Closed),
            Reentry::Queue { behind } => {
                // The owner knows of the loss and starts afresh, so its old node need not wait for it.
                if let Some(node) = reentry::abandoned_node(&self.holds, ask, caller) {
                    self.let_go(node);
                }
                let shares = ask.reuse != Reuse::default();
                has_kept_node = shares && self.is_kept_for(ask);
                if !has_kept_node {
                    self.let_go_of_idle_node();
                    let wants_own_node = if ask.is_try { !self.is_in_use_against(ask.mode) } else { !shares };
                    request.node = wants_own_node.then(|| self.add_own_node(id, ask));
                }
                behind
            }
        };
        if ask.is_try && request.node.is_none() && !has_kept_node {
            return Answer::Refused(Refusal::Busy);
        }
        // Of those who merely wait beside their own task, the first speaks for all.
        let line = request.line();
        let is_spoken_for = || self.requests.head(line).is_some_and(|(_, head)| head.task == task);
        let behind = behind.filter(|wait| wait.may_deadlock || !is_spoken_for());
        if behind.is_some() {
            self.changes.push(Change::SelfWait(id));
        }
        // Joining a line behind others changes nothing for anyone.
        if request.node.is_some() || self.requests.first_in(line).is_none_or(|first| id < first) {
            self.changes.push(Change::Line(line));
        }
        let is_nested = request.inside.is_some();
        self.requests.add(id, Request { status: Status::Waiting(behind), ..request });
        Answer::Wait { request: id, is_nested }
    }

    /// Nests in `outer`, unless an earlier request is waiting to.
    #[inline]
    fn nest(
        &mut self,
        request: Option<RequestId>,
        outer: HoldId,
        grant: GrantId,
        writer: Option<GrantId>,
        ask: &Ask,
        caller: &Caller<'_>,
    ) -> Option<Entered> {
        let outer_hold = self.holds.hold(outer);
        let (hold, count) = if outer_hold.is_same_as(ask, caller) && outer_hold.grant == grant {
            let count = self.holds.count_mut(outer);
            *count += 1;
            (outer, *count)
        } else if self.is_first(request, outer) {
            (self.add_hold(grant, writer, ask, caller), 1)
        } else {
            return None;
        };
        Some(Entered { hold, grant, count })
    }

    /// Turns the offer of a node into a grant, unless the node is lost or the caller has left its writer.
    fn take_up(
        &mut self,
        id: RequestId,
        inside: Option<HoldId>,
        grant: Grant,
        ask: &Ask,
        caller: &Caller<'_>,
    ) -> Option<Entered> {
        if !self.nodes.is_valid(grant.node) {
            return None;
        }
        let grant_id = GrantId(self.ids.next());
        let (writer, number) = match inside {
            None => (ask.mode.is_exclusive().then_some(grant_id), grant.number),
            Some(outer) => match reentry::decide(&self.holds, &self.nodes, ask, caller) {
                // A read node has its writer's zxid, so its token takes the number after the writer's.
                Reentry::Downgrade { hold, writer } if hold == outer => {
                    (Some(writer), self.holds.grant(writer).number + 1)
                }
                _ => return None,
            },
        };
        self.requests.clear_deadline(id);
        self.requests.remove(id);
        if let Some(outer) = inside {
            self.requests.leave_line(Line::Inside(outer), id);
        }
        self.holds.add_grant(grant_id, grant.numbered(number));
        let hold = self.add_hold(grant_id, writer, ask, caller);
        self.note_rival_of_same_task(hold, ask, caller);
        Some(Entered { hold, grant: grant_id, count: 1 })
    }

    fn add_hold(
        &mut self,
        grant: GrantId,
        writer: Option<GrantId>,
        ask: &Ask,
        caller: &Caller<'_>,
    ) -> HoldId {
        let hold = HoldId(self.ids.next());
        self.holds.add(hold, grant, writer, ask, caller);
        hold
    }

    /// In `join!(m.lock(), m.lock())` the second waits for ever. It cannot be told from a fair wait, but is logged.
    fn note_rival_of_same_task(&mut self, hold: HoldId, ask: &Ask, caller: &Caller<'_>) {
        if let Some((id, head)) = self.requests.head(Line::Queue)
            && head.task == caller.task
            && head.mode.excludes(ask.mode)
            && ask.owner != Owner::OwnedGuard
            && let Some(head) = self.requests.get_mut(id)
        {
            head.status = Status::Waiting(Some(SelfWait { hold, may_deadlock: false }));
            self.changes.push(Change::SelfWait(id));
        }
    }

    #[inline]
    fn is_first(&self, request: Option<RequestId>, hold: HoldId) -> bool {
        self.requests.first_in(Line::Inside(hold)).is_none_or(|head| request.is_some_and(|id| id < head))
    }

    /// Whether the next `settle` would offer `ask` a node that is being kept.
    fn is_kept_for(&self, ask: &Ask) -> bool {
        self.nodes.latest().is_some_and(|node| self.nodes.is_kept_for(node, ask.mode))
            && self.requests.first_in(Line::Queue).is_none()
    }

    fn add_own_node(&mut self, request: RequestId, ask: &Ask) -> NodeId {
        let node = self.add_node(request, ask.mode, ask.reuse);
        if ask.is_try {
            // It must not be refused by our own nodes on their way out.
            self.nodes.defer(node);
        } else {
            self.actions.push(Action::CreateNode { node, request, beside: None });
        }
        node
    }

    fn add_read_node(&mut self, request: RequestId, writer: GrantId, ask: &Ask) -> NodeId {
        let (node, write_node) =
            (self.add_node(request, ask.mode, Reuse::default()), self.holds.grant(writer).node);
        // The next writer must queue behind the read node.
        self.nodes.stop_passing(write_node);
        self.actions.push(Action::CreateNode { node, request, beside: Some(write_node) });
        node
    }

    fn add_node(&mut self, request: RequestId, mode: Mode, reuse: Reuse) -> NodeId {
        let node = NodeId(self.ids.next());
        self.nodes.add(node, mode, reuse, Some(request));
        node
    }
}
