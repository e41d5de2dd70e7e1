//! Turns host names into the addresses to try.
//!
//! One name may stand for several servers, and may move. Given a name, `zookeeper-client` would keep to the
//! first address that accepts a connection, even if the server there is frozen.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};

use crate::background::timeout;
use crate::hosts::Host;
use crate::platform;
use crate::settings::{Settings, Source};

/// One server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Target {
    pub(super) host: Host,
    pub(super) address: SocketAddr,
    pub(super) source: Source,
}

/// What one connection knows of where its servers are.
pub(super) struct Addresses<'a> {
    settings: &'a Settings,
    names: Vec<Name>,
    /// Where the last connection went. Whoever dials again has just seen it fail, or has left it.
    pub(super) last_used: Option<Target>,
    /// A server that has just been seen to work. The next round starts with it.
    pub(super) preferred: Option<SocketAddr>,
}

struct Name {
    host: Host,
    /// The latest answer, and whether it came in this round.
    addresses: Vec<SocketAddr>,
    is_fresh: bool,
    /// A lookup that outlasts its round goes on in the next, so that even a slow resolver is heard.
    lookup: Option<BoxFuture<'static, io::Result<Vec<SocketAddr>>>>,
}

impl<'a> Addresses<'a> {
    pub(super) fn new(settings: &'a Settings) -> Self {
        Self { settings, names: Vec::new(), last_used: None, preferred: None }
    }

    /// Looks all names up for at most `limit`, and gives the servers in the order to try them.
    ///
    /// A session is worth looking for at old addresses while the resolver is down. A new one is not opened
    /// there, since they may be another ensemble's by now. The same goes for a host that is no longer listed.
    pub(super) async fn next_round(&mut self, limit: Duration, has_session: bool) -> Vec<Target> {
        let list = self.settings.hosts.borrow().clone();
        let last_host = self.last_used.as_ref().filter(|_| has_session).map(|last| last.host.clone());
        self.keep_names(list.all().into_iter().chain(last_host).collect());
        join_all(self.names.iter_mut().map(|name| name.refresh(self.settings, limit))).await;
        // For TLS `zookeeper-client` needs the name, and then chooses among its addresses by itself.
        let per_name = if self.settings.uses_tls() { 1 } else { usize::MAX };
        let mut targets = Vec::new();
        for Name { host, addresses, .. } in self.names.iter().filter(|name| name.is_fresh || has_session) {
            let target = |&address| Target { host: host.clone(), address, source: list.source(host) };
            targets.extend(addresses.iter().take(per_name).map(target));
        }
        fastrand::shuffle(&mut targets);
        in_order(targets, self.preferred.take(), self.last_used.as_ref().map(|last| last.address))
    }

    /// Keeps one name for each of `hosts`, with what is already known of it.
    fn keep_names(&mut self, hosts: Vec<Host>) {
        self.names.retain(|name| hosts.contains(&name.host));
        for host in hosts {
            if !self.names.iter().any(|name| name.host == host) {
                self.names.push(Name { host, addresses: Vec::new(), is_fresh: false, lookup: None });
            }
        }
    }

    /// Forgets the lookups that are under way. Their answers would be old by the next dial.
    pub(super) fn stop_lookups(&mut self) {
        self.names.iter_mut().for_each(|name| name.lookup = None);
    }
}

impl Name {
    async fn refresh(&mut self, settings: &Settings, limit: Duration) {
        let Host { name, port } = &self.host;
        if let Ok(ip) = name.parse() {
            (self.addresses, self.is_fresh) = (vec![SocketAddr::new(ip, *port)], true);
            return;
        }
        let lookup = self.lookup.get_or_insert_with(|| Box::pin(platform::resolve(name.clone(), *port)));
        let answer = timeout(limit, lookup).await;
        self.is_fresh = matches!(answer, Some(Ok(_)));
        let mut refusals = settings.refusals.lock().unwrap();
        let Some(answer) = answer else { return refusals.awaits_resolver(&self.host) };
        self.lookup = None;
        refusals.resolved(&self.host, answer.as_ref().err());
        if let Ok(addresses) = answer {
            self.addresses = addresses;
        }
    }
}

/// Members and given hosts take turns. Either list may be all silent addresses, and trying the whole of
/// it first could use up a lease.
fn in_order(targets: Vec<Target>, first: Option<SocketAddr>, last: Option<SocketAddr>) -> Vec<Target> {
    let is_last = |target: &Target| last == Some(target.address) || target.source == Source::Removed;
    let mut turns = BTreeMap::new();
    let mut targets: Vec<_> = targets
        .into_iter()
        .map(|target| {
            let turn =
                turns.entry((target.source, is_last(&target))).and_modify(|turn| *turn += 1).or_insert(0);
            ((first != Some(target.address), is_last(&target), *turn, target.source), target)
        })
        .collect();
    targets.sort_by_key(|&(place, _)| place);
    targets.into_iter().map(|(_, target)| target).collect()
}

/// Whether the servers that have `refused` are all that `hosts` name. The IPv4 and the IPv6 addresses of a
/// name are the same servers, which often listen on one kind only, so either kind speaks for the name.
pub(super) fn are_all(refused: &[Target], tried: &[Target], hosts: &[Host]) -> bool {
    hosts.iter().all(|host| {
        refused.iter().filter(|one| one.host == *host).any(|one| {
            let is_alike =
                |other: &&Target| other.host == *host && other.address.is_ipv4() == one.address.is_ipv4();
            tried.iter().filter(is_alike).all(|other| refused.contains(other))
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_and_given_hosts_take_turns_between_the_first_and_the_last() {
        let address = |port| SocketAddr::from(([127, 0, 0, 1], port));
        let target = |port| Target {
            host: Host { name: "zk".into(), port },
            address: address(port),
            source: if port < 4 { Source::Given } else { Source::Member },
        };
        let targets = in_order((1..=7).map(target).collect(), Some(address(3)), Some(address(4)));
        assert_eq!(targets.iter().map(|target| target.host.port).collect::<Vec<_>>(), [3, 5, 1, 6, 2, 7, 4]);
    }

    #[test]
    fn a_name_has_refused_once_all_its_addresses_of_one_kind_have() {
        let hosts = ["zk", "unresolved"].map(|name| Host { name: name.into(), port: 1 });
        let tried = ["127.0.0.1:1", "127.0.0.2:1", "[::1]:1"].map(|address| Target {
            host: hosts[0].clone(),
            address: address.parse().unwrap(),
            source: Source::Given,
        });
        assert!(!are_all(&tried[..1], &tried, &hosts[..1]));
        assert!(are_all(&tried[..2], &tried, &hosts[..1]));
        assert!(!are_all(&tried, &tried, &hosts));
    }
}
