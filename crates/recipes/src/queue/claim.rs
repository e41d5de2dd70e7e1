//! Nodes whose turn has come, and whether that can still be trusted.

use std::sync::{Arc, OnceLock};

use futures_lite::future::or;
use futures_util::FutureExt;
use smallvec::SmallVec;
use zookeeper_framework::unstable::background::Signal;
use zookeeper_framework::unstable::session::{Ephemeral, Lease};

use super::identity;
use super::name::{Contender, NodeKind};
use super::rule::excludes;
use super::ticket::{Ticket, any_deleted};
use crate::{EventKind, LossCause, path};

pub(crate) struct Claim {
    /// One node, or one for each permit of a semaphore.
    pub(crate) nodes: SmallVec<[Arc<Ephemeral>; 1]>,
    pub(crate) lease: Lease,
    pub(crate) revoked: Signal,
    lost: Signal,
    cause: OnceLock<LossCause>,
}

impl Claim {
    pub(super) fn new(tickets: &[Ticket], lease: Lease) -> Self {
        let nodes = tickets.iter().map(|ticket| ticket.node.clone()).collect();
        let claim = Self {
            nodes,
            lease,
            revoked: Signal::default(),
            lost: Signal::default(),
            cause: OnceLock::new(),
        };
        if tickets.iter().any(|ticket| ticket.is_revoked) {
            claim.revoked.raise();
        }
        claim
    }

    pub(crate) fn zxid(&self) -> i64 {
        self.nodes[0].zxid()
    }

    #[inline]
    pub(crate) fn is_valid(&self) -> bool {
        !self.lost.is_raised() && self.lease.is_valid()
    }

    /// Whether nobody has asked for it or seen that it is lost. This reads no clock.
    pub(crate) fn may_be_passed_on(&self) -> bool {
        !(self.revoked.is_raised() || self.lost.is_raised() || self.lease.is_known_ended())
    }

    /// Resolves once it is no longer valid, even while the library's thread is blocked.
    pub(crate) async fn lost(&self) {
        self.lost.or(self.lease.ended_by_the_clock()).await;
    }

    /// Why it is no longer valid.
    pub(crate) fn cause(&self) -> LossCause {
        self.cause.get().copied().or(self.lease.cause()).unwrap_or(LossCause::Disconnected)
    }

    /// Tells its holders that it is lost. [`watch`](Self::watch) does not notice that.
    pub(crate) fn lose(&self, cause: LossCause) {
        let _ = self.cause.set(self.lease.cause().unwrap_or(cause));
        self.lost.raise();
    }

    /// Resolves once the queue has a node that ours keeps out, or can no longer be watched.
    pub(crate) async fn rival_queued(&self) {
        let node = &self.nodes[0];
        let Some(own) = Contender::parse(node.name().into()) else { return };
        while let Ok((names, changed)) = node.session().children_and_watch(path::split(node.path()).0).await {
            let mut others = names.into_iter().filter(|name| *name != own.name).filter_map(Contender::parse);
            if others.any(|other| excludes(own.kind, other.kind)) {
                return;
            }
            // A try may have come and gone by the next listing. Only a reader can have had a harmless visitor.
            if changed.await.kind != EventKind::Interrupted && own.kind != NodeKind::Read {
                return;
            }
        }
    }

    /// Passes on revocations and puts `id` back after them. Resolves once a node or the lease is gone.
    pub(super) fn watch(&self, tickets: &mut [Ticket], id: &[u8]) -> impl Future<Output = ()> {
        let on_revoked = move |node: &Ephemeral| {
            self.revoked.raise();
            identity::restore(node, id);
        };
        or(self.lease.ended(), any_deleted(tickets, on_revoked).map(|()| self.lose(LossCause::NodeDeleted)))
    }
}
