//! The hosts that a client may connect to, which can change while it runs.

use super::Settings;
use crate::hosts::{self, Host};
use crate::{Error, Result};

/// The hosts that the user gave, and those that the ensemble lists.
#[derive(Clone, Debug, Default)]
pub(crate) struct HostList {
    given: Vec<Host>,
    /// The latest text of `/zookeeper/config`. It is empty unless the client follows the ensemble.
    config: String,
    members: Vec<Host>,
    /// The given hosts that were members and have left. One that never was a member may be a load balancer,
    /// or another name of a member, and is as good as ever.
    departed: Vec<Host>,
}

/// Why a host is tried, from the best reason to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Source {
    Member,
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
        let others = self.given.iter().filter(|host| !self.members.contains(host));
        self.members.iter().chain(others).cloned().collect()
    }

    pub(crate) fn source(&self, host: &Host) -> Source {
        if self.members.contains(host) {
            Source::Member
        } else if self.given.contains(host) && !self.departed.contains(host) {
            Source::Given
        } else {
            Source::Removed
        }
    }

    fn set_members(&mut self, members: Vec<Host>) {
        let before = std::mem::replace(&mut self.members, members);
        self.departed.extend(before);
        // An empty list says nothing about who has left.
        let Self { given, members, departed, .. } = self;
        departed.retain(|host| !members.is_empty() && !members.contains(host) && given.contains(host));
    }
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
            members.retain(|host| self.check_host(host).is_ok());
            list.set_members(members);
            // A list that has only been reordered must not interrupt a dial.
            list.all().iter().chain(&before.all()).any(|host| list.source(host) != before.source(host))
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
    use super::*;

    #[test]
    fn a_given_host_counts_as_removed_only_if_it_was_a_member() {
        use Source::{Given, Member, Removed};
        let named = |text| hosts::parse(text).map(|(hosts, _)| hosts).unwrap_or_default();
        let mut list = HostList::new(named("a,balancer"));
        for (members, sources) in [
            ("a,b", [Member, Member, Given]),
            ("c", [Removed, Removed, Given]),
            ("d", [Removed, Removed, Given]),
            ("a", [Member, Removed, Given]),
            ("", [Given, Removed, Given]),
        ] {
            list.set_members(named(members));
            assert_eq!(["a", "b", "balancer"].map(|name| list.source(&named(name)[0])), sources, "{members}");
        }
    }
}
