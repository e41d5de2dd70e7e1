//! Turns host names into the addresses to try.
//!
//! One name may stand for several servers, and may move. Given a name, `zookeeper-client` would keep to the
//! first address that accepts a connection, even if the server there is frozen.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};

use crate::background::timeout;
use crate::hosts::Host;
use crate::platform;
use crate::settings::Settings;

/// One server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Target<'a> {
    pub(super) host: &'a Host,
    pub(super) address: SocketAddr,
}

/// What one connection knows of where its servers are.
pub(super) struct Addresses<'a> {
    settings: &'a Settings,
    names: Vec<Name<'a>>,
    /// Where the last connection went. Whoever dials again has just seen it fail.
    pub(super) last_used: Option<Target<'a>>,
}

struct Name<'a> {
    host: &'a Host,
    /// The latest answer, and whether it came in this round.
    addresses: Vec<SocketAddr>,
    is_fresh: bool,
    /// A lookup that outlasts its round goes on in the next, so that even a slow resolver is heard.
    lookup: Option<BoxFuture<'static, io::Result<Vec<SocketAddr>>>>,
}

impl<'a> Addresses<'a> {
    pub(super) fn new(settings: &'a Settings) -> Self {
        let name = |host| Name { host, addresses: Vec::new(), is_fresh: false, lookup: None };
        Self { settings, names: settings.hosts.iter().map(name).collect(), last_used: None }
    }

    /// Looks all names up for at most `limit`, and gives the servers in the order to try them.
    ///
    /// A session is worth looking for at old addresses while the resolver is down. A new one is not opened
    /// there, since they may be another ensemble's by now.
    pub(super) async fn next_round(&mut self, limit: Duration, has_session: bool) -> Vec<Target<'a>> {
        join_all(self.names.iter_mut().map(|name| name.refresh(self.settings, limit))).await;
        // For TLS `zookeeper-client` needs the name, and then chooses among its addresses by itself.
        let per_name = if self.settings.uses_tls() { 1 } else { usize::MAX };
        let mut targets = Vec::new();
        for Name { host, addresses, .. } in self.names.iter().filter(|name| name.is_fresh || has_session) {
            targets.extend(addresses.iter().take(per_name).map(|&address| Target { host, address }));
        }
        fastrand::shuffle(&mut targets);
        targets.sort_by_key(|target| self.last_used.is_some_and(|last| last.address == target.address));
        targets
    }

    /// Forgets the lookups that are under way. Their answers would be old by the next dial.
    pub(super) fn stop_lookups(&mut self) {
        self.names.iter_mut().for_each(|name| name.lookup = None);
    }
}

impl Name<'_> {
    async fn refresh(&mut self, settings: &Settings, limit: Duration) {
        let Host { name, port } = self.host;
        if let Ok(ip) = name.parse() {
            (self.addresses, self.is_fresh) = (vec![SocketAddr::new(ip, *port)], true);
            return;
        }
        let lookup = self.lookup.get_or_insert_with(|| Box::pin(platform::resolve(name.clone(), *port)));
        let answer = timeout(limit, lookup).await;
        self.is_fresh = matches!(answer, Some(Ok(_)));
        let mut refusals = settings.refusals.lock().unwrap();
        let Some(answer) = answer else { return refusals.awaits_resolver(self.host) };
        self.lookup = None;
        refusals.resolved(self.host, answer.as_ref().err());
        if let Ok(addresses) = answer {
            self.addresses = addresses;
        }
    }
}

/// Whether the servers that have `refused` are all that `hosts` name. The IPv4 and the IPv6 addresses of a
/// name are the same servers, which often listen on one kind only, so either kind speaks for the name.
pub(super) fn are_all(refused: &[Target<'_>], tried: &[Target<'_>], hosts: &[Host]) -> bool {
    hosts.iter().all(|host| {
        refused.iter().filter(|one| one.host == host).any(|one| {
            let is_alike =
                |other: &&Target<'_>| other.host == host && other.address.is_ipv4() == one.address.is_ipv4();
            tried.iter().filter(is_alike).all(|other| refused.contains(other))
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_refused_once_all_its_addresses_of_one_kind_have() {
        let hosts = ["zk", "unresolved"].map(|name| Host { name: name.into(), port: 1 });
        let tried = ["127.0.0.1:1", "127.0.0.2:1", "[::1]:1"]
            .map(|address| Target { host: &hosts[0], address: address.parse().unwrap() });
        assert!(!are_all(&tried[..1], &tried, &hosts[..1]));
        assert!(are_all(&tried[..2], &tried, &hosts[..1]));
        assert!(!are_all(&tried, &tried, &hosts));
    }
}
