//! How lately the leader has heard of a session, which is what its expiry counts from.
//!
//! A follower passes writes on at once, but tells the leader which sessions were active only every half
//! tick, and that can be T/4 of a session timeout T. So when a write sent at `s` commits:
//!
//! - If the session was active at least every T/8, it was in the last report, and the leader has heard of
//!   it no earlier than `s - T/4`.
//! - If it was silent for a longer G, the last report may have fallen into that silence, and the bound is
//!   `s - min(2G, G + T/4)`. That lasts until T/4 after the silence.
//! - Attaching to a server tells the leader directly.

use std::time::Duration;

use crate::platform::clock::Moment;

#[derive(Debug)]
pub(super) struct Contact {
    /// T/4.
    lag: u64,
    /// When the present connection was dialed.
    attached: Moment,
    /// When the last answered write or heartbeat was sent.
    heard: Moment,
    /// What recent silences take off a write's worth, and until when.
    discount: u64,
    discount_until: Moment,
}

impl Contact {
    pub(super) fn new(timeout: Duration, dialed: Moment) -> Self {
        let lag = (timeout / 4).as_nanos() as u64;
        Self { lag, attached: dialed, heard: dialed, discount: 0, discount_until: 0 }
    }

    pub(super) fn heard(&self) -> Moment {
        self.heard
    }

    pub(super) fn attach(&mut self, dialed: Moment) {
        self.attached = dialed;
    }

    /// Notes an answer. Returns the request's worth, if it was a write: a moment that the leader's
    /// knowledge is at most T/4 behind.
    pub(super) fn answer(&mut self, sent: Moment, now: Moment) -> Moment {
        let silence = now.saturating_sub(self.heard);
        self.heard = self.heard.max(sent);
        if sent > self.discount_until {
            self.discount = 0;
        }
        let discount = (2 * silence).saturating_sub(self.lag).min(silence);
        if discount > 0 {
            self.discount = self.discount.max(discount);
            self.discount_until = now + self.lag;
        }
        let direct = if sent >= self.attached { sent.min(self.attached + self.lag) } else { 0 };
        sent.saturating_sub(self.discount).max(direct)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const T: u64 = 1000;
    const START: Moment = 10 * T;

    fn contact() -> Contact {
        Contact::new(Duration::from_nanos(T), START)
    }

    #[test]
    fn steady_writes_count_in_full() {
        let mut contact = contact();
        for sent in (START..START + 2 * T).step_by(T as usize / 10) {
            assert_eq!(contact.answer(sent, sent + 5), sent);
        }
    }

    #[test]
    fn a_new_connection_makes_up_for_an_outage() {
        let (mut contact, dialed) = (contact(), START + T / 2);
        contact.attach(dialed);
        assert_eq!(contact.answer(dialed + 5, dialed + 10), dialed + 5);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        /// The follower reports every `period`, and is cut off just after it has passed a write on.
        #[test]
        fn no_write_is_worth_more_than_the_leader_knows(
            period in 1..=T / 4,
            phase in 0..T / 4,
            steps in prop::collection::vec((prop_oneof![4 => 0..T / 12, 1 => 0..T], 0..T / 20), 1..30),
        ) {
            // The handshake ends with a ping.
            let (mut contact, mut now, mut arrivals) = (contact(), START, vec![START]);
            for (pause, travel) in steps {
                let sent = now + pause;
                now = sent + travel;
                arrivals.push(now);
                let reports = arrivals.iter().map(|arrival| (arrival + phase + 1).next_multiple_of(period) - phase);
                let known = reports.filter(|&report| report <= now).max().unwrap_or(START);
                prop_assert!(contact.answer(sent, now) <= known + T / 4);
            }
        }
    }
}
