//! Stands in for the driver and its callers, and knows only what they are told.

use std::time::Duration;

use zookeeper_framework::unstable::background::Instant;

use super::super::settle::SELF_WAIT;
use super::super::{
    Action, Answer, Ask, Branch, Caller, Entered, GrantId, LockState, NodeId, Owner, Refusal, RequestId,
    Reuse, Task,
};
use super::server::{Server, permits};
use crate::queue::Mode;

#[derive(Clone, Debug)]
pub(super) struct Call {
    ask: Ask,
    task: Task,
    branch: Branch,
    bodies: Vec<u64>,
}

struct Waiter {
    call: Call,
    request: RequestId,
    since: Instant,
    is_nested: bool,
    is_woken: bool,
    is_parked: bool,
    /// Whether an earlier call in the local queue was still asleep when this one was woken.
    overtook: bool,
}

struct Holder {
    call: Call,
    entered: Entered,
    node: NodeId,
}

pub(super) struct Model {
    state: LockState,
    server: Server,
    waiters: Vec<Waiter>,
    /// In the order that their holds began.
    holders: Vec<Holder>,
    now: Instant,
    stamp: u64,
    told: Vec<GrantId>,
    idle_timers: Vec<NodeId>,
    last_exclusive_token: (u64, u64),
    is_timer_running: bool,
    is_closed: bool,
}

impl Call {
    pub(super) fn new(
        task: Task,
        branch: Branch,
        owner: Owner,
        mode: Mode,
        reuse: Reuse,
        is_try: bool,
    ) -> Self {
        Self {
            ask: Ask { mode, owner, reuse, is_try, began: 0, through: None },
            task,
            branch,
            bodies: Vec::new(),
        }
    }

    fn caller(&self) -> Caller<'_> {
        Caller { task: self.task, branch: self.branch, bodies: &self.bodies }
    }

    /// The table of the three ways to hold.
    fn lets_in(&self, other: &Self) -> bool {
        let is_within = self.task == other.task && [Branch::Root, other.branch].contains(&self.branch);
        other.ask.owner != Owner::OwnedGuard
            && match self.ask.owner {
                Owner::Body(body) => other.bodies.contains(&body),
                Owner::Task => is_within,
                Owner::Guard => is_within && (self.ask.mode, other.ask.mode) == (Mode::Read, Mode::Read),
                Owner::OwnedGuard => false,
            }
    }
}

impl Waiter {
    fn is_in_local_queue(&self) -> bool {
        !self.is_nested && !self.call.ask.is_try && self.call.ask.reuse != Reuse::default()
    }
}

impl Model {
    pub(super) fn new() -> Self {
        let (state, server, waiters, holders, last_exclusive_token) = Default::default();
        let now = Instant::now();
        Self {
            state,
            server,
            waiters,
            holders,
            now,
            stamp: 0,
            told: Vec::new(),
            idle_timers: Vec::new(),
            last_exclusive_token,
            is_timer_running: false,
            is_closed: false,
        }
    }

    /// Asks from outside, or from within what a holder is running.
    pub(super) fn ask(&mut self, mut call: Call, inside: Option<usize>) {
        if let Some(outer) =
            inside.and_then(|index| pick(&self.holders, index)).map(|index| &self.holders[index].call)
        {
            (call.task, call.bodies) = (outer.task, outer.bodies.clone());
            call.bodies.extend(if let Owner::Body(body) = outer.ask.owner { Some(body) } else { None });
        }
        call.ask.began = self.next_stamp();
        if let Owner::Body(body) = &mut call.ask.owner {
            *body = call.ask.began;
        }
        let must_be_told = self.lost_hold_around(&call);
        let answer = self.state.ask(&call.ask, &call.caller());
        assert!(
            !must_be_told || !matches!(answer, Answer::Wait { is_nested: false, .. }),
            "a loss went untold"
        );
        self.answered(call, answer, self.now, false);
    }

    /// Asks to read through a write guard. The guard is then released as any other is.
    pub(super) fn downgrade(&mut self, index: usize) {
        let is_write_guard = |call: &Call| {
            call.ask.mode == Mode::Write && matches!(call.ask.owner, Owner::Guard | Owner::OwnedGuard)
        };
        let is_free = |guard: &&Holder| {
            let mut calls = self
                .holders
                .iter()
                .map(|holder| &holder.call)
                .chain(self.waiters.iter().map(|waiter| &waiter.call));
            is_write_guard(&guard.call)
                && !self.told.contains(&guard.entered.grant)
                && calls.all(|call| call.ask.through != Some(guard.entered.hold))
        };
        let guards: Vec<_> = self.holders.iter().filter(is_free).collect();
        if let Some(Holder { call, entered, .. }) = pick(&guards, index).map(|index| guards[index]) {
            let ask = Ask { mode: Mode::Read, is_try: false, through: Some(entered.hold), ..call.ask };
            self.ask(Call { ask, ..call.clone() }, None);
        }
    }

    /// Whether the one hold of a lost mutex would have let `call` in, and nobody has been told.
    fn lost_hold_around(&self, call: &Call) -> bool {
        self.holders.iter().any(|holder| {
            let grant = holder.entered.grant;
            (call.ask.mode == Mode::Mutex && holder.call.lets_in(call) && !self.server.is_valid(holder.node))
                && self.holders.iter().filter(|other| other.entered.grant == grant).count() == 1
                && !self.told.contains(&grant)
        })
    }

    pub(super) fn poll(&mut self, index: usize) {
        let Some(index) = pick(&self.waiters, index).filter(|&index| !self.waiters[index].is_parked) else {
            return;
        };
        let (Waiter { call, request, since, is_nested, is_woken, overtook, .. }, when) =
            (self.waiters.remove(index), self.next_stamp());
        let answer = self.state.poll(request, &call.ask, &call.caller(), when);
        assert!(
            is_woken || answer == Answer::Wait { request, is_nested },
            "lost wake-up: {answer:?} went untold"
        );
        self.answered(call, answer, since, overtook);
    }

    pub(super) fn poll_woken(&mut self) -> bool {
        let woken = self.waiters.iter().position(|waiter| waiter.is_woken && !waiter.is_parked);
        woken.map(|index| self.poll(index)).is_some()
    }

    fn answered(&mut self, call: Call, answer: Answer, since: Instant, overtook: bool) {
        match answer {
            Answer::Entered(entered) => {
                let (node, number) = self.state.place_of(entered.grant);
                self.check_exclusion(&call, node);
                if self.holders.iter().all(|holder| holder.entered.grant != entered.grant) {
                    assert!(!overtook, "order: it was served before an earlier call");
                    self.check_new_grant(
                        &call,
                        (self.server.queue[self.server.position(node)].number, number),
                    );
                }
                // A re-entry that was only counted belongs with the hold that it was counted in.
                let same = self.holders.iter().rposition(|holder| holder.entered.hold == entered.hold);
                self.holders
                    .insert(same.map_or(self.holders.len(), |same| same + 1), Holder { call, entered, node });
            }
            Answer::Wait { request, is_nested } => {
                let (is_woken, is_parked, overtook) = Default::default();
                self.waiters.push(Waiter { call, request, since, is_nested, is_woken, is_parked, overtook });
            }
            Answer::Refused(Refusal::Lost(grant)) => {
                let when = self.next_stamp();
                self.told.push(grant);
                self.state.told_of_loss(grant, when);
            }
            Answer::Refused(Refusal::Deadlock) => assert!(self.now - since >= SELF_WAIT),
            Answer::Refused(Refusal::Busy | Refusal::NodeFailed) => assert!(call.ask.is_try),
            Answer::Refused(Refusal::Closed) => assert!(self.is_closed),
            Answer::Refused(Refusal::Upgrade) => assert_eq!(call.ask.mode, Mode::Write),
        }
        self.settle();
    }

    fn valid_holders(&self) -> impl DoubleEndedIterator<Item = &Holder> {
        self.holders.iter().filter(|holder| self.server.is_valid(holder.node))
    }

    /// Whoever joins holders that exclude it must be let in by the innermost, and by the innermost body.
    fn check_exclusion(&self, call: &Call, node: NodeId) {
        assert!(self.server.is_valid(node), "exclusion: it entered on a node that does not hold");
        let mut holders = self.valid_holders().map(|holder| &holder.call).rev();
        if let Mode::Permits { count, limit } = call.ask.mode {
            return assert!(
                count + holders.map(|other| permits(other.ask.mode)).sum::<u32>() <= limit,
                "exclusion"
            );
        }
        if let Some(guard) = call.ask.through {
            let innermost = self.valid_holders().next_back().map(|holder| holder.entered.hold);
            assert_eq!(innermost, Some(guard), "exclusion: a downgrade went past another holder");
        } else if self.valid_holders().any(|holder| holder.call.ask.mode.excludes(call.ask.mode)) {
            let body = self.valid_holders().rfind(|holder| matches!(holder.call.ask.owner, Owner::Body(_)));
            let must_let_in = holders.next().into_iter().chain(body.map(|holder| &holder.call));
            assert!(must_let_in.into_iter().all(|outer| outer.lets_in(call)), "exclusion: {call:?} got in");
        }
    }

    fn check_new_grant(&mut self, call: &Call, token: (u64, u64)) {
        let is_downgrade = call.ask.mode == Mode::Read
            && self.valid_holders().any(|other| other.call.ask.mode == Mode::Write);
        assert!(!self.is_closed || is_downgrade, "a closed lock began a grant");
        if call.ask.mode.is_exclusive() {
            assert!(std::mem::replace(&mut self.last_exclusive_token, token) < token, "order: a token fell");
        }
    }

    pub(super) fn park(&mut self, index: usize) {
        if let Some(index) = pick(&self.waiters, index) {
            self.waiters[index].is_parked = true;
        }
    }

    pub(super) fn cancel(&mut self, index: usize) {
        if let Some(index) = pick(&self.waiters, index) {
            self.state.cancel(self.waiters.remove(index).request);
            self.settle();
        }
    }

    pub(super) fn release(&mut self, index: usize) {
        if let Some(index) = pick(&self.holders, index) {
            let entered = self.holders[index].entered;
            // A downgrade owns its guard, so the two end together.
            if let Some(downgrade) =
                self.waiters.iter().position(|waiter| waiter.call.ask.through == Some(entered.hold))
            {
                self.cancel(downgrade);
            }
            self.holders.remove(index);
            let is_last = self.holders.iter().all(|other| other.entered.grant != entered.grant);
            assert_eq!(self.state.release(entered).ends_grant, is_last);
            self.settle();
        }
    }

    /// Tells whether anything happened.
    pub(super) fn serve(&mut self, index: usize) -> bool {
        let Some(index) = pick(&self.server.queue, index) else { return false };
        let is_turn = self.server.is_turn_of(index);
        let has_rival = self.server.has_rival(index);
        let node = &mut self.server.queue[index];
        if node.is_granted && node.may_be_kept && has_rival {
            node.may_be_kept = false;
            self.state.rival_queued(node.id);
        } else if !node.is_granted && is_turn {
            // Even if it is unwanted, since the order to delete it may cross the grant.
            node.is_granted = true;
            self.state.node_granted(node.id, self.now);
        } else if node.is_unwanted || node.is_lost || (node.is_try && !node.is_granted) {
            self.state.node_gone(self.server.queue.remove(index).id);
        } else {
            return false;
        }
        self.settle();
        true
    }

    /// Another client queues behind a node.
    pub(super) fn contest(&mut self, index: usize) {
        if let Some(index) = pick(&self.server.queue, index) {
            self.server.queue[index].has_remote_rival = true;
        }
    }

    pub(super) fn lose(&mut self, index: usize) {
        let index = pick(&self.server.queue, index);
        if let Some(node) = index.map(|index| &mut self.server.queue[index]).filter(|node| node.is_granted) {
            node.is_lost = true;
            self.state.node_lost(node.id);
            self.settle();
        }
    }

    pub(super) fn pass(&mut self, time: Duration) {
        self.now += time;
        self.idle_timers.retain(|&node| self.state.check_idle_time(node, self.now).is_some());
        self.settle();
        if std::mem::take(&mut self.is_timer_running) {
            self.state.tick(self.now);
            self.settle();
        }
    }

    pub(super) fn close(&mut self) {
        self.is_closed = true;
        self.state.close();
        self.settle();
    }

    /// With a fair server and holders that let go, every call that is polled ends, and nothing is left.
    pub(super) fn finish(mut self) {
        for _ in 0..10_000 {
            if self.poll_woken() || (0..self.server.queue.len()).any(|index| self.serve(index)) {
                continue;
            } else if !self.holders.is_empty() {
                self.release(self.holders.len() - 1);
            } else if self.waiters.iter().any(|waiter| waiter.is_parked) && self.is_timer_running
                || self.waiters.iter().all(|waiter| waiter.is_parked) && !self.idle_timers.is_empty()
            {
                self.pass(Duration::from_secs(1));
            } else {
                break;
            }
        }
        assert!(self.waiters.iter().all(|waiter| waiter.is_parked), "lost wake-up: a call waits for nothing");
        assert!(self.server.queue.is_empty(), "a node is kept for a future that is not polled");
        while !self.waiters.is_empty() {
            self.cancel(0);
        }
        assert!(self.state.shrink());
    }

    fn settle(&mut self) {
        let actions: Vec<_> =
            if self.state.is_unsettled() { self.state.settle(self.now).collect() } else { Vec::new() };
        for action in actions {
            match action {
                Action::Wake(request) => {
                    let is_ahead = |other: &Waiter| {
                        other.request < request && other.is_in_local_queue() && !other.is_woken
                    };
                    let overtook = self.waiters.iter().any(is_ahead);
                    let waiter = self.waiter(request);
                    // A second wake-up takes the offer back.
                    (waiter.overtook, waiter.is_woken) =
                        (overtook && waiter.is_in_local_queue() && !waiter.is_woken, true);
                }
                Action::CreateNode { node, request, beside } => {
                    let ask = self.waiter(request).call.ask;
                    self.server.create(node, &ask, beside);
                }
                Action::DeleteNode(node) => {
                    assert!(
                        self.valid_holders().all(|holder| holder.node != node),
                        "exclusion: a holder's node goes"
                    );
                    let index = self.server.position(node);
                    self.server.queue[index].is_unwanted = true;
                }
                Action::StartIdleTimer(node) => self.idle_timers.push(node),
                Action::StartTimer => assert!(!std::mem::replace(&mut self.is_timer_running, true)),
                Action::WarnOfSelfWait(request) => assert!(!self.waiter(request).is_woken),
            }
        }
        self.check_nothing_is_idle();
    }

    fn check_nothing_is_idle(&self) {
        let wanted = || self.server.queue.iter().filter(|node| !node.is_unwanted);
        let unheld = |is_granted| {
            wanted()
                .filter(|node| {
                    node.is_granted == is_granted && self.holders.iter().all(|holder| holder.node != node.id)
                })
                .count()
        };
        let woken = self.waiters.iter().filter(|waiter| waiter.is_woken).count();
        let kept = usize::from(!self.is_closed && wanted().any(|node| node.may_be_kept && !node.is_lost));
        assert!(
            unheld(true) <= woken + kept && unheld(false) <= self.waiters.len() - woken,
            "a node is kept that nobody wants"
        );
        if self.valid_holders().count() <= 1
            && woken == 0
            && unheld(false) == 0
            && self.server.queue.len() <= 1
        {
            assert!(
                self.waiters.iter().all(|waiter| !waiter.is_nested),
                "lost wake-up: nobody is further in"
            );
        }
    }

    fn waiter(&mut self, request: RequestId) -> &mut Waiter {
        self.waiters
            .iter_mut()
            .find(|waiter| waiter.request == request)
            .expect("the state named an unknown request")
    }

    fn next_stamp(&mut self) -> u64 {
        self.stamp += 1;
        self.stamp
    }
}

fn pick<T>(items: &[T], index: usize) -> Option<usize> {
    index.checked_rem(items.len())
}
