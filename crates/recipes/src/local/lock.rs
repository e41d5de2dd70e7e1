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
use super::node::{self, Node};
use super::registry::{Address, Registry};
use super::small_map::SmallMap;
use super::state::{Action, Ask, Caller, Entered, GrantId, LockState, NodeId, RequestId, Reuse};
use crate::queue::{Mode, Queues};
use crate::{Client, Error, observe};

/// Which lock a handle stands for, and how it asks for it.
#[derive(Clone, Debug)]
pub(crate) struct Spec {
    pub(crate) client: Client,
    pub(crate) path: String,
    pub(crate) mode: Mode,
    pub(crate) reuse: Reuse,
    pub(crate) data: Arc<[u8]>,
    /// A leader's term has no end to wait for, so a closing client ends it at once.
    pub(crate) is_leadership: bool,
    /// Whether it is one of a multi-lock's, whose namespaces differ.
    pub(crate) spans_namespaces: bool,
}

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
    pub(super) waiters: FxHashMap<RequestId, Waiter>,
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
    Start(Arc<Node>),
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

    fn run(self: &Arc<Self>, effect: Effect) {
        match effect {
            Effect::Wake(waker) => contain_panic(|| waker.wake()),
            // The task ends with its node, which goes when nobody holds it or waits for it.
            Effect::Start(node) => background::spawn(node::run(self.clone(), node)).detach(),
            Effect::Stop(node) => node.unwanted.raise(),
            Effect::StartIdleTimer(node) => node.fell_idle.notify_one(),
            Effect::StartTimer => self.registry.tick_later(self),
            Effect::WarnOfSelfWait(spec) => contain_panic(|| observe::self_wait(&spec.path)),
        }
    }
}

/// Runs a waker or a log subscriber. If it panics, those who come after it must still be served.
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
                let node = Arc::new(Node::new(id, &waiters[&request], beside));
                nodes.insert(id, (node.clone(), None));
                Some(Effect::Start(node))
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
        self.waiters.shrink_to(2 * self.waiters.len());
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
