//! The driver of one lock's state machine.
//!
//! Wakers, log subscribers and metrics recorders are other people's code, which may block or call back into
//! the lock. So under the mutex an action only becomes an [`Effect`], and effects run after unlocking.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::task::Waker;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use zookeeper_framework::unstable::background::{self, Cleanup, Instant};

use super::grant::Grant;
use super::node::{Node, NodeTask};
use super::on_demand::OnDemand;
use super::registry::{Address, Registry};
use super::small_map::SmallMap;
use super::spec::Spec;
use super::state::{Action, Ask, Caller, Entered, GrantId, LockState, NodeId, RequestId};
use crate::queue::Queues;
use crate::{Error, observe};

/// What all handles to one path on one client share.
pub(super) struct LocalLock {
    pub(super) address: Address,
    pub(super) queues: Queues,
    pub(super) registry: Arc<Registry>,
    inner: Mutex<Inner>,
}

/// The state machine, and the real things that its ids stand for.
#[derive(Default)]
pub(super) struct Inner {
    pub(super) state: LockState,
    pub(super) waiters: OnDemand<FxHashMap<RequestId, Waiter>>,
    /// A node that is being deleted has a [`Cleanup`], so that the process does not exit before it is gone.
    pub(super) nodes: SmallMap<NodeId, (Arc<Node>, Option<Cleanup>)>,
    pub(super) grants: SmallMap<GrantId, Arc<Grant>>,
}

pub(super) struct Waiter {
    pub(super) waker: Option<Waker>,
    pub(super) spec: Arc<Spec>,
    pub(super) is_try: bool,
    pub(super) is_one_of_many: bool,
    /// Why its node was never granted.
    pub(super) failure: Option<Box<Error>>,
}

enum Effect {
    Wake(Waker),
    Start(Box<NodeTask>),
    Stop(Arc<Node>),
    StartTimer,
    StartIdleTimer(Arc<Node>),
    WarnOfSelfWait(Arc<Spec>),
}

impl LocalLock {
    pub(super) fn new(address: Address, queues: Queues, registry: Arc<Registry>) -> Self {
        Self { address, queues, registry, inner: Mutex::default() }
    }

    /// Reads the state, or reports events to it and carries out what follows. `f` runs under the mutex.
    #[inline]
    pub(super) fn with<T>(self: &Arc<Self>, f: impl FnOnce(&mut Inner) -> T) -> T {
        self.with_outcome(f, |_, result| result)
    }

    /// Re-enters, if that needs no wait. Nothing follows from it, so there is nothing to settle.
    #[inline]
    pub(super) fn try_nest(&self, ask: &Ask, caller: &Caller<'_>) -> Option<(Entered, Arc<Grant>)> {
        let mut inner = self.inner.lock().unwrap();
        let entered = inner.state.try_nest(ask, caller)?;
        Some((entered, inner.grants[entered.grant].clone()))
    }

    /// As [`with`](Self::with), and `then` sees the state that the events have led to, still under the mutex.
    #[inline]
    pub(super) fn with_outcome<T, U>(
        self: &Arc<Self>,
        f: impl FnOnce(&mut Inner) -> T,
        then: impl FnOnce(&mut Inner, T) -> U,
    ) -> U {
        let mut inner = self.inner.lock().unwrap();
        let result = f(&mut inner);
        if !inner.state.is_unsettled() {
            return then(&mut inner, result);
        }
        let mut effects = SmallVec::new();
        inner.settle(&mut effects);
        let result = then(&mut inner, result);
        drop(inner);
        for effect in effects {
            self.run(effect);
        }
        result
    }

    #[inline]
    fn run(self: &Arc<Self>, effect: Effect) {
        match effect {
            Effect::Wake(waker) => contain_panic(|| waker.wake()),
            // The task ends with its node, which goes when nobody holds it or waits for it.
            Effect::Start(task) => background::spawn(task.run()).detach(),
            Effect::Stop(node) => node.unwanted.raise(),
            Effect::StartIdleTimer(node) => {
                if let Some(fell_idle) = &node.fell_idle {
                    fell_idle.notify_one();
                }
            }
            Effect::StartTimer => self.registry.tick_later(self),
            Effect::WarnOfSelfWait(spec) => contain_panic(|| observe::self_wait(&spec.path)),
        }
    }
}

/// Runs a waker or a log subscriber. If it panics, those who come after it must still be served.
#[inline]
pub(super) fn contain_panic(call: impl FnOnce()) {
    drop(catch_unwind(AssertUnwindSafe(call)));
}

impl Inner {
    fn settle(&mut self, effects: &mut SmallVec<[Effect; 3]>) {
        let Self { state, waiters, nodes, .. } = self;
        let effect = |action| match action {
            Action::Wake(request) => waiters.get_mut(&request)?.waker.take().map(Effect::Wake),
            Action::CreateNode { node: id, request, beside } => {
                let beside = beside.and_then(|writer| nodes.get(writer)?.0.claim.get().cloned());
                let task = NodeTask::new(id, &waiters[&request], beside);
                nodes.insert(id, (task.node.clone(), None));
                Some(Effect::Start(Box::new(task)))
            }
            Action::DeleteNode(id) => {
                let (node, cleanup) = nodes.get_mut(id)?;
                *cleanup = Some(Cleanup::begin());
                Some(Effect::Stop(node.clone()))
            }
            Action::StartIdleTimer(id) => Some(Effect::StartIdleTimer(nodes.get(id)?.0.clone())),
            Action::StartTimer => Some(Effect::StartTimer),
            Action::WarnOfSelfWait(request) => Some(Effect::WarnOfSelfWait(waiters[&request].spec.clone())),
        };
        state.settle(Instant::now()).filter_map(effect).for_each(|effect| effects.push(effect));
    }

    /// The node `id`, if it is being deleted.
    pub(super) fn leaving(&self, id: NodeId) -> Option<Arc<Node>> {
        self.nodes.get(id).filter(|(_, cleanup)| cleanup.is_some()).map(|(node, _)| node.clone())
    }

    pub(super) fn all_leaving(&self) -> Vec<Arc<Node>> {
        self.nodes.iter().filter_map(|(id, _)| self.leaving(id)).collect()
    }

    pub(super) fn take_wakers(&mut self) -> Vec<Waker> {
        self.waiters.values_mut().filter_map(|waiter| waiter.waker.take()).collect()
    }

    /// Gives back the memory that the lock needed when it was busier.
    pub(super) fn shrink(&mut self) {
        match self.waiters.len() {
            0 => self.waiters = OnDemand::default(),
            waiting => self.waiters.shrink_to(2 * waiting),
        }
        if self.state.shrink() {
            (self.nodes, self.grants) = Default::default();
        }
    }
}

impl Drop for LocalLock {
    fn drop(&mut self) {
        self.registry.forget(&self.address);
    }
}
