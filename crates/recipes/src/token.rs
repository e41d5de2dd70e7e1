//! Fencing tokens.

use std::fmt;
use std::str::FromStr;

/// The most grants that one node serves. With the number after it, for a downgrade, that takes 15 bits.
pub(crate) const MAX_GRANTS_PER_NODE: u64 = (1 << 15) - 2;

/// A number that is greater for each later grant of a lock. Holders that may be in together, as readers
/// may, get distinct tokens in no promised order.
///
/// Send it with every write, and have the store refuse a token below the greatest it has seen. That stops
/// a holder which was paused between checking its hold and writing.
///
/// The text form is two groups of 16 hex digits, and sorts as the tokens do: the ZooKeeper transaction
/// that created the lock's node, and a number that rises with each grant on that node.
///
/// ```
/// use zookeeper_recipes::FencingToken;
///
/// let old: FencingToken = "00000001000000ff-0000000000000009".parse()?;
/// let new: FencingToken = "0000000100000100-0000000000000001".parse()?;
/// assert!(old < new && old.to_string() < new.to_string());
/// # Ok::<(), zookeeper_recipes::ParseTokenError>(())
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

    #[test]
    fn a_clipped_token_is_refused() {
        assert!("00000001000000ff-000000000000009".parse::<FencingToken>().is_err());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn text_and_number_sort_as_tokens_do(a in token(), b in token()) {
            prop_assert_eq!(a.cmp(&b), a.to_string().cmp(&b.to_string()));
            prop_assert_eq!(a.cmp(&b), u128::from(a).cmp(&b.into()));
            prop_assert_eq!(format!("{a}\r\n").parse(), Ok(a));
        }
    }
}
