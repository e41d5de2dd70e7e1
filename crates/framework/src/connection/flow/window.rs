//! How much one lane may have in flight.
//!
//! A connection's replies come in order, so whatever is in flight delays the next heartbeat. A window aims
//! to keep that delay short. It opens while replies are prompt, and closes when they are not.
//!
//! The size of a node is unknown until it has been read, and may be a megabyte. So each burst of reads
//! starts with only a few such *blind* ones, and more follow as their replies come.

use std::time::Duration;

use super::{Lane, Load};

const MOST_REQUESTS: usize = 512;
const MOST_BLIND: usize = 128;
const LEAST_BYTES: usize = 64 << 10;
const MOST_BYTES: usize = 4 << 20;
const MOST_DELAY: Duration = Duration::from_millis(100);

/// How many nodes a burst of a user's reads begins with: one for each 2 s of the session timeout. Even if
/// each has a megabyte, a link of 2.5 MB/s then carries them in a fifth of that timeout.
pub(crate) fn first_blind_reads(session_timeout: Duration) -> usize {
    (session_timeout.as_secs() as usize / 2).clamp(2, 16)
}

/// The sum of some loads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Tally {
    requests: usize,
    bytes: usize,
    blind: usize,
}

impl Tally {
    pub(super) fn with(self, load: Load) -> Self {
        self.and(Self { requests: 1, bytes: load.bytes(), blind: load.blind() })
    }

    pub(super) fn without(self, load: Load) -> Self {
        Self {
            requests: self.requests - 1,
            bytes: self.bytes - load.bytes(),
            blind: self.blind - load.blind(),
        }
    }

    pub(super) fn and(self, other: Self) -> Self {
        Self {
            requests: self.requests + other.requests,
            bytes: self.bytes + other.bytes,
            blind: self.blind + other.blind,
        }
    }
}

/// What an answered request shows.
pub(super) struct Sample {
    pub(super) load: Load,
    /// What the lane had in flight once it was sent.
    pub(super) in_flight: Tally,
    pub(super) reply: usize,
    /// How long it took, and the least that any request on the connection has taken.
    pub(super) latency: Duration,
    pub(super) fastest: Duration,
}

#[derive(Debug)]
pub(super) struct Window {
    /// What this lane may add to a round trip.
    delay: Duration,
    first_blind: usize,
    byte_limit: usize,
    blind_limit: usize,
    /// What a blind read is taken to bring: as much as the largest of the recent ones.
    usual_reply: usize,
}

impl Window {
    pub(super) fn new(lane: Lane, session_timeout: Duration) -> Self {
        // A lock's nodes are small, and a waiter reads several in one round trip.
        let first_blind = if lane == Lane::User { first_blind_reads(session_timeout) } else { MOST_BLIND };
        let delay = MOST_DELAY.min(session_timeout / 40);
        Self { delay, first_blind, byte_limit: LEAST_BYTES, blind_limit: first_blind, usual_reply: 0 }
    }

    /// Whether `tally` may be in flight at once. One request always may.
    pub(super) fn holds(&self, tally: Tally) -> bool {
        tally.requests == 1
            || (tally.requests <= MOST_REQUESTS
                && tally.blind <= self.blind_limit
                && self.weigh(tally) <= self.byte_limit)
    }

    /// Takes in an answer. `is_crowded` says that requests are waiting for room.
    pub(super) fn learn(&mut self, sample: &Sample, is_crowded: bool) {
        if let blind @ 1.. = sample.load.blind() {
            self.usual_reply = (sample.reply / blind).max(self.usual_reply - self.usual_reply / 8);
            if is_crowded {
                self.blind_limit = MOST_BLIND.min(self.blind_limit + 3 * blind);
            } else if self.blind_limit > self.first_blind.max(2 * sample.in_flight.blind) {
                // A client that is never quite idle must not meet its next burst with the last one's window.
                self.blind_limit -= 1;
            }
        }
        // So much went through in `latency`, which tells what would have in the time allowed.
        let carried = self.weigh(sample.in_flight);
        let share = (sample.fastest + self.delay).div_duration_f64(sample.latency);
        let fitting = (carried as f64 * share.min(2.0)) as usize;
        let limit = if share < 1.0 { self.byte_limit.min(fitting) } else { self.byte_limit.max(fitting) };
        self.byte_limit = limit.clamp(LEAST_BYTES, MOST_BYTES);
    }

    /// Forgets a burst that has ended. It says nothing of the next one's nodes, or of the network by then.
    pub(super) fn rest(&mut self) {
        (self.byte_limit, self.blind_limit, self.usual_reply) = (LEAST_BYTES, self.first_blind, 0);
    }

    fn weigh(&self, tally: Tally) -> usize {
        tally.bytes.saturating_add(tally.blind.saturating_mul(self.usual_reply))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use proptest::prelude::*;

    use super::*;

    const GET: Load = Load::Fetch { request: 50, nodes: 1, reply: None };
    const T: Duration = Duration::from_secs(6);

    /// Reads 2,000 nodes of `size` bytes as fast as a window allows. Gives the longest that the link was
    /// booked ahead, and the most reads in flight.
    fn read_many(size: usize, rate: u32, round_trip: Duration) -> (Duration, usize) {
        let mut window = Window::new(Lane::User, T);
        let (mut now, mut free_at, mut fastest) = (Duration::ZERO, Duration::ZERO, Duration::MAX);
        let (mut tally, mut in_flight, mut worst) = (Tally::default(), VecDeque::new(), (Duration::ZERO, 0));
        for _ in 0..2000 {
            while window.holds(tally.with(GET)) {
                tally = tally.with(GET);
                free_at = free_at.max(now) + Duration::from_secs((size + GET.bytes()) as u64) / rate;
                in_flight.push_back((now, free_at + round_trip, tally));
                worst = (worst.0.max(free_at - now), worst.1.max(tally.requests));
            }
            let (sent, answered, in_flight) = in_flight.pop_front().unwrap();
            (now, tally, fastest) = (answered, tally.without(GET), fastest.min(answered - sent));
            window.learn(&Sample { load: GET, in_flight, reply: size, latency: now - sent, fastest }, true);
        }
        worst
    }

    #[test]
    fn small_reads_on_a_wide_link_fill_the_window() {
        assert_eq!(read_many(1000, 100_000_000, Duration::from_millis(20)).1, MOST_BLIND);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_link_is_booked_far_ahead(
            size in prop_oneof![0..2000_usize, 0..=1_000_000_usize],
            rate in prop_oneof![2_500_000..5_000_000_u32, 2_500_000..1_000_000_000_u32],
            millis in 0..100_u64,
        ) {
            let (backlog, _) = read_many(size, rate, Duration::from_millis(millis));
            prop_assert!(backlog <= T / 5 + Duration::from_millis(1), "{:?}", backlog);
        }
    }
}
