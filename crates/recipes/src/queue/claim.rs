//! Nodes whose turn has come, and whether that can still be trusted.

use std::sync::{Arc, OnceLock};

use futures_util::future::select_all;
use zookeeper_framework::background::Signal;
use zookeeper_framework::session::{Ephemeral, Lease};

use super::ticket::Ticket;

pub(crate) struct Claim {
    /// One node, or one for each permit of a semaphore.
    pub(crate) nodes: Vec<Arc<Ephemeral>>,
    pub(crate) lease: Lease,
    pub(crate) revoked: Signal,
    lost: Signal,
    cause: OnceLock<&'static str>,
}

impl Claim {
    pub(crate) const DELETED: &str = "its node was deleted";
    const LAPSED: &str =
        "ZooKeeper was out of reach for too long, the session expired, or the client was closed";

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

    /// Whether anyone has seen that it is no longer valid. This reads no clock.
    pub(crate) fn is_known_lost(&self) -> bool {
        self.lost.is_raised() || self.lease.is_known_ended()
    }

    pub(crate) async fn lost(&self) {
        // The lease too, since `watch` stops when the seat is given up.
        self.lost.or(self.lease.ended()).await;
    }

    /// Why it is no longer valid.
    pub(crate) fn cause(&self) -> &'static str {
        self.cause.get().unwrap_or(&Self::LAPSED)
    }

    /// Passes on revocations, and resolves once it has told of the claim's loss.
    pub(super) async fn watch(&self, tickets: &mut [Ticket]) {
        let deleted =
            select_all(tickets.iter_mut().map(|ticket| Box::pin(ticket.deleted(|| self.revoked.raise()))));
        let cause = tokio::select! {
            biased;
            () = self.lease.ended() => Self::LAPSED,
            _ = deleted => Self::DELETED,
        };
        let _ = self.cause.set(cause);
        self.lost.raise();
    }
}
