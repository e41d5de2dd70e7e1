//! Every setting: its names, and how its text is read. Files and the environment share this table.

use std::time::Duration;

use super::{Config, CredentialsConfig, RetryConfig, RetryKind, TlsConfig};
use crate::path::trimmed;
use crate::security::invalid;
use crate::{Acl, AuthScheme, Result, Secret};

/// A value, or what is wrong with its text.
type Parsed<T> = Result<T, String>;

pub(super) struct Key {
    /// The name in a file, with its table.
    pub(super) name: &'static str,
    /// The name in the environment, without the prefix.
    pub(super) variable: &'static str,
    pub(super) set: fn(&mut Config, &str) -> Parsed<()>,
}

pub(super) const PASSWORD: &str = "credentials.password";

#[rustfmt::skip]
pub(super) const KEYS: &[Key] = &[
    key("hosts", "HOSTS", |c, v| put(&mut c.hosts, text(v))),
    key("namespace", "NAMESPACE", |c, v| put(&mut c.namespace, text(v))),
    key("session_timeout", "SESSION_TIMEOUT", |c, v| put(&mut c.session_timeout, duration(v))),
    key("connection_timeout", "CONNECTION_TIMEOUT", |c, v| put(&mut c.connection_timeout, duration(v))),
    key("jute_maxbuffer", "JUTE_MAXBUFFER", |c, v| put(&mut c.jute_maxbuffer, bytes(v))),
    key("acl", "ACL", |c, v| put(&mut c.acl, acl(v))),
    key("retry.policy", "RETRY_POLICY", |c, v| put(&mut retry(c).policy, choice(v, RetryKind::NAMES))),
    key("retry.pause", "RETRY_PAUSE", |c, v| put(&mut retry(c).pause, duration(v))),
    key("retry.retries", "RETRY_RETRIES", |c, v| put(&mut retry(c).retries, number(v, "a count"))),
    key("retry.limit", "RETRY_LIMIT", |c, v| put(&mut retry(c).limit, duration(v))),
    key("retry.cap", "RETRY_CAP", |c, v| put(&mut retry(c).cap, duration(v))),
    key("retry.jitter", "RETRY_JITTER", |c, v| put(&mut retry(c).jitter, number(v, "a fraction"))),
    key("credentials.scheme", "AUTH_SCHEME", |c, v| put(&mut login(c).scheme, choice(v, SCHEMES))),
    key("credentials.user", "USER", |c, v| put(&mut login(c).user, text(v))),
    key(PASSWORD, "PASSWORD", |c, v| put(&mut login(c).password, Ok(Secret::from_line(v)))),
    key("credentials.password_file", "PASSWORD_FILE", |c, v| put(&mut login(c).password_file, text(v))),
    key("tls.ca_file", "TLS_CA_FILE", |c, v| put(&mut tls(c).ca_file, text(v))),
    key("tls.cert_file", "TLS_CERT_FILE", |c, v| put(&mut tls(c).cert_file, text(v))),
    key("tls.key_file", "TLS_KEY_FILE", |c, v| put(&mut tls(c).key_file, text(v))),
];

const SCHEMES: &[(&str, AuthScheme)] = &[("digest", AuthScheme::Digest), ("sasl", AuthScheme::Sasl)];

const fn key(name: &'static str, variable: &'static str, set: fn(&mut Config, &str) -> Parsed<()>) -> Key {
    Key { name, variable, set }
}

pub(super) fn named(name: &str) -> Option<&'static Key> {
    KEYS.iter().find(|key| key.name == name)
}

/// Reads a duration with its unit: `250ms`, `30s`, `1.5s` or `1m 30s`.
///
/// # Errors
/// [`Error::InvalidSetting`](crate::Error::InvalidSetting), also for a bare number: some would mean
/// seconds by it, and others milliseconds.
pub fn parse_duration(text: &str) -> Result<Duration> {
    duration(text).map_err(|reason| invalid("duration", reason))
}

fn duration(text: &str) -> Parsed<Duration> {
    let text = trimmed(text);
    if text.parse::<f64>().is_ok_and(|number| number.is_finite() && number >= 0.0) {
        return Err(format!("{text} has no unit: write {text}s or {text}ms"));
    }
    // In lower case `5M` is minutes, as whoever types it means, and not months.
    humantime::parse_duration(&text.to_lowercase())
        .map_err(|_| format!("{text:?} is not a duration such as 250ms or 30s"))
}

fn text<T: for<'a> From<&'a str>>(text: &str) -> Parsed<T> {
    Ok(trimmed(text).into())
}

fn number<T: std::str::FromStr>(text: &str, what: &str) -> Parsed<T> {
    trimmed(text).parse().map_err(|_| format!("{text:?} is not {what}"))
}

/// Decimal or hexadecimal, as the server's own setting is written.
fn bytes(text: &str) -> Parsed<usize> {
    let number = trimmed(text).to_lowercase();
    let (digits, radix) = number.strip_prefix("0x").map_or((&*number, 10), |digits| (digits, 16));
    usize::from_str_radix(digits, radix)
        .map_err(|_| format!("{text:?} is not a number of bytes such as 4194304 or 0x400000"))
}

fn choice<T: Copy>(text: &str, choices: &[(&str, T)]) -> Parsed<T> {
    let word = trimmed(text).to_lowercase().replace(['-', ' '], "_");
    choices.iter().find(|(name, _)| *name == word).map(|&(_, choice)| choice).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
        format!("it must be one of {}", names.join(", "))
    })
}

fn acl(text: &str) -> Parsed<Vec<Acl>> {
    let entries = text.split(';').map(trimmed).filter(|entry| !entry.is_empty());
    let acl = entries.map(Acl::parse).collect::<Parsed<Vec<_>>>()?;
    if acl.is_empty() { Err("it has no entry".into()) } else { Ok(acl) }
}

fn put<T>(field: &mut Option<T>, value: Parsed<T>) -> Parsed<()> {
    value.map(|value| *field = Some(value))
}

fn retry(config: &mut Config) -> &mut RetryConfig {
    config.retry.get_or_insert_default()
}

fn login(config: &mut Config) -> &mut CredentialsConfig {
    config.credentials.get_or_insert_default()
}

fn tls(config: &mut Config) -> &mut TlsConfig {
    config.tls.get_or_insert_default()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_number_is_a_duration_only_with_a_unit(number: u32) {
            let millis = Duration::from_millis(number.into());
            prop_assert_eq!(parse_duration(&format!(" {number} MS\r\n")), Ok(millis));
            let message = parse_duration(&number.to_string()).unwrap_err().to_string();
            prop_assert!(message.contains(&format!("{number} has no unit")), "{}", message);
        }

        #[test]
        fn a_refused_value_sets_nothing(text in "[0-9]{0,22}[a-zé:;. -]{0,5}[0-9]{0,22}[smhy]?") {
            for key in KEYS.iter().filter(|key| !key.name.contains('.')) {
                let mut config = Config::default();
                let is_refused = (key.set)(&mut config, &text).is_err();
                prop_assert_eq!(is_refused, config == Config::default());
            }
        }
    }
}
