//! The callers that wait for room in one lane.
//!
//! Room is *offered* to a waiter, and is kept for it until it is polled. It may never be, as in a stream that
//! its reader has left alone, so offers can be withdrawn. Such a waiter then competes again when it wakes.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::sync::oneshot;

use super::window::{Sample, Tally, Window};
use super::{Lane, Load};

/// An offer names the round that it was made in. Those of earlier rounds have been withdrawn.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Offer(u64);

pub(super) struct Queue {
    lane: Lane,
    window: Window,
    in_flight: Tally,
    offered: Tally,
    round: Offer,
    waiters: VecDeque<(Load, oneshot::Sender<Offer>)>,
    newest_is_next: bool,
    /// The calls that wait, or have been let in and have not returned.
    calls: usize,
    has_moved: bool,
}

impl Queue {
    pub(super) fn new(lane: Lane, session_timeout: Duration) -> Self {
        Self {
            lane,
            window: Window::new(lane, session_timeout),
            in_flight: Tally::default(),
            offered: Tally::default(),
            round: Offer::default(),
            waiters: VecDeque::new(),
            newest_is_next: false,
            calls: 0,
            has_moved: false,
        }
    }

    pub(super) fn is_crowded(&self) -> bool {
        !self.waiters.is_empty()
    }

    /// Takes a new call, which may be sent at once unless this gives something to wait for.
    pub(super) fn arrive(&mut self, load: Load) -> Option<oneshot::Receiver<Offer>> {
        self.calls += 1;
        if self.lane == Lane::Direct || (!self.is_crowded() && self.has_room_for(load)) {
            return None;
        }
        let (sender, offer) = oneshot::channel();
        self.waiters.push_back((load, sender));
        self.make_offers();
        Some(offer)
    }

    /// Takes up an offer, with the same outcome as [`arrive`](Self::arrive).
    pub(super) fn accept(&mut self, offer: Offer, load: Load) -> Option<oneshot::Receiver<Offer>> {
        // Other offers do not count against a late caller, or a slow runtime would be late for every one.
        if self.release(offer, load) || self.window.holds(self.in_flight.with(load)) {
            return None;
        }
        let (sender, offer) = oneshot::channel();
        self.waiters.push_front((load, sender));
        Some(offer)
    }

    /// Frees the room of an offer. `false` if it had been withdrawn.
    pub(super) fn release(&mut self, offer: Offer, load: Load) -> bool {
        if offer == self.round {
            self.offered = self.offered.without(load);
        }
        offer == self.round
    }

    /// Counts a request as in flight, and gives all that now is.
    pub(super) fn send(&mut self, load: Load) -> Tally {
        (self.in_flight, self.has_moved) = (self.in_flight.with(load), true);
        self.in_flight
    }

    pub(super) fn retire(&mut self, load: Load) {
        self.in_flight = self.in_flight.without(load);
    }

    pub(super) fn learn(&mut self, sample: &Sample) {
        let is_crowded = self.is_crowded();
        self.window.learn(sample, is_crowded);
    }

    /// Ends a call, whatever became of it.
    pub(super) fn depart(&mut self) {
        self.calls -= 1;
        if self.calls == 0 {
            self.window.rest();
        }
    }

    /// Withdraws the offers if callers wait and nothing has been sent since the last call. Says if it did.
    pub(super) fn withdraw_if_stalled(&mut self) -> bool {
        let is_stalled = !std::mem::take(&mut self.has_moved) && self.is_crowded();
        if is_stalled {
            (self.round.0, self.offered) = (self.round.0 + 1, Tally::default());
            self.make_offers();
        }
        is_stalled
    }

    pub(super) fn make_offers(&mut self) {
        while let Some((load, waiter)) =
            if self.newest_is_next { self.waiters.back() } else { self.waiters.front() }
        {
            if !waiter.is_closed() && !self.has_room_for(*load) {
                return;
            }
            let next = if self.newest_is_next { self.waiters.pop_back() } else { self.waiters.pop_front() };
            if let Some((load, waiter)) = next
                && waiter.send(self.round).is_ok()
            {
                self.offered = self.offered.with(load);
            }
            // Served from both ends, a new waiter for a lock passes the thousands of watches that are being
            // set again, and yet those all get their turn.
            self.newest_is_next ^= self.lane == Lane::SessionReads;
        }
    }

    /// Gives up the waiters. Dropping them tells them that the link is down.
    pub(super) fn close(&mut self) -> impl Sized + use<> {
        std::mem::take(&mut self.waiters)
    }

    fn has_room_for(&self, load: Load) -> bool {
        self.window.holds(self.in_flight.and(self.offered).with(load))
    }
}
