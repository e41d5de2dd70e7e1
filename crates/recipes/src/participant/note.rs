//! The ids of revoked holders that do not put their own back, kept in the data of their lock's directory.
//!
//! Curator's holders and those of version 0.1 react only if they read exactly `__REVOKE__`, which they may do
//! at any later time. So that data has to stay. A new child would count as a contender in other libraries, and a
//! node elsewhere would outlive the lock. The directory's data goes when the directory does.

use std::collections::BTreeMap;

use crate::nodes::existing;
use crate::{Client, Error, Result, Stat, path};

/// The first line. Each later one is a node's name, a slash and its id, escaped as a path's segment.
const HEADING: &str = "__REVOKED_IDS__\n";

/// Ids by the names of their nodes.
pub(super) type Ids = BTreeMap<String, String>;

pub(super) async fn read(client: &Client, directory: &str) -> Result<Ids> {
    Ok(existing(client.get(directory).await)?.and_then(|(data, _)| decode(&data)).unwrap_or_default())
}

/// Adds `ids` to the note, and drops those of nodes that are gone. Data that is someone else's is left alone.
pub(super) async fn write(client: &Client, directory: &str, ids: Ids) -> Result<()> {
    loop {
        let (data, stat) = client.get(directory).await?;
        let Some(mut all) = decode(&data).or_else(|| is_unused(&data, &stat).then(Ids::new)) else {
            return Ok(());
        };
        let names = client.children(directory).await?.into_iter();
        all.extend(ids.clone());
        let current = names.filter_map(|name| all.remove_entry(&name)).collect();
        match client.set_if(directory, &encode(&current), stat.version).await {
            Err(Error::BadVersion { .. }) => {}
            result => return result.map(drop),
        }
    }
}

fn is_unused(data: &[u8], stat: &Stat) -> bool {
    data.is_empty() && stat.mzxid == stat.czxid
}

fn encode(ids: &Ids) -> Vec<u8> {
    let lines: String = ids.iter().map(|(name, id)| format!("{name}/{}\n", path::segment(id))).collect();
    [HEADING, &lines].concat().into()
}

fn decode(data: &[u8]) -> Option<Ids> {
    let lines = str::from_utf8(data).ok()?.strip_prefix(HEADING)?.lines();
    Some(
        lines
            .filter_map(|line| line.split_once('/'))
            .map(|(name, id)| (name.into(), path::key(id)))
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_ids_are_read_back(ids in prop::collection::btree_map("[a-z_ -]{1,9}", "[a/%\r\n é🦀.]{0,6}", 0..4)) {
            prop_assert_eq!(decode(&encode(&ids)), Some(ids));
        }
    }
}
