//! A cached node, and the few bytes in which it is kept.

use std::iter;

use crate::Stat;

/// A node as a [`Cache`](super::Cache) last read it.
///
/// It has those fields of [`Stat`] that a cache can keep current, which leaves out the ones about
/// children and ACLs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CachedNode {
    /// Its path, without the namespace.
    pub path: String,
    /// Its data.
    pub data: Vec<u8>,
    /// How many times its data has been written, as [`Client::set_if`](crate::Client::set_if) takes it.
    pub version: i32,
    /// The transaction that created it.
    pub czxid: i64,
    /// The transaction that last wrote it.
    pub mzxid: i64,
    /// When it was created, in milliseconds since 1970.
    pub ctime: i64,
    /// When it was last written, in milliseconds since 1970.
    pub mtime: i64,
    /// The session that it will go with, or 0 if it is not ephemeral.
    pub ephemeral_owner: i64,
}

impl CachedNode {
    pub(super) fn new(path: String, data: Vec<u8>, stat: &Stat) -> Self {
        let Stat { version, czxid, mzxid, ctime, mtime, ephemeral_owner, .. } = *stat;
        Self { path, data, version, czxid, mzxid, ctime, mtime, ephemeral_owner }
    }

    /// The node as one [`Record`], without the `root` that its path starts with.
    pub(super) fn pack(&self, root: &str) -> Vec<u8> {
        let numbers = [
            self.version.into(),
            self.czxid,
            self.mzxid.wrapping_sub(self.czxid),
            self.ctime,
            self.mtime.wrapping_sub(self.ctime),
            self.ephemeral_owner,
        ];
        let mut body = Vec::with_capacity(32 + self.data.len());
        numbers.into_iter().for_each(|number| put_number(&mut body, number as u64));
        body.extend_from_slice(&self.data);

        let mut record = Vec::with_capacity(8 + self.path.len() + body.len());
        for field in [&self.path.as_bytes()[root.len()..], &body] {
            put_number(&mut record, field.len() as u64);
            record.extend_from_slice(field);
        }
        record
    }
}

/// A packed node: its key and its body, each after its length.
#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    /// The path below the cache's root.
    pub(super) key: &'a [u8],
    body: &'a [u8],
    /// Where it starts and ends in its page.
    pub(super) span: (usize, usize),
}

impl<'a> Record<'a> {
    /// The records that lie end to end in `page`.
    pub(super) fn all_in(page: &'a [u8]) -> impl Iterator<Item = Self> {
        let mut rest = page;
        iter::from_fn(move || {
            let start = page.len() - rest.len();
            let (key, body) = (take_field(&mut rest)?, take_field(&mut rest)?);
            Some(Self { key, body, span: (start, page.len() - rest.len()) })
        })
    }

    pub(super) fn path(&self, root: &str) -> String {
        [root, &String::from_utf8_lossy(self.key)].concat()
    }

    pub(super) fn unpack(&self, root: &str) -> CachedNode {
        let mut rest = self.body;
        let [version, czxid, zxids_later, ctime, millis_later, ephemeral_owner] =
            [(); 6].map(|()| take_number(&mut rest).unwrap_or_default() as i64);
        CachedNode {
            path: self.path(root),
            data: rest.into(),
            version: version as i32,
            czxid,
            mzxid: czxid.wrapping_add(zxids_later),
            ctime,
            mtime: ctime.wrapping_add(millis_later),
            ephemeral_owner,
        }
    }
}

/// Seven bits to a byte, lowest first. The top bit says that more follow.
fn put_number(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

fn take_number(bytes: &mut &[u8]) -> Option<u64> {
    let last = bytes.iter().position(|&byte| byte < 0x80)?;
    let digits = bytes.split_off(..=last)?;
    Some(digits.iter().rfold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)))
}

fn take_field<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = take_number(bytes)? as usize;
    bytes.split_off(..length)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_packed_node_unpacks_to_itself(
            name in ".{0,200}",
            data in prop::collection::vec(any::<u8>(), 0..300),
            version: i32,
            numbers: [i64; 5],
        ) {
            let [czxid, mzxid, ctime, mtime, ephemeral_owner] = numbers;
            let path = format!("/root/{name}");
            let node = CachedNode { path, data, version, czxid, mzxid, ctime, mtime, ephemeral_owner };
            let page = node.pack("/root").repeat(2);
            let nodes: Vec<_> = Record::all_in(&page).map(|record| record.unpack("/root")).collect();
            prop_assert_eq!(nodes, [node.clone(), node]);
        }
    }
}
