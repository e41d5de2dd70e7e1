//! Which waiter gets which node, and when another node is needed. Nothing here awaits.

use std::sync::Arc;
use std::time::Instant;

use zookeeper_framework::session::Ephemeral;

use super::Terms;
use super::line::Line;
use super::seat::{Orders, Phase, Seat, Waiter};
use super::tenure::Tenure;
use crate::hold::Grant;
use crate::queue::{Claim, Mode};

#[derive(Default)]
pub(super) struct Seating {
    /// Those who are content to share a node, in the order that they asked.
    line: Line<Waiter>,
    seats: Vec<Seat>,
    pub(super) tenures: Vec<Tenure>,
    /// New seats, each with the closing seats that it must outwait. The gate starts a task for each.
    pub(super) unstarted: Vec<(Arc<Orders>, Vec<Arc<Orders>>)>,
    last_id: u64,
}

impl Seating {
    #[inline]
    pub(super) fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// Takes a request. `writer` is the tenure of a writer that now asks to read.
    pub(super) fn admit(&mut self, waiter: Waiter, patient: bool, writer: Option<usize>) {
        let terms = waiter.terms.clone();
        if let Some(Tenure { seat, grant, .. }) = writer.map(|index| &self.tenures[index]) {
            let (seat, node) = (*seat, grant.claim.nodes[0].clone());
            // The next writer must queue behind the read node.
            self.stop_passing(seat);
            self.add_seat(terms, Some(waiter), patient, Some(node));
        } else if patient && !terms.slice.is_zero() {
            self.line.push(waiter.id, waiter);
            self.settle();
        } else if !patient && self.is_taken(terms.mode) {
            let _ = waiter.reply.send(Ok(false));
        } else {
            self.add_seat(terms, Some(waiter), patient, None);
        }
    }

    /// Takes back the request `id`, which may just have been granted.
    pub(super) fn withdraw(&mut self, id: u64) {
        if let Some(index) = self.tenures.iter().position(|tenure| tenure.id == id) {
            self.end_tenure(index);
        } else if self.line.remove(id).is_some() {
            self.settle();
        } else if let Some(seat) = self
            .seats
            .iter_mut()
            .find(|seat| matches!(&seat.phase, Phase::Bidding(Some(waiter)) if waiter.id == id))
        {
            seat.close();
        }
    }

    /// Ends a tenure, and returns the orders of its seat if that is closing.
    pub(super) fn end_tenure(&mut self, index: usize) -> Option<Arc<Orders>> {
        let Tenure { seat, grant, .. } = self.tenures.remove(index);
        if !grant.release() {
            self.stop_passing(seat);
        }
        if let Some(Seat { phase: Phase::Open { occupants, .. }, .. }) = self.seat(seat) {
            *occupants -= 1;
        }
        self.settle();
        self.seat(seat).filter(|seat| matches!(seat.phase, Phase::Closing)).map(|seat| seat.orders.clone())
    }

    /// The seat's turn has come. If nobody wants it any more, it has been told to quit.
    pub(super) fn open(&mut self, id: u64, claim: Arc<Claim>) {
        let Some(index) = self.seats.iter().position(|seat| seat.orders.seat == id) else { return };
        let seat = &mut self.seats[index];
        let Phase::Bidding(waiter) = &mut seat.phase else { return };
        let waiter = waiter.take().or_else(|| self.line.pop());
        seat.phase = Phase::Open { claim, since: Instant::now(), occupants: 0, may_pass: seat.is_shared };
        if let Some(waiter) = waiter {
            self.grant(index, waiter);
        }
        self.settle();
    }

    /// Gives up on a seat, whoever is in it, and returns the waiter that it was bidding for.
    pub(super) fn close(&mut self, id: u64) -> Option<Waiter> {
        let waiter = match self.seat(id)?.close() {
            Phase::Bidding(waiter) => waiter.or_else(|| self.line.pop()),
            _ => None,
        };
        self.settle();
        waiter
    }

    /// Gives up on a lost seat ahead of time, if no other owner is still in it.
    pub(super) fn evict(&mut self, id: u64) {
        if let Some(Seat { phase: Phase::Open { occupants: 1, .. }, .. }) = self.seat(id) {
            self.close(id);
        }
    }

    /// Forgets a seat whose nodes are gone, and tells whether it was the last.
    pub(super) fn remove(&mut self, id: u64) -> bool {
        self.seats.retain(|seat| seat.orders.seat != id);
        if self.seats.is_empty() && self.tenures.is_empty() && self.line.head().is_none() {
            // An idle gate lingers, and should take little room meanwhile.
            *self = Self { last_id: self.last_id, ..Self::default() };
        }
        self.seats.is_empty()
    }

    pub(super) fn closing(&self) -> Vec<Arc<Orders>> {
        self.seats
            .iter()
            .filter(|seat| matches!(seat.phase, Phase::Closing))
            .map(|seat| seat.orders.clone())
            .collect()
    }

    /// Whether a task that sits in `seat` is also waiting for this lock.
    pub(super) fn waits_for_itself(&self, seat: u64) -> bool {
        let bidders = self.seats.iter().filter_map(|seat| match &seat.phase {
            Phase::Bidding(waiter) => waiter.as_ref(),
            _ => None,
        });
        let waiters = self.line.iter().chain(bidders);
        let mut seated = self.tenures.iter().filter(|tenure| tenure.seat == seat && !tenure.is_owned());
        seated.any(|tenure| {
            let mode = tenure.grant.terms.mode;
            tenure.is_crowded
                || waiters
                    .clone()
                    .any(|waiter| waiter.task == tenure.task && waiter.terms.mode.excludes(mode))
        })
    }

    /// Seats whom it can, closes the seats that nobody needs, and bids for the head of the line.
    fn settle(&mut self) {
        while let Some(head) = self.line.head()
            && let Some(index) = self.seats.iter().position(|seat| seat.has_room(&head.terms))
            && let Some(head) = self.line.pop()
        {
            self.grant(index, head);
        }
        let wanted = self.line.head().map(|head| &head.terms);
        for seat in &mut self.seats {
            let is_wanted = wanted.is_some_and(|terms| terms.mode == seat.mode());
            if matches!(
                (&seat.phase, is_wanted),
                (Phase::Open { occupants: 0, .. }, _) | (Phase::Bidding(None), false)
            ) {
                seat.close();
            }
        }
        if let Some(terms) = wanted
            && !self.seats.iter().any(|seat| seat.is_promising(terms.mode))
        {
            self.add_seat(terms.clone(), None, true, None);
        }
    }

    fn grant(&mut self, index: usize, Waiter { id, task, terms, reply }: Waiter) {
        let number = self.next_id();
        let Seat { orders, phase: Phase::Open { claim, occupants, .. }, .. } = &mut self.seats[index] else {
            return;
        };
        *occupants += 1;
        self.tenures.push(Tenure::new(
            id,
            orders.seat,
            task,
            Arc::new(Grant::new(claim.clone(), terms, number)),
        ));
        // A waiter that has just been dropped withdraws next, and that ends the tenure.
        let _ = reply.send(Ok(true));
    }

    fn add_seat(
        &mut self,
        terms: Arc<Terms>,
        waiter: Option<Waiter>,
        patient: bool,
        writer: Option<Arc<Ephemeral>>,
    ) {
        let (quit, done, deleted) = Default::default();
        let orders = Arc::new(Orders { seat: self.next_id(), terms, patient, writer, quit, done, deleted });
        // A `try` must not be refused by our own nodes on their way out, and the line needs only one.
        let earlier = if patient && waiter.is_some() { Vec::new() } else { self.closing() };
        self.unstarted.push((orders.clone(), earlier));
        self.seats.push(Seat { orders, is_shared: waiter.is_none(), phase: Phase::Bidding(waiter) });
    }

    /// Whether someone in this process holds the lock, or is in line for it, in a way that excludes `mode`.
    fn is_taken(&self, mode: Mode) -> bool {
        self.seats.iter().any(|seat| matches!(seat.phase, Phase::Open { .. }) && seat.mode().excludes(mode))
            || self.line.iter().any(|waiter| waiter.terms.mode.excludes(mode))
    }

    fn stop_passing(&mut self, id: u64) {
        if let Some(Seat { phase: Phase::Open { may_pass, .. }, .. }) = self.seat(id) {
            *may_pass = false;
        }
    }

    fn seat(&mut self, id: u64) -> Option<&mut Seat> {
        self.seats.iter_mut().find(|seat| seat.orders.seat == id)
    }
}
