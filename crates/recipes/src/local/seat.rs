//! A seat, and whom it can take.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use tokio::sync::oneshot;
use zookeeper_framework::background::Signal;
use zookeeper_framework::session::Ephemeral;

use super::Terms;
use super::owner::Task;
use crate::queue::{Claim, Mode};
use crate::{Error, Result};

/// `true` once a tenure with the waiter's id has begun, and `false` for a refused `try`. The error is boxed
/// because every waiter has room for a reply.
pub(super) type Reply = Result<bool, Box<Error>>;

pub(super) struct Waiter {
    pub(super) id: u64,
    pub(super) task: Task,
    pub(super) terms: Arc<Terms>,
    pub(super) reply: oneshot::Sender<Reply>,
}

/// A seat's orders, shared with the task that keeps it.
pub(super) struct Orders {
    pub(super) seat: u64,
    pub(super) terms: Arc<Terms>,
    pub(super) patient: bool,
    /// The write node whose place a downgrading reader takes.
    pub(super) writer: Option<Arc<Ephemeral>>,
    pub(super) quit: Signal,
    /// Raised once the seat's nodes are gone, after `deleted` has been set.
    pub(super) done: Signal,
    pub(super) deleted: OnceLock<Result<bool>>,
}

/// One of this client's nodes, from the bid for it to its deletion.
pub(super) struct Seat {
    pub(super) orders: Arc<Orders>,
    /// Whether it serves the line, rather than the one request that it was made for.
    pub(super) is_shared: bool,
    pub(super) phase: Phase,
}

pub(super) enum Phase {
    /// In the server's queue: for this waiter, or for whoever heads the line by then.
    Bidding(Option<Waiter>),
    Open {
        claim: Arc<Claim>,
        since: Instant,
        occupants: usize,
        may_pass: bool,
    },
    Closing,
}

impl Seat {
    pub(super) fn mode(&self) -> Mode {
        self.orders.terms.mode
    }

    pub(super) fn close(&mut self) -> Phase {
        self.orders.quit.raise();
        std::mem::replace(&mut self.phase, Phase::Closing)
    }

    /// Whether a request on `terms` can have this node now. The waiter checks the lease when it accepts.
    pub(super) fn has_room(&self, terms: &Terms) -> bool {
        let Phase::Open { claim, since, occupants, may_pass: true } = &self.phase else {
            return false;
        };
        self.mode() == terms.mode
            && (*occupants == 0 || terms.mode == Mode::Read)
            && since.elapsed() < terms.slice.min(self.orders.terms.slice)
            && !claim.revoked.is_raised()
            && !claim.is_known_lost()
    }

    /// Whether the line should wait for this seat, rather than for a new one.
    pub(super) fn is_promising(&self, mode: Mode) -> bool {
        self.is_shared
            && self.mode() == mode
            && match self.phase {
                Phase::Bidding(_) => true,
                Phase::Open { .. } => mode.excludes(mode),
                Phase::Closing => false,
            }
    }
}
