//! Reads the servers' client addresses from the text of `/zookeeper/config`.
//!
//! Each member has a line such as `server.1=zk1:2888:3888:participant;0.0.0.0:2181`. Before the semicolon is
//! where the other servers reach it, and after it is where it listens for plain clients.

use std::net::IpAddr;

use super::{Host, host};

/// One server's line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Member {
    pub(crate) id: String,
    /// `None` if the line has no address that the client can use.
    pub(crate) host: Option<Host>,
}

/// The members, and where a client that was given the hosts `given` can reach them.
pub(crate) fn members(config: &str, given: &[Host], uses_tls: bool) -> Vec<Member> {
    // Secure ports are not listed. If the given hosts agree on one, the other servers will have it too.
    let ports_agree = given.windows(2).all(|pair| pair[0].port == pair[1].port);
    let secure_port = given.first().filter(|_| uses_tls && ports_agree).map(|host| host.port);
    // To a client on another machine, a server's loopback address could be some other ensemble.
    let is_local = given.iter().any(is_loopback);
    let member = |line: &str| {
        let (id, addresses) = line.trim().strip_prefix("server.")?.split_once('=')?;
        let host = client_address(addresses, secure_port).filter(|host| is_local || !is_loopback(host));
        Some(Member { id: id.into(), host })
    };
    config.lines().filter_map(member).collect()
}

fn client_address(addresses: &str, secure_port: Option<u16>) -> Option<Host> {
    let mut addresses = addresses.split(';');
    let peer_name = peer_name(addresses.next()?);
    if let Some(port) = secure_port {
        return Some(Host { name: peer_name?, port });
    }
    let client = host(addresses.next().filter(|address| address.contains(':'))?).ok()?;
    Some(if is_wildcard(&client) { Host { name: peer_name?, ..client } } else { client })
}

/// The first name in `zk1:2888:3888|[fd00::1]:2888:3888:participant` that is not a wildcard.
fn peer_name(addresses: &str) -> Option<String> {
    let mut hosts = addresses.split('|').filter_map(|address| {
        let end = if address.starts_with('[') { address.find(']')? + 1 } else { address.find(':')? };
        host(&address[..end]).ok()
    });
    hosts.find(|host| !is_wildcard(host)).map(|host| host.name)
}

fn is_wildcard(host: &Host) -> bool {
    host.name.parse().is_ok_and(|ip: IpAddr| ip.is_unspecified())
}

fn is_loopback(host: &Host) -> bool {
    host.name.eq_ignore_ascii_case("localhost") || host.name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::hosts::parse;

    fn read(config: &str, given: &str, uses_tls: bool) -> String {
        let members = members(config, &parse(given).unwrap().0, uses_tls);
        members.into_iter().filter_map(|member| Some(member.host?.to_string())).collect::<Vec<_>>().join(",")
    }

    #[test]
    fn each_kind_of_line_gives_its_client_address_or_none() {
        for (line, address) in [
            ("server.1=peer:2888:3888:participant;public:2182", "public:2182"),
            ("server.1=peer:2888:3888:observer;0.0.0.0:2182\r", "peer:2182"),
            ("server.1=[fd00::1]:2888:3888:participant;[0:0:0:0:0:0:0:0]:2182", "[fd00::1]:2182"),
            ("server.1=0.0.0.0:2888:3888|peer:2888:3888:participant;0.0.0.0:2182", "peer:2182"),
            ("server.1=0.0.0.0:2888:3888:participant;0.0.0.0:2182", ""),
            ("server.1=peer:2888:3888:participant", ""),
            ("server.1=peer:2888:3888:participant;", ""),
            ("version=100000000\ngroup.1=1:2:3\nweight.1=1", ""),
        ] {
            assert_eq!(read(line, "zk", false), address, "{line}");
        }
    }

    #[test]
    fn loopback_addresses_count_only_for_a_client_on_that_machine() {
        let config = "server.1=localhost:1:2;0.0.0.0:2181\nserver.2=zk2:1:2;127.0.0.1:2182";
        assert_eq!(read(config, "zk", false), "");
        assert_eq!(read(config, "127.0.0.1", false), "localhost:2181,127.0.0.1:2182");
    }

    #[test]
    fn with_tls_the_port_is_that_of_the_given_hosts_if_they_agree() {
        let config = "server.1=zk1:1:2;127.0.0.1:2181\nserver.2=zk2:1:2\nserver.3=zk3:1:2;0.0.0.0:2183";
        assert_eq!(read(config, "a:2281,b:2281", true), "zk1:2281,zk2:2281,zk3:2281");
        assert_eq!(read(config, "a:2281,b:2282", true), "zk3:2183");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_gives_only_hosts_that_can_be_dialed(
            line in "server\\.1=(a|é|1|:|;|\\||\\[|\\]|::|0\\.0\\.0\\.0|:2){0,10}",
            uses_tls: bool,
        ) {
            for host in members(&line, &parse("zk").unwrap().0, uses_tls).into_iter().filter_map(|one| one.host) {
                prop_assert!(!is_wildcard(&host));
                prop_assert_eq!(parse(&host.to_string()).unwrap().0, [host]);
            }
        }
    }
}
