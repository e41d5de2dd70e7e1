//! One hold in a caller's hands, and its release.

use std::sync::Arc;
use std::task::Waker;

use zookeeper_framework::unstable::RecipeSupport;

use super::caller::next_stamp;
use super::grant::Grant;
use super::lock::{Inner, LocalLock, Spec};
use super::node::Node;
use super::state::{Ask, Branch, Caller, Entered, HoldId, Owner, Released, Task};
use crate::{Error, LossCause, Result, observe};

/// A hold that has not been released. Whoever has it must see to that.
#[must_use]
pub(super) struct Held {
    entered: Entered,
    pub(super) grant: Arc<Grant>,
    pub(super) task: Task,
    /// A waker's address names a stream's child only while that waker lives.
    _waker: Option<Waker>,
}

/// A hold that is released when it is dropped.
pub(crate) struct Acquisition {
    pub(super) lock: Arc<LocalLock>,
    pub(crate) spec: Arc<Spec>,
    pub(super) held: Option<Held>,
}

/// The deletion that a release has set off.
pub(crate) struct Deletion {
    node: Arc<Node>,
    grant: Arc<Grant>,
}

impl Held {
    #[inline]
    pub(super) fn new(
        entered: Entered,
        grant: Arc<Grant>,
        ask: &Ask,
        caller: &Caller<'_>,
        waker: &Waker,
    ) -> Self {
        let is_known_by_branch =
            caller.branch != Branch::Root && matches!(ask.owner, Owner::Task | Owner::Guard);
        Self { entered, grant, task: caller.task, _waker: is_known_by_branch.then(|| waker.clone()) }
    }

    #[inline]
    pub(super) fn id(&self) -> HoldId {
        self.entered.hold
    }

    /// Ends the hold, and reports if it had been lost. The owner may then acquire afresh.
    #[inline]
    pub(super) fn release(self, lock: &Arc<LocalLock>, spec: &Spec) -> Result<Option<Deletion>> {
        let was_held = self.grant.check(&spec.path);
        if was_held.is_err() {
            lock.with(|inner| {
                inner.state.node_lost(self.grant.node);
                inner.state.told_of_loss(self.entered.grant, next_stamp());
            });
        }
        let deletion = self.end(lock, spec);
        was_held.map(|()| deletion)
    }

    /// Ends the hold, and tells its owner nothing.
    #[inline]
    pub(super) fn end(self, lock: &Arc<LocalLock>, spec: &Spec) -> Option<Deletion> {
        let Self { entered, grant, .. } = self;
        let release = |inner: &mut Inner| {
            let released = inner.state.release(entered);
            if released.ends_grant {
                inner.grants.remove(entered.grant);
                if !grant.release() {
                    inner.state.stop_passing(grant.node);
                }
            }
            released
        };
        let (Released { ends_grant, is_out_of_order }, leaving) = lock
            .with_outcome(release, |inner, released| {
                (released, released.ends_grant.then(|| inner.leaving(grant.node)).flatten())
            });
        if ends_grant {
            grant.released.raise();
            observe::released(&spec.path, spec.mode, grant.token, &grant.stopwatch);
        }
        if is_out_of_order {
            observe::out_of_order(&spec.path);
        }
        leaving.map(|node| Deletion { node, grant })
    }
}

impl Acquisition {
    pub(crate) fn grant(&self) -> &Arc<Grant> {
        &self.held.as_ref().expect("only a release takes the hold").grant
    }

    /// Ends the hold, even if the result is `LockLost`. The future waits until the node is gone.
    pub(crate) fn release(mut self) -> Result<Option<impl Future<Output = Result<()>> + use<>>> {
        let Some(held) = self.held.take() else { return Ok(None) };
        let deletion = held.release(&self.lock, &self.spec)?;
        Ok(deletion.map(|deletion| Box::pin(async move { deletion.finish(&self.spec.clone()).await })))
    }
}

impl Drop for Acquisition {
    fn drop(&mut self) {
        if let Some(held) = self.held.take() {
            held.end(&self.lock, &self.spec);
        }
    }
}

impl Deletion {
    /// Waits until the node is gone. An error leaves the deletion to go on in the background.
    pub(super) async fn finish(self, Spec { client, path, .. }: &Spec) -> Result<()> {
        let unconfirmed = || Error::ConnectionLoss {
            path: path.clone(),
            cause: "the release has not been confirmed".into(),
        };
        tokio::select! {
            biased;
            () = self.node.gone.raised() => match self.node.deletion() {
                Some(Ok(true)) => Ok(()),
                Some(Ok(false)) => Err(Error::LockLost { path: path.clone(), cause: LossCause::NodeDeleted }),
                // The lease ended with the session, and a caller who woke sooner would have seen that first.
                Some(Err(Error::SessionExpired { .. } | Error::OutcomeUnknown { .. })) | None => Err(unconfirmed()),
                Some(Err(error)) => Err(error),
            },
            error = client.gives_up_for_good(path) => Err(error),
            () = self.grant.claim.lease.ended_by_the_clock() => Err(unconfirmed()),
        }
    }
}
