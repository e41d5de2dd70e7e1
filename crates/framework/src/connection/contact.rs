//! How lately the leader has heard of a session, which is what its expiry counts from.
//!
//! A follower passes writes on at once, but tells the leader which sessions were active only once in each
//! *period*, which is half a tick. An observer behind an observer master tells that master, which tells the
//! leader: two *hops*. With P the period and h the hops, when a write that was sent at `s` commits:
//!
//! - If the session has been active all along, the leader has heard of it no earlier than `s - hP`.
//! - If it was silent for G, each hop's last report may have fallen into that silence. Each is less than P
//!   old, and than G, so the bound is `s - min((h + 1)G, G + hP)`. That lasts until hP after the silence.
//! - Attaching to a server tells the leader directly.
//!
//! Until `survey` finds out better, h is 2 and P is T/4, since a session timeout T is at least two ticks.

use std::time::Duration;

use crate::platform::clock::Moment;

/// All spans are in nanoseconds.
#[derive(Debug)]
pub(super) struct Contact {
    timeout: u64,
    period: u64,
    /// The longest period that any server has shown. Any of them may become the leader.
    longest_shown: u64,
    hops: u64,
    /// When the present connection was dialed.
    attached: Moment,
    /// When the last answered write or heartbeat was sent.
    heard: Moment,
    /// How long its answer took.
    round_trip: u64,
    /// How far behind each recent silence may have left the leader, and until when.
    long_lags: Vec<(u64, Moment)>,
}

impl Contact {
    pub(super) fn new(timeout: Duration, dialed: Moment) -> Self {
        let timeout = timeout.as_nanos() as u64;
        Self {
            timeout,
            period: timeout / 4,
            longest_shown: 0,
            hops: 2,
            attached: dialed,
            heard: dialed,
            round_trip: 0,
            long_lags: Vec::new(),
        }
    }

    pub(super) fn heard(&self) -> Moment {
        self.heard
    }

    /// A new connection may be to any kind of server.
    pub(super) fn attach(&mut self, dialed: Moment) {
        (self.attached, self.hops) = (dialed, 2);
    }

    pub(super) fn rule_out_observers(&mut self) {
        self.hops = 1;
    }

    pub(super) fn limit_tick(&mut self, tick: Duration) {
        self.longest_shown = self.longest_shown.max(tick.as_nanos() as u64 / 2);
        self.period = self.longest_shown.min(self.timeout / 4);
    }

    /// How far behind the leader can be while the session is active. At least T/10 is allowed for, since
    /// reports can themselves be late.
    pub(super) fn usual_lag(&self) -> Duration {
        Duration::from_nanos((self.hops * self.period).max(self.timeout / 10))
    }

    fn lag_after(&self, silence: u64) -> u64 {
        ((self.hops + 1) * silence).min(silence + self.hops * self.period)
    }

    /// How old the leader's proven news gets, if each write takes as long as the last and follows it by `pause`.
    pub(super) fn oldest_proof(&self, pause: Duration) -> Duration {
        // From the sending of one to the answer of the next.
        let silence = 2 * self.round_trip + pause.as_nanos() as u64;
        Duration::from_nanos(silence) + self.usual_lag().max(Duration::from_nanos(self.lag_after(silence)))
    }

    /// Notes an answer. If the request was a write, the leader has heard of the session since the moment returned.
    pub(super) fn answer(&mut self, sent: Moment, now: Moment) -> Moment {
        let silence = now.saturating_sub(self.heard.max(self.attached));
        if sent >= self.heard {
            (self.heard, self.round_trip) = (sent, now.saturating_sub(sent));
        }
        self.long_lags.retain(|&(_, until)| sent <= until);
        let (usual_lag, in_transit) = (self.usual_lag().as_nanos() as u64, self.hops * self.period);
        let lag = self.lag_after(silence);
        if lag > usual_lag {
            // Each has its own end, or the short gaps between heartbeats would keep one long lag alive.
            self.long_lags.retain(|&(earlier, until)| earlier > lag || until > now + in_transit);
            self.long_lags.push((lag, now + in_transit));
        }
        // No more is made of attaching than a write through a follower would earn.
        let direct = self.attached.min(sent.saturating_sub(self.period.max(self.timeout / 10)));
        let reported =
            sent.saturating_sub(self.long_lags.iter().fold(usual_lag, |most, &(lag, _)| most.max(lag)));
        if sent >= self.attached { reported.max(direct) } else { reported }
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

    fn steady_lag(mut contact: Contact) -> u64 {
        let writes = (START..START + 2 * T).step_by(T as usize / 20);
        writes.map(|sent| sent - contact.answer(sent, sent + 5)).max().unwrap()
    }

    #[test]
    fn what_is_known_of_the_servers_shortens_the_lag() {
        let (mut no_observers, mut short_tick) = (contact(), contact());
        no_observers.rule_out_observers();
        short_tick.limit_tick(Duration::from_nanos(T / 50));
        assert_eq!([contact(), no_observers, short_tick].map(steady_lag), [T / 2, T / 4, T / 10]);
    }

    #[test]
    fn the_longest_tick_that_a_server_has_shown_counts() {
        let mut contact = contact();
        for tick in [T / 50, T / 4, T / 50] {
            contact.limit_tick(Duration::from_nanos(tick));
        }
        assert_eq!(steady_lag(contact), T / 4);
    }

    #[test]
    fn the_gaps_between_heartbeats_do_not_keep_a_long_silence_alive() {
        let mut contact = contact();
        contact.limit_tick(Duration::from_nanos(T / 10));
        let after_silence = START + 7 * T / 10;
        let writes = (after_silence..after_silence + T / 2).step_by(T as usize / 20 + 10);
        let lags: Vec<_> = writes.map(|sent| sent - contact.answer(sent, sent + 5)).collect();
        assert!(lags[0] > T / 2 && lags[lags.len() - 1] < T / 4, "{lags:?}");
    }

    #[test]
    fn a_new_connection_makes_up_for_an_outage() {
        let (mut contact, dialed) = (contact(), START + T / 2);
        contact.attach(dialed);
        assert_eq!(contact.answer(dialed + 5, dialed + 10), dialed + 5 - T / 4);
    }

    #[test]
    fn the_oldest_proof_is_what_a_run_of_slow_writes_comes_to() {
        for (tick, round_trip) in [(T / 2, T / 100), (T / 2, T / 8), (T / 15, T / 8), (T / 15, T / 5)] {
            let (mut contact, pause) = (contact(), T / 40);
            contact.rule_out_observers();
            contact.limit_tick(Duration::from_nanos(tick));
            let writes = (1..50).map(|write| START + write * (round_trip + pause));
            let (sent, proven) =
                writes.fold((0, 0), |_, sent| (sent, contact.answer(sent, sent + round_trip)));
            let next_answer = sent + 2 * round_trip + pause;
            let oldest = contact.oldest_proof(Duration::from_nanos(pause));
            assert_eq!(oldest, Duration::from_nanos(next_answer - proven), "{tick} {round_trip}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, ..crate::seeded() })]

        /// Each hop reports every `period`, and the last is cut off just after it has passed a write on.
        #[test]
        fn the_leader_always_knows_as_much_as_a_write_is_taken_to_prove(
            period in 1..=T / 4,
            phases in prop::collection::vec(0..T / 4, 1..=2),
            is_tick_known: bool,
            steps in prop::collection::vec((prop_oneof![4 => 0..T / 12, 1 => 0..T], 0..T / 20), 1..30),
        ) {
            // The handshake ends with a ping.
            let (mut contact, mut now, mut arrivals) = (contact(), START, vec![START]);
            if phases.len() == 1 {
                contact.rule_out_observers();
            }
            if is_tick_known {
                contact.limit_tick(Duration::from_nanos(2 * period));
            }
            let next_report = |time: Moment, phase: &u64| (time + phase + 1).next_multiple_of(period) - phase;
            for (pause, travel) in steps {
                let sent = now + pause;
                now = sent + travel;
                arrivals.push(now);
                let reports = arrivals.iter().map(|&arrival| phases.iter().fold(arrival, next_report));
                let known = reports.filter(|&report| report <= now).max().unwrap_or(START);
                prop_assert!(contact.answer(sent, now) <= known);
            }
        }
    }
}
