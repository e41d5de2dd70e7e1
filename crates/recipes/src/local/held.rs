//! One hold in a caller's hands, and its release.

use std::sync::Arc;
use std::task::Waker;

use zookeeper_framework::unstable::RecipeSupport;

use super::caller::next_stamp;
use super::grant::Grant;
use super::lock::{Inner, contain_panic};
use super::node::Node;
use super::spec::Spec;
use super::state::{Ask, Branch, Caller, Entered, HoldId, Owner, Released, Task};
use crate::{Error, LossCause, Result, observe};

/// A hold that has begun. Whoever has it must end it once.
#[must_use]
pub(crate) struct Held {
    pub(crate) key: HoldKey,
    pub(crate) grant: Arc<Grant>,
    pub(super) task: Task,
}

/// What tells a hold from the others on its grant.
///
/// Ending the hold only borrows the key, since moving it would take a tenth of a nested call's time. Its owner must
/// drop it straight afterwards.
pub(crate) struct HoldKey {
    entered: Entered,
    /// A waker's address names a stream's child only while that waker lives.
    _waker: Option<Waker>,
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
        let key = HoldKey { entered, _waker: is_known_by_branch.then(|| waker.clone()) };
        Self { key, grant, task: caller.task }
    }

    /// Ends the hold, and tells its owner nothing.
    pub(super) fn end(self, spec: &Spec) {
        self.key.end(&self.grant, spec);
    }
}

impl HoldKey {
    #[inline]
    pub(super) fn id(&self) -> HoldId {
        self.entered.hold
    }

    /// Ends a hold that has been lost, and gives the error for its owner, who may then acquire afresh.
    #[cold]
    pub(crate) fn end_lost(&self, grant: &Arc<Grant>, spec: &Spec) -> Error {
        let error = grant.lost_error(&spec.path);
        spec.lock.with(|inner| {
            inner.state.node_lost(grant.node);
            inner.state.told_of_loss(self.entered.grant, next_stamp());
        });
        self.end(grant, spec);
        error
    }

    /// Ends the hold, without a look at whether it has been lost.
    ///
    /// No waker or log makes it unwind, since the caller would then end this hold twice, or its others never.
    #[inline]
    pub(crate) fn end(&self, grant: &Arc<Grant>, spec: &Spec) -> Option<Deletion> {
        let entered = self.entered;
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
        let (Released { ends_grant, is_out_of_order }, leaving) =
            spec.lock.with_outcome(release, |inner, released| {
                (released, released.ends_grant.then(|| inner.leaving(grant.node)).flatten())
            });
        if ends_grant {
            contain_panic(|| grant.released.raise());
            contain_panic(|| observe::released(&spec.path, spec.mode, grant.token, &grant.stopwatch));
        }
        if is_out_of_order {
            contain_panic(|| observe::out_of_order(&spec.path));
        }
        leaving.map(|node| Deletion { node, grant: grant.clone() })
    }
}

impl Deletion {
    /// Waits until the node is gone. An error leaves the deletion to go on in the background.
    pub(crate) async fn finish(self, Spec { client, path, .. }: &Spec) -> Result<()> {
        let unconfirmed = || Error::ConnectionLoss {
            path: path.clone(),
            cause: "the release has not been confirmed".into(),
        };
        tokio::select! {
            biased;
            deleted = self.node.gone.wait() => match deleted.as_ref().map_err(Box::as_ref) {
                Ok(true) => Ok(()),
                Ok(false) => Err(Error::LockLost { path: path.clone(), cause: LossCause::NodeDeleted }),
                // The lease ended with the session, and a caller who woke sooner would have seen that first.
                Err(Error::SessionExpired { .. } | Error::OutcomeUnknown { .. }) => Err(unconfirmed()),
                Err(error) => Err(error.clone()),
            },
            error = client.gives_up_for_good(path) => Err(error),
            () = self.grant.claim.lease.ended_by_the_clock() => Err(unconfirmed()),
        }
    }
}
