//! Fencing tokens.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// How many bits of an `i64` the grant's number takes. That leaves 48 for the zxid: all 32 of its counter, and
/// 16 of its epoch, which rises with each election of a leader among the servers.
const GRANT_BITS: u32 = 15;

/// The most grants that one node serves. The number after it, for a downgrade, still fits [`GRANT_BITS`].
pub(crate) const MAX_GRANTS_PER_NODE: u64 = (1 << GRANT_BITS) - 2;

/// A number that is greater for each later grant of a lock. Holders that may be in together, as readers
/// may, get distinct tokens in no promised order.
///
/// Send it with every write, and have the store refuse a token below the greatest it has seen. That stops
/// a holder which was paused between checking its hold and writing.
///
/// The text form is two groups of 16 hex digits, and sorts as the tokens do: the ZooKeeper transaction
/// that created the lock's node, and a number that rises with each grant on that node. Serde reads and
/// writes that text. For a `BIGINT` column, `i64::try_from` gives a positive number that sorts the same way.
///
/// ```
/// use zookeeper_recipes::FencingToken;
///
/// let old: FencingToken = "00000001000000ff-0000000000000009".parse()?;
/// let new: FencingToken = "0000000100000100-0000000000000001".parse()?;
/// assert!(old < new && old.to_string() < new.to_string());
/// assert!(i64::try_from(old)? < i64::try_from(new)?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FencingToken {
    zxid: u64,
    grant: u64,
}

/// The text is not that of a [`FencingToken`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a fencing token, which is 16 hex digits, a dash and 16 more")]
pub struct ParseTokenError(String);

/// The [`FencingToken`] has no `i64` that would keep its order. Its text and its `u128` always do.
///
/// That takes more than 65,535 elections among the servers, or a token from version 0.2 whose node had
/// served more than 32,767 grants.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the fencing token {0} does not fit a positive i64; store its text instead")]
pub struct TokenRangeError(FencingToken);

impl FencingToken {
    pub(crate) fn new(zxid: i64, grant: u64) -> Self {
        Self { zxid: zxid as u64, grant }
    }
}

impl From<FencingToken> for u128 {
    fn from(token: FencingToken) -> Self {
        (Self::from(token.zxid) << 64) | Self::from(token.grant)
    }
}

impl TryFrom<FencingToken> for i64 {
    type Error = TokenRangeError;

    fn try_from(token: FencingToken) -> Result<Self, TokenRangeError> {
        let number = (u128::from(token.zxid) << GRANT_BITS) | u128::from(token.grant);
        let keeps_order = |&number: &Self| number > 0 && token.grant >> GRANT_BITS == 0;
        Self::try_from(number).ok().filter(keeps_order).ok_or(TokenRangeError(token))
    }
}

impl Serialize for FencingToken {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for FencingToken {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl fmt::Display for FencingToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}-{:016x}", self.zxid, self.grant)
    }
}

impl fmt::Debug for FencingToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for FencingToken {
    type Err = ParseTokenError;

    fn from_str(text: &str) -> Result<Self, ParseTokenError> {
        let group = |digits: &str| u64::from_str_radix(digits, 16).ok().filter(|_| digits.len() == 16);
        let token = text
            .trim()
            .split_once('-')
            .and_then(|(zxid, grant)| Some(Self { zxid: group(zxid)?, grant: group(grant)? }));
        token.ok_or_else(|| ParseTokenError(text.into()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn token() -> impl Strategy<Value = FencingToken> {
        (prop_oneof![0..3i64, 0..i64::MAX], any::<u64>())
            .prop_map(|(zxid, grant)| FencingToken::new(zxid, grant))
    }

    /// Each part is at or near a limit as often as not.
    fn realistic_token() -> impl Strategy<Value = FencingToken> {
        let below = |end: i64| prop_oneof![0..2i64, 0..end, end - 2..end];
        (below(1 << 16), below(1 << 32), below(MAX_GRANTS_PER_NODE as i64 + 2)).prop_map(
            |(epoch, counter, grant)| FencingToken::new(((epoch << 32) | counter).max(1), grant as u64),
        )
    }

    #[test]
    fn a_token_that_does_not_fit_an_i64_is_refused() {
        let number = |text: &str| i64::try_from(text.parse::<FencingToken>().unwrap()).ok();
        assert_eq!(number("0000000000000001-0000000000000002"), Some(32_770));
        assert_eq!(number("0000ffffffffffff-0000000000007fff"), Some(i64::MAX));
        assert_eq!(number("0001000000000000-0000000000000000"), None);
        assert_eq!(number("0002000000000001-0000000000000000"), None);
        assert_eq!(number("0000000000000001-0000000000008000"), None);
        assert_eq!(number("0000000000000000-0000000000000000"), None);
    }

    #[test]
    fn a_clipped_token_is_refused() {
        assert!("00000001000000ff-000000000000009".parse::<FencingToken>().is_err());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_i64_is_positive_and_sorts_as_tokens_do(a in realistic_token(), b in realistic_token()) {
            let [x, y] = [a, b].map(|token| i64::try_from(token).unwrap());
            prop_assert!(x > 0);
            prop_assert_eq!(a.cmp(&b), x.cmp(&y));
        }

        #[test]
        fn text_and_number_sort_as_tokens_do(a in token(), b in token()) {
            prop_assert_eq!(a.cmp(&b), a.to_string().cmp(&b.to_string()));
            prop_assert_eq!(a.cmp(&b), u128::from(a).cmp(&b.into()));
            prop_assert_eq!(format!("{a}\r\n").parse(), Ok(a));
        }
    }
}
