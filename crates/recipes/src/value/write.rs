//! Writes that are sent once, and what can be proved of them when the reply is lost.

use crate::cache::CachedNode;
use crate::nodes::while_connected;
use crate::{Client, Error, Outcome, Result, Stat, Transaction};

const VERSIONED_TRIES: usize = 4;

/// One state of one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    czxid: i64,
    pub(super) mzxid: i64,
    pub(super) version: i32,
}

impl From<&Stat> for Stamp {
    fn from(&Stat { czxid, mzxid, version, .. }: &Stat) -> Self {
        Self { czxid, mzxid, version }
    }
}

impl From<&CachedNode> for Stamp {
    fn from(&CachedNode { czxid, mzxid, version, .. }: &CachedNode) -> Self {
        Self { czxid, mzxid, version }
    }
}

/// What became of a versioned write whose reply was lost.
#[derive(Debug, PartialEq, Eq)]
enum Fate {
    /// The node is as it was, so the write can be sent again with the same version.
    Unsent,
    /// The one write that the version allowed was someone else's.
    Beaten,
    Unknown,
}

/// Writes `data` if the node is still at `read`, at most once. `None` if someone else came first.
pub(super) async fn replace(client: &Client, path: &str, read: Stamp, data: &[u8]) -> Result<Option<Stamp>> {
    // It outlives a resend: the lost write can commit after we have looked. Both name one version, so only one can.
    let mut earlier_doubt = None;
    loop {
        let write = client.commit(conditional_write(path, data, read.version));
        let doubt = match (while_connected(client, path, write).await, earlier_doubt) {
            (Ok(outcomes), _) => match outcomes.first() {
                Some(Outcome::Set(stat)) => return Ok(Some(stat.into())),
                _ => return Err(unanswered(path)),
            },
            (Err(doubt @ Error::OutcomeUnknown { .. }), _) | (Err(Error::BadVersion { .. }), Some(doubt)) => {
                doubt
            }
            (Err(Error::BadVersion { .. }), None) => return Ok(None),
            (Err(error), doubt) => return Err(doubt.unwrap_or(error)),
        };
        let Ok((found, stat)) = client.get(path).await else { return Err(doubt) };
        match fate(read, (&stat).into(), found == data) {
            Fate::Unsent => earlier_doubt = Some(doubt),
            Fate::Beaten => return Ok(None),
            Fate::Unknown => return Err(doubt),
        }
    }
}

/// Writes `data` whatever the node has, at most once.
///
/// Only a write with a version can be repeated, since the lost one may yet be applied and would undo all that
/// came between. But that can lose race after race, so in the end one without a version is sent, once.
/// `likely` is the state that the node is thought to be in, which saves a read if it is right.
pub(super) async fn overwrite(
    client: &Client,
    path: &str,
    mut likely: Option<Stamp>,
    data: &[u8],
) -> Result<Stamp> {
    for _ in 0..VERSIONED_TRIES {
        let before = match likely.take() {
            Some(likely) => likely,
            None => Stamp::from(&client.get(path).await?.1),
        };
        let doubt = match replace(client, path, before, data).await {
            Ok(Some(written)) => return Ok(written),
            Ok(None) => continue,
            Err(doubt @ Error::OutcomeUnknown { .. }) => doubt,
            Err(error) => return Err(error),
        };
        return match client.get(path).await {
            // Whoever wrote it, the node has what was asked for, and is past the version that we named.
            Ok((found, now)) if found == data && now.version != before.version => Ok((&now).into()),
            _ => Err(doubt),
        };
    }
    Ok((&client.set(path, data).await?).into())
}

fn conditional_write(path: &str, data: &[u8], version: i32) -> Transaction {
    // The version wraps, and -1 means any to the server. What the write made of it can still be checked.
    match version {
        -1 => Transaction::new().set(path, data).check(path, 0),
        _ => Transaction::new().set_if(path, data, version),
    }
}

fn unanswered(path: &str) -> Error {
    let cause = "the server answered another question".into();
    Error::OutcomeUnknown { path: path.into(), cause }
}

/// Finding our data proves nothing: another process may have made the same change from the same reading.
fn fate(read: Stamp, now: Stamp, has_our_data: bool) -> Fate {
    let written_once = now.czxid == read.czxid && now.version == read.version.wrapping_add(1);
    if now == read {
        Fate::Unsent
    } else if written_once && !has_our_data {
        Fate::Beaten
    } else {
        Fate::Unknown
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lost_write_is_resolved_only_where_that_is_proved() {
        let stamp = |czxid, mzxid, version| Stamp { czxid, mzxid, version };
        let read = stamp(1, 5, 3);
        assert_eq!(fate(read, read, false), Fate::Unsent);
        assert_eq!(fate(read, stamp(1, 6, 4), false), Fate::Beaten);
        assert_eq!(fate(read, stamp(1, 6, 4), true), Fate::Unknown);
        assert_eq!(fate(read, stamp(1, 7, 5), false), Fate::Unknown);
        assert_eq!(fate(read, stamp(8, 12, 3), false), Fate::Unknown);
        assert_eq!(fate(read, stamp(8, 12, 4), false), Fate::Unknown);
    }
}
