//! A way to one lock. Every public lock is made of one or more of these.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use zookeeper_framework::unstable::RecipeSupport;

use super::caller;
use super::grant::Grant;
use super::held::Held;
use super::lock::Inner;
use super::registry::Registry;
use super::spec::Spec;
use super::state::{Caller, Owner, Reuse, Span, Task};
use super::wait::{Call, Limit};
use crate::queue::Mode;
use crate::{Client, Error, Result, participant, path};

const DEFAULT_SLICE: Duration = Duration::from_millis(10);

/// One lock, as asked for in a certain way. Dropping it ends the `acquire`s that were made through it.
pub struct Handle {
    pub(crate) spec: Arc<Spec>,
    pub(super) acquired: Vec<Held>,
}

impl Handle {
    pub(crate) fn new(client: &Client, path: &str, mode: Mode) -> Result<Self> {
        path::validate(path)?;
        let spec = Spec {
            lock: Registry::open(client, path, mode)?,
            client: client.clone(),
            path: path.into(),
            mode,
            reuse: Reuse { slice: Span::of(DEFAULT_SLICE), ..Reuse::default() },
            data: participant::this_process(),
            is_leadership: false,
            spans_namespaces: false,
        };
        Ok(Self::of(Arc::new(spec)))
    }

    pub(crate) fn of(spec: Arc<Spec>) -> Self {
        Self { spec, acquired: Vec::new() }
    }

    /// The same handle, asking in another way.
    pub(crate) fn with(mut self, change: impl FnOnce(&mut Spec)) -> Self {
        change(Arc::make_mut(&mut self.spec));
        self
    }

    /// Orders the locks of one client as every process does. It is equal for handles to the same lock.
    pub(crate) fn address(&self) -> &(impl Ord + use<>) {
        &self.spec.lock.address
    }

    /// Takes the lock for a guard or a body.
    #[inline]
    pub(crate) async fn enter(&self, call: &Call) -> Result<Held> {
        match caller::current(|caller, waker| self.try_nest(call, caller, waker)).await {
            Some(held) => Ok(held),
            None => self.wait(call).await,
        }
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
        if self.acquired.last().is_none_or(|held| held.task != task) {
            self.put_latest_last(task)?;
        }
        let latest = self.acquired.len() - 1;
        let Held { key, grant, .. } = &self.acquired[latest];
        if !grant.is_held() {
            let lost = key.end_lost(grant, &self.spec);
            self.acquired.truncate(latest);
            return Err(lost);
        }
        let deletion = key.end(grant, &self.spec);
        self.acquired.truncate(latest);
        let Some(deletion) = deletion else { return Ok(()) };
        Box::pin(deletion.finish(&self.spec)).await
    }

    /// For a handle that has been passed between tasks.
    #[cold]
    fn put_latest_last(&mut self, task: Task) -> Result<()> {
        let latest = self.acquired.iter().rposition(|held| held.task == task);
        let latest =
            self.acquired.remove(latest.ok_or_else(|| Error::NotOwner { path: self.spec.path.clone() })?);
        self.acquired.push(latest);
        Ok(())
    }

    /// The valid grant that the calling task has through `with_lock` or `acquire`.
    pub(crate) fn own_grant(&self) -> Option<Arc<Grant>> {
        let first = |inner: &mut Inner, caller: &Caller<'_>| {
            inner.state.owned_by(self.spec.mode, caller).next().map(|(grant, _)| inner.grants[grant].clone())
        };
        caller::with_task(|caller| self.spec.lock.with(|inner| first(inner, caller)))
            .filter(|grant| grant.is_held())
    }

    pub(crate) fn own_count(&self) -> usize {
        let sum = |caller: &Caller<'_>| {
            self.spec
                .lock
                .with(|inner| inner.state.owned_by(self.spec.mode, caller).map(|(_, count)| count).sum())
        };
        self.own_grant().map_or(0, |_| caller::with_task(sum))
    }

    /// Whether anyone holds the lock in this handle's mode, through its client.
    pub(crate) fn is_held(&self) -> bool {
        let node = self
            .spec
            .lock
            .with(|inner| inner.state.node_held_in(self.spec.mode).map(|id| inner.nodes[id].0.clone()));
        node.is_some_and(|node| node.claim.get().is_some_and(|claim| claim.is_valid()))
    }

    /// Whether a try is likely to succeed: nobody here has or wants the lock, and it was free last time.
    pub(crate) fn looks_free(&self) -> bool {
        // A semaphore's try can stand at the turnstile for a while.
        !matches!(self.spec.mode, Mode::Permits { .. })
            && !self.spec.lock.queues.had_to_wait()
            && !self.spec.lock.with(|inner| inner.state.is_in_use_against(self.spec.mode))
    }

    /// Waits for the nodes that are on their way out, unless the server is out of reach.
    pub(crate) async fn deletions_finished(&self) -> Result<()> {
        for node in self.spec.lock.with(|inner| inner.all_leaving()) {
            tokio::select! {
                biased;
                _ = node.gone.wait() => {}
                error = self.spec.client.gives_up_for_good(&self.spec.path) => return Err(error),
            }
        }
        Ok(())
    }
}

impl Clone for Handle {
    fn clone(&self) -> Self {
        Self::of(self.spec.clone())
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        while let Some(held) = self.acquired.pop() {
            held.end(&self.spec);
        }
    }
}

impl std::fmt::Debug for Handle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?} {:?}", self.spec.mode, self.spec.path)
    }
}
