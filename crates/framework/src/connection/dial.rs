//! Finds a server that answers.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::addresses::{self, Addresses};
use super::wire::{Break, Wire};
use super::{Connection, SessionHealth};
use crate::RetryPolicy;
use crate::background::timeout;
use crate::platform::{Instant, zk};
use crate::settings::Settings;

const FIRST_PAUSE: Duration = Duration::from_millis(5);

/// Opens one connection after another for a supervisor.
pub(super) struct Dialer<'a> {
    settings: &'a Settings,
    addresses: Addresses<'a>,
    dropped_rounds: &'a AtomicU64,
}

impl<'a> Dialer<'a> {
    pub(super) fn new(Connection { settings, dropped_rounds, .. }: &'a Connection) -> Self {
        Self { settings, addresses: Addresses::new(settings), dropped_rounds }
    }

    /// Tries the servers in turn until one gives an answer, or all have turned us away for long enough.
    /// `hurry` bounds each attempt while a lease runs.
    pub(super) async fn dial(
        &mut self,
        session: Option<&SessionHealth>,
        hurry: Duration,
    ) -> Result<(Wire, zk::Client), Break> {
        let mut lists = self.settings.hosts.subscribe();
        loop {
            // New hosts must not wait for attempts on old ones, which may all be silent.
            tokio::select! {
                biased;
                answer = self.dial_in_rounds(session, hurry) => return answer,
                _ = lists.changed() => {}
            }
        }
    }

    async fn dial_in_rounds(
        &mut self,
        session: Option<&SessionHealth>,
        hurry: Duration,
    ) -> Result<(Wire, zk::Client), Break> {
        let settings = self.settings;
        let session_timeout = session.map_or(settings.session_timeout, |session| session.timeout);
        let longest_pause = (session_timeout / 40).clamp(FIRST_PAUSE, Duration::from_secs(1));
        let policy = RetryPolicy::exponential_backoff(FIRST_PAUSE, u32::MAX).with_cap(longest_pause);
        let lookup_limit = longest_pause.min(settings.connection_timeout / 4);
        self.addresses.stop_lookups();
        for (round, pause) in (0..).zip(policy.pauses()) {
            // The pause runs from here, so that a round which was slow adds no wait of its own.
            let pause = crate::platform::sleep(pause);
            let targets = self.addresses.next_round(lookup_limit, session.is_some()).await;
            let share = (settings.connection_timeout / targets.len().max(1) as u32).min(session_timeout / 3);
            let (mut refused, mut was_dropped) = (Vec::new(), false);
            for target in &targets {
                let limit = match session.and_then(SessionHealth::lease) {
                    Some(_) => hurry.min(share),
                    // A handshake may simply take longer than its share.
                    None => share * round.clamp(1, 3),
                };
                match timeout(limit, Wire::dial(settings, target, session, session_timeout)).await {
                    None | Some(Err(Break::NoTicket)) => {}
                    Some(Err(Break::Dropped)) => was_dropped = true,
                    Some(Err(Break::Rejected(error))) => {
                        refused.push(target.clone());
                        settings.refusals.lock().unwrap().refused(error);
                    }
                    Some(answer) => {
                        settings.refusals.lock().unwrap().accepted();
                        self.addresses.last_used = Some(target.clone());
                        return answer;
                    }
                }
            }
            self.dropped_rounds.fetch_add(was_dropped.into(), Ordering::Relaxed);
            let all_refused = addresses::are_all(&refused, &targets, &settings.hosts.borrow().all());
            let patience = session_timeout + settings.connection_timeout;
            if let Some(error) =
                settings.refusals.lock().unwrap().end_round(all_refused, Instant::now(), patience)
            {
                return Err(Break::Rejected(error));
            }
            pause.await;
        }
        Err(Break::Dropped)
    }

    /// Has the next dial start at `address`, if there is one.
    pub(super) fn prefer(&mut self, address: Option<SocketAddr>) {
        self.addresses.preferred = address;
    }

    /// Ends `session` on the server, through `wire` if that works and through new connections if not.
    pub(super) async fn hang_up(&mut self, session: &SessionHealth, mut wire: Option<Wire>) {
        loop {
            if let Some(wire) = wire
                && timeout(session.grace() / 2, wire.hang_up()).await == Some(true)
            {
                return;
            }
            match self.dial(Some(session), Duration::MAX).await {
                Ok((next, _)) => wire = Some(next),
                Err(_) => return,
            }
        }
    }
}
