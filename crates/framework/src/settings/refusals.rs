//! Decides when servers that turn the client away are to be believed.
//!
//! One server may be set up wrongly, and all may be for a moment while certificates are renewed. Neither
//! may stop a client, yet a wrong password must not be tried for ever.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use crate::Error;
use crate::hosts::Host;
use crate::platform::Instant;

/// What has gone wrong since a server last accepted the client.
#[derive(Debug, Default)]
pub(crate) struct Refusals {
    pub(crate) was_accepted: bool,
    /// Since when every server has refused in every round.
    unanimous_since: Option<Instant>,
    /// The latest [`Error::AuthFailed`].
    pub(crate) latest: Option<Error>,
    /// Failures that may pass, by host, for the message of a timeout.
    doubts: BTreeMap<String, String>,
    /// Why a host has no address.
    unresolved: BTreeMap<String, String>,
}

impl Refusals {
    pub(crate) fn accepted(&mut self) {
        *self = Self { was_accepted: true, ..Self::default() };
    }

    /// The hosts have changed, so what the earlier ones said no longer counts.
    pub(crate) fn start_again(&mut self) {
        *self = Self { was_accepted: self.was_accepted, ..Self::default() };
    }

    pub(crate) fn refused(&mut self, error: Error) {
        if self.latest.is_none() {
            tracing::warn!(%error, "a server turned the client away");
        }
        self.latest = Some(error);
    }

    #[cfg_attr(not(any(feature = "kerberos", feature = "tls")), expect(dead_code))]
    pub(crate) fn doubted(&mut self, host: &Host, doubt: String) {
        self.doubts.insert(host.to_string(), doubt);
    }

    /// Notes a doubt unless there is one already, which may say more.
    #[cfg(feature = "kerberos")]
    pub(crate) fn awaits_kdc(&mut self, host: &Host) {
        self.doubts.entry(host.to_string()).or_insert_with(|| "the Kerberos KDC has not answered".into());
    }

    #[cfg(feature = "kerberos")]
    pub(crate) fn got_ticket(&mut self, host: &Host) {
        self.doubts.remove(&host.to_string());
    }

    pub(crate) fn awaits_resolver(&mut self, host: &Host) {
        self.unresolved
            .entry(host.to_string())
            .or_insert_with(|| "the lookup of its name has not ended".into());
    }

    pub(crate) fn resolved(&mut self, host: &Host, failure: Option<&io::Error>) {
        match failure {
            Some(error) => {
                self.unresolved.insert(host.to_string(), format!("its name does not resolve: {error}"))
            }
            None => self.unresolved.remove(&host.to_string()),
        };
    }

    /// `host`, with what is known to be wrong with it.
    pub(crate) fn describe(&self, host: &Host) -> String {
        let host = host.to_string();
        let trouble = self.unresolved.get(&host).or_else(|| self.doubts.get(&host));
        trouble.map(|trouble| format!("{host} ({trouble})")).unwrap_or(host)
    }

    /// Ends a round in which no server accepted. Gives the error to stop with, if it is time to stop:
    /// at once for a client that was never accepted, and after `patience` for one that was.
    pub(crate) fn end_round(&mut self, all_refused: bool, now: Instant, patience: Duration) -> Option<Error> {
        self.unanimous_since = all_refused.then(|| self.unanimous_since.unwrap_or(now));
        let lasted = now.duration_since(self.unanimous_since?);
        self.latest.clone().filter(|_| !self.was_accepted || lasted >= patience)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    /// After which of `rounds`, a second apart, the client stops. Each says whether all refused.
    fn stop(mut refusals: Refusals, rounds: &[bool]) -> Option<usize> {
        refusals.refused(Error::AuthFailed { host: "zk1".into(), cause: "no".into() });
        let mut now = Instant::now();
        rounds.iter().position(|&all_refused| {
            now += SECOND;
            refusals.end_round(all_refused, now, 2 * SECOND).is_some()
        })
    }

    #[test]
    fn a_new_client_stops_once_every_server_has_refused() {
        assert_eq!(stop(Refusals::default(), &[false, false, true]), Some(2));
    }

    #[test]
    fn a_running_client_stops_only_when_all_go_on_refusing() {
        let mut refusals = Refusals::default();
        refusals.accepted();
        assert_eq!(stop(refusals, &[true, true, false, true, true, true]), Some(5));
    }
}
