//! The hosts that a client may connect to, which can change while it runs.

use super::Settings;
use crate::hosts::{self, Host, Member};
use crate::{Error, Result};

/// The hosts that the user gave, and those that the ensemble lists.
#[derive(Clone, Debug, Default)]
pub(crate) struct HostList {
    given: Vec<Host>,
    /// The latest text of `/zookeeper/config`. It is empty unless the client follows the ensemble.
    config: String,
    members: Vec<Member>,
    /// The addresses that the members have had, and those of the given hosts that were members and have left.
    ///
    /// A server has left only when its id has. Without `reconfig` each server shows its own file, where it
    /// often has another address for itself, or none. To go by addresses would be to leave every server in turn.
    seen: Vec<Member>,
}

/// Why a host is tried, from the best reason to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Source {
    Member,
    /// The user gave it, or it is an earlier address of a member.
    Given,
    /// It has left the ensemble, or the user's list. It is a last resort, and a session moves off it.
    Removed,
}

impl HostList {
    pub(crate) fn new(given: Vec<Host>) -> Self {
        Self { given, ..Self::default() }
    }

    /// The members, and then the other given hosts.
    pub(crate) fn all(&self) -> Vec<Host> {
        let mut all = Vec::new();
        for host in addresses(&self.members).chain(&self.given) {
            if !all.contains(host) {
                all.push(host.clone());
            }
        }
        all
    }

    pub(crate) fn source(&self, host: &Host) -> Source {
        let past = || self.seen.iter().filter(|seen| seen.host.as_ref() == Some(host));
        // A given host that never was a member may be a load balancer, or another name of a member. A list
        // with no addresses says nothing about who has left.
        let has_left = past().next().is_some() && addresses(&self.members).next().is_some();
        if addresses(&self.members).any(|member| member == host) {
            Source::Member
        } else if past().any(|seen| has_id(&self.members, seen)) || self.given.contains(host) && !has_left {
            Source::Given
        } else {
            Source::Removed
        }
    }

    fn set_members(&mut self, members: Vec<Member>) {
        self.seen.retain(|seen| {
            let is_given = seen.host.as_ref().is_some_and(|host| self.given.contains(host));
            !members.contains(seen) && (has_id(&members, seen) || is_given)
        });
        self.seen.extend(members.iter().cloned());
        self.members = members;
    }
}

fn addresses(members: &[Member]) -> impl Iterator<Item = &Host> {
    members.iter().filter_map(|member| member.host.as_ref())
}

fn has_id(members: &[Member], wanted: &Member) -> bool {
    members.iter().any(|member| member.id == wanted.id)
}

impl Settings {
    pub(crate) fn set_hosts(&self, connect_string: &str) -> Result<()> {
        let (given, chroot) = hosts::parse(connect_string)?;
        if !chroot.is_empty() && chroot != self.chroot {
            return Err(Error::InvalidConnectString {
                connect_string: connect_string.into(),
                reason: "the chroot of a running client cannot change".into(),
            });
        }
        given.iter().try_for_each(|host| self.check_host(host))?;
        self.change_hosts(|list| list.given = given);
        Ok(())
    }

    /// Takes the members from the text of `/zookeeper/config`.
    pub(crate) fn set_ensemble_config(&self, config: String) {
        self.change_hosts(|list| list.config = config);
    }

    fn change_hosts(&self, change: impl FnOnce(&mut HostList)) {
        let has_changed = self.hosts.send_if_modified(|list| {
            let before = list.clone();
            change(list);
            let mut members = hosts::members(&list.config, &list.given, self.uses_tls());
            for member in &mut members {
                member.host.take_if(|host| self.check_host(host).is_err());
            }
            list.set_members(members);
            // A list that has only been reordered must not interrupt a dial.
            let mut known =
                [&*list, &before].into_iter().flat_map(|list| addresses(&list.seen).chain(&list.given));
            known.any(|host| list.source(host) != before.source(host))
        });
        if has_changed {
            self.refusals.lock().unwrap().start_again();
            let hosts = self.host_names().join(",");
            tracing::info!(%hosts, "the list of servers has changed");
        }
    }

    pub(crate) fn host_names(&self) -> Vec<String> {
        self.hosts.borrow().all().iter().map(Host::to_string).collect()
    }

    #[cfg_attr(not(feature = "tls"), expect(unused_variables))]
    fn check_host(&self, host: &Host) -> Result<()> {
        #[cfg(feature = "tls")]
        if self.uses_tls() {
            crate::security::Handshaker::check_host(host)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Source::{Given, Member, Removed};
    use super::{Host, HostList, Source, hosts};

    /// The sources of `a`, `b` and `balancer` after each list of `id=name`, for a client given `a,balancer`.
    fn check(steps: &[(&str, [Source; 3])]) {
        let given = hosts::parse("a,balancer").unwrap().0;
        let mut list = HostList::new(given.clone());
        for (lines, sources) in steps {
            let config: Vec<_> =
                lines.split(',').map(|line| format!("server.{line}:1:2;0.0.0.0:2181")).collect();
            list.set_members(hosts::members(&config.join("\n"), &given, false));
            let source = |name: &str| list.source(&Host { name: name.into(), port: 2181 });
            assert_eq!(["a", "b", "balancer"].map(source), *sources, "{lines}");
        }
    }

    #[test]
    fn a_given_host_counts_as_removed_only_if_it_was_a_member() {
        check(&[
            ("1=a,2=b", [Member, Member, Given]),
            ("3=c", [Removed, Removed, Given]),
            ("4=d", [Removed, Removed, Given]),
            ("1=a", [Member, Removed, Given]),
            ("", [Given, Removed, Given]),
        ]);
    }

    #[test]
    fn a_server_has_not_left_while_its_id_is_listed() {
        check(&[
            ("1=a,2=0.0.0.0", [Member, Removed, Given]),
            ("1=0.0.0.0,2=b", [Given, Member, Given]),
            ("1=a,2=10.0.0.2", [Member, Given, Given]),
            ("3=c", [Removed, Removed, Given]),
        ]);
    }
}
