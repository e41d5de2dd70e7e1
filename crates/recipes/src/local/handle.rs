//! A way to one lock. Every public lock is made of one or more of these.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use zookeeper_framework::unstable::RecipeSupport;

use super::acquisition::{Acquisition, Held};
use super::caller;
use super::grant::Grant;
use super::lock::{Inner, LocalLock, Spec};
use super::registry::Registry;
use super::state::{Caller, Owner, Reuse};
use super::wait::{Call, Limit};
use crate::queue::Mode;
use crate::{Client, Error, Result, participant, path};

const DEFAULT_REUSE: Reuse = Reuse { slice: Duration::from_millis(10), keep: Duration::ZERO };

/// One lock, as asked for in a certain way. Dropping it ends the `acquire`s that were made through it.
pub struct Handle {
    pub(super) lock: Arc<LocalLock>,
    pub(crate) spec: Arc<Spec>,
    pub(super) acquired: Vec<Held>,
}

impl Handle {
    pub(crate) fn new(client: &Client, path: &str, mode: Mode) -> Result<Self> {
        path::validate(path)?;
        let (client, data) = (client.clone(), participant::this_process());
        let spec = Spec {
            client,
            path: path.into(),
            mode,
            reuse: DEFAULT_REUSE,
            data,
            is_leadership: false,
            spans_namespaces: false,
        };
        Ok(Self { lock: Registry::open(&spec)?, spec: Arc::new(spec), acquired: Vec::new() })
    }

    /// The same handle, asking in another way.
    pub(crate) fn with(mut self, change: impl FnOnce(&mut Spec)) -> Self {
        change(Arc::make_mut(&mut self.spec));
        self
    }

    /// Orders the locks of one client as every process does. It is equal for handles to the same lock.
    pub(crate) fn address(&self) -> &(impl Ord + use<>) {
        &self.lock.address
    }

    /// Takes the lock for a guard or a body.
    pub(crate) async fn enter(&self, call: Call) -> Result<Acquisition> {
        let acquisition =
            |held| Acquisition { lock: self.lock.clone(), spec: self.spec.clone(), held: Some(held) };
        if let Some(held) = caller::current(|caller, waker| self.try_nest(&call, caller, waker)).await {
            return Ok(acquisition(held));
        }
        self.wait(&call).await.map(acquisition)
    }

    /// Takes the lock for the calling task, until `release` or the handle's drop.
    #[inline]
    pub(crate) async fn acquire(&mut self, limit: Limit) -> Result<()> {
        let call = Call::new(Owner::Task, limit);
        let nest = |caller: &Caller<'_>, waker: &Waker| {
            self.try_nest(&call, caller, waker).map(|held| self.acquired.push(held))
        };
        if caller::current(nest).await.is_none() {
            let held = self.wait(&call).await?;
            self.acquired.push(held);
        }
        Ok(())
    }

    /// Undoes the calling task's latest `acquire` through this handle.
    #[inline]
    pub(crate) async fn release(&mut self) -> Result<()> {
        let task = caller::with_task(|caller| caller.task);
        let Some(latest) = self.acquired.iter().rposition(|held| held.task == task) else {
            return Err(Error::NotOwner { path: self.spec.path.clone() });
        };
        // Unlike `remove`, this costs nothing for the last one.
        self.acquired[latest..].rotate_left(1);
        let latest = self.acquired.pop().expect("it has just been found");
        match latest.release(&self.lock, &self.spec)? {
            Some(deletion) => Box::pin(deletion.finish(&self.spec)).await,
            None => Ok(()),
        }
    }

    /// The valid grant that the calling task has through `with_lock` or `acquire`.
    pub(crate) fn own_grant(&self) -> Option<Arc<Grant>> {
        let first = |inner: &mut Inner, caller: &Caller<'_>| {
            inner.state.owned_by(self.spec.mode, caller).next().map(|(grant, _)| inner.grants[grant].clone())
        };
        caller::with_task(|caller| self.lock.with(|inner| first(inner, caller)))
            .filter(|grant| grant.is_held())
    }

    pub(crate) fn own_count(&self) -> usize {
        let sum = |caller: &Caller<'_>| {
            self.lock.with(|inner| inner.state.owned_by(self.spec.mode, caller).map(|(_, count)| count).sum())
        };
        self.own_grant().map_or(0, |_| caller::with_task(sum))
    }

    /// Whether anyone holds the lock in this handle's mode, through its client.
    pub(crate) fn is_held(&self) -> bool {
        let node = self
            .lock
            .with(|inner| inner.state.node_held_in(self.spec.mode).map(|id| inner.nodes[id].0.clone()));
        node.is_some_and(|node| node.claim.get().is_some_and(|claim| claim.is_valid()))
    }

    /// Whether a try is likely to succeed: nobody here has or wants the lock, and it was free last time.
    pub(crate) fn looks_free(&self) -> bool {
        // A semaphore's try can stand at the turnstile for a while.
        !matches!(self.spec.mode, Mode::Permits { .. })
            && !self.lock.queues.had_to_wait()
            && !self.lock.with(|inner| inner.state.is_in_use_against(self.spec.mode))
    }

    /// Waits for the nodes that are on their way out, unless the server is out of reach.
    pub(crate) async fn deletions_finished(&self) -> Result<()> {
        for node in self.lock.with(|inner| inner.all_leaving()) {
            tokio::select! {
                biased;
                () = node.gone.raised() => {}
                error = self.spec.client.gives_up_for_good(&self.spec.path) => return Err(error),
            }
        }
        Ok(())
    }
}

impl Acquisition {
    /// Takes the read lock in the place of this write lock, which stays held.
    pub(crate) async fn also_read(&self, owner: Owner) -> Result<Self> {
        let writer = Handle { lock: self.lock.clone(), spec: self.spec.clone(), acquired: Vec::new() };
        let mut call = Call::new(owner, Limit::None);
        call.from = self.held.as_ref().map(Held::id);
        writer.with(|spec| spec.mode = Mode::Read).enter(call).await
    }
}

impl Clone for Handle {
    fn clone(&self) -> Self {
        Self { lock: self.lock.clone(), spec: self.spec.clone(), acquired: Vec::new() }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        while let Some(held) = self.acquired.pop() {
            held.end(&self.lock, &self.spec);
        }
    }
}

impl std::fmt::Debug for Handle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?} {:?}", self.spec.mode, self.spec.path)
    }
}
