//! Reads each kind of setting from its text, for files and the environment alike.

use std::time::Duration;

use crate::path::trimmed;
use crate::security::invalid;
use crate::{Acl, AuthScheme, Result, RetryKind, Secret};

/// A value, or what is wrong with its text.
pub(super) type Parsed<T> = Result<T, String>;

/// Reads a duration with its unit: `250ms`, `30s`, `1.5s` or `1m 30s`.
///
/// # Errors
/// [`Error::InvalidSetting`](crate::Error::InvalidSetting), also for a bare number: some would mean
/// seconds by it, and others milliseconds.
pub fn parse_duration(text: &str) -> Result<Duration> {
    duration(text).map_err(|reason| invalid("duration", reason))
}

pub(super) fn duration(text: &str) -> Parsed<Duration> {
    let text = trimmed(text);
    if text.parse::<f64>().is_ok_and(|number| number.is_finite() && number >= 0.0) {
        return Err(format!("{text} has no unit: write {text}s or {text}ms"));
    }
    // In lower case `5M` is minutes, as whoever types it means, and not months.
    humantime::parse_duration(&text.to_lowercase())
        .map_err(|_| format!("{text:?} is not a duration such as 250ms or 30s"))
}

pub(super) fn text<T: for<'a> From<&'a str>>(text: &str) -> Parsed<T> {
    Ok(trimmed(text).into())
}

pub(super) fn password(text: &str) -> Parsed<Secret> {
    Ok(Secret::from_line(text))
}

pub(super) fn count(text: &str) -> Parsed<u32> {
    number(text, "a count")
}

pub(super) fn fraction(text: &str) -> Parsed<f64> {
    number(text, "a fraction")
}

fn number<T: std::str::FromStr>(text: &str, what: &str) -> Parsed<T> {
    trimmed(text).parse().map_err(|_| format!("{text:?} is not {what}"))
}

/// Decimal or hexadecimal, as the server's own setting is written.
pub(super) fn bytes(text: &str) -> Parsed<usize> {
    let number = trimmed(text).to_lowercase();
    let (digits, radix) = number.strip_prefix("0x").map_or((&*number, 10), |digits| (digits, 16));
    usize::from_str_radix(digits, radix)
        .map_err(|_| format!("{text:?} is not a number of bytes such as 4194304 or 0x400000"))
}

pub(super) fn policy(text: &str) -> Parsed<RetryKind> {
    choice(text, RetryKind::NAMES)
}

pub(super) fn scheme(text: &str) -> Parsed<AuthScheme> {
    choice(
        text,
        &[("digest", AuthScheme::Digest), ("sasl", AuthScheme::Sasl), ("kerberos", AuthScheme::Kerberos)],
    )
}

pub(super) fn switch(text: &str) -> Parsed<bool> {
    let [on, off] = [["true", "yes", "on", "1"], ["false", "no", "off", "0"]];
    choice(text, &[on.map(|word| (word, true)), off.map(|word| (word, false))].concat())
}

fn choice<T: Copy>(text: &str, choices: &[(&str, T)]) -> Parsed<T> {
    let word = trimmed(text).to_lowercase().replace(['-', ' '], "_");
    choices.iter().find(|(name, _)| *name == word).map(|&(_, choice)| choice).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
        format!("it must be one of {}", names.join(", "))
    })
}

pub(super) fn acl(text: &str) -> Parsed<Vec<Acl>> {
    let entries = text.split(';').map(trimmed).filter(|entry| !entry.is_empty());
    let acl = entries.map(Acl::parse).collect::<Parsed<Vec<_>>>()?;
    if acl.is_empty() { Err("it has no entry".into()) } else { Ok(acl) }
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
    }
}
