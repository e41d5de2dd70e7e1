//! Reads a connect string.

mod members;

use std::fmt;
use std::net::Ipv6Addr;

pub(crate) use self::members::{Member, members};
use crate::{Error, Result, path};

const DEFAULT_PORT: u16 = 2181;

/// One server's address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Host {
    pub(crate) name: String,
    pub(crate) port: u16,
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, port } = self;
        if name.contains(':') { write!(f, "[{name}]:{port}") } else { write!(f, "{name}:{port}") }
    }
}

/// Splits `zk1:2181,zk2/chroot` into its hosts and its chroot, as a path prefix.
pub(crate) fn parse(text: &str) -> Result<(Vec<Host>, String)> {
    split(path::trimmed(text)).map_err(|reason| match text.rsplit_once('@') {
        // What stands before an `@` may be a password.
        Some((_, rest)) => Error::InvalidConnectString {
            connect_string: format!("…@{rest}"),
            reason: "it takes only hosts and a chroot, not credentials".into(),
        },
        None => Error::InvalidConnectString { connect_string: text.into(), reason },
    })
}

fn split(text: &str) -> Result<(Vec<Host>, String), String> {
    if text.contains("://") {
        return Err("write host:port without a scheme".into());
    }
    let (hosts, chroot) = text.split_once('/').unwrap_or((text, ""));
    let chroot = chroot.trim_end_matches(',');
    if chroot.contains(',') {
        return Err("the chroot goes once, after the last host".into());
    }
    let hosts = hosts.split(',').map(str::trim).filter(|entry| !entry.is_empty());
    let hosts = hosts.map(host).collect::<Result<Vec<_>, _>>()?;
    if hosts.is_empty() {
        return Err("it names no host".into());
    }
    Ok((hosts, path::prefix(chroot).map_err(|reason| format!("in the chroot, {reason}"))?))
}

fn host(entry: &str) -> Result<Host, String> {
    let is_ipv6 = |text: &str| text.parse::<Ipv6Addr>().is_ok();
    let is_name =
        |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    let (name, port) = match entry.rsplit_once(':') {
        Some((name, port)) if is_ipv6(name) && port.parse::<u16>().is_ok() => {
            return Err(format!(
                "{entry:?} is ambiguous: put an IPv6 address in brackets, as in [{name}]:{port}"
            ));
        }
        Some((name, port)) if !is_ipv6(entry) && !entry.ends_with(']') => (name.trim(), Some(port.trim())),
        _ => (entry, None),
    };
    let name = name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name);
    if !is_name(name) && !is_ipv6(name) {
        return Err(format!("{name:?} is not a host name or address; hosts are separated by commas"));
    }
    let port = match port.map(str::parse) {
        None => DEFAULT_PORT,
        Some(Ok(port @ 1..)) => port,
        Some(_) => return Err(format!("the port of {entry:?} is not a number from 1 to 65535")),
    };
    Ok(Host { name: name.into(), port })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn clean(text: &str) -> String {
        let (hosts, chroot) = parse(text).unwrap();
        hosts.iter().map(Host::to_string).collect::<Vec<_>>().join(",") + &chroot
    }

    #[test]
    fn connect_strings_work_as_people_type_them() {
        assert_eq!(clean("\u{feff} zk1 , zk2:2182,\r\n"), "zk1:2181,zk2:2182");
        assert_eq!(clean("zk1,zk2 /apps/shop/"), "zk1:2181,zk2:2181/apps/shop");
        assert_eq!(clean("::1,[::1],[fe80::2]:5"), "[::1]:2181,[::1]:2181,[fe80::2]:5");
    }

    #[test]
    fn a_bad_connect_string_gets_its_cause() {
        for (text, cause) in [
            (" , ", "no host"),
            ("zk1:0", "port"),
            ("zk1:70000", "port"),
            ("zk1:2181 zk2:2181", "commas"),
            ("::1:2181", "brackets"),
            ("zk1/a,zk2/a", "after the last host"),
            ("zk1/a/../b", "chroot"),
            ("tcp+tls://zk1", "scheme"),
        ] {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.contains(cause) && message.contains(text), "{message}");
        }
    }

    #[test]
    fn a_password_in_the_connect_string_is_not_repeated() {
        assert!(!parse("ann:hunter2@zk1").unwrap_err().to_string().contains("hunter2"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_is_accepted_reads_the_same_when_written_out(text in "[a1:,/ \\[\\]]{0,10}") {
            if parse(&text).is_ok() {
                prop_assert_eq!(parse(&clean(&text)), parse(&text));
            }
        }
    }
}
