//! Node names, as Curator, go-zookeeper and kazoo write them.

/// The data that asks a node's owner to let go.
pub(crate) const REVOKE: &[u8] = b"__REVOKE__";

/// The server's counter sticks here. From then on it gives this number again, or negative ones.
pub(super) const LAST_NUMBER: u32 = i32::MAX as u32;

/// What a node is queued for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NodeKind {
    /// A mutex, a leader selector, or the way into a semaphore.
    Mutex,
    /// The read side of a read-write lock.
    Read,
    /// The write side of a read-write lock.
    Write,
    /// A leader latch.
    Latch,
    /// One permit of a semaphore.
    Lease,
}

/// What stands before the number. Ours come first, and kazoo's last.
const MARKERS: [(&str, NodeKind); 7] = [
    ("lock-", NodeKind::Mutex),
    ("__READ__", NodeKind::Read),
    ("__WRIT__", NodeKind::Write),
    ("latch-", NodeKind::Latch),
    ("lease-", NodeKind::Lease),
    ("__lock__", NodeKind::Mutex),
    ("__rlock__", NodeKind::Read),
];

impl NodeKind {
    pub(super) fn marker(self) -> &'static str {
        MARKERS[self as usize].0
    }

    /// For a node that may be kept with nobody inside. Other libraries look only at the marker that ends it.
    pub(super) fn kept_marker(self) -> String {
        [KEPT, self.marker()].concat()
    }
}

const KEPT: &str = "kept-";

/// Whether a node's name says that its owner uses `keep_for`.
pub(crate) fn is_kept(name: &str) -> bool {
    name.contains(KEPT)
}

const LIMIT: &str = "limit-";

/// For a lease of a semaphore with this limit. Other libraries look only at the marker that ends it.
pub(super) fn lease_marker(limit: usize) -> String {
    format!("{LIMIT}{limit}-{}", NodeKind::Lease.marker())
}

/// The limit that a lease's name states. Those of Curator and of version 0.1 state none.
pub(crate) fn stated_limit(name: &str) -> Option<usize> {
    name.split_once(LIMIT)?.1.split_once('-')?.0.parse().ok().filter(|&limit| limit > 0)
}

/// A child whose name says that it is in the queue. Only its stat can confirm that: a child that is
/// not ephemeral may be the directory of another lock.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Contender {
    pub(crate) name: String,
    pub(crate) kind: NodeKind,
    pub(crate) number: u32,
    /// The creation zxid. It matters, and is looked up, only at [`LAST_NUMBER`].
    pub(crate) zxid: i64,
}

impl Contender {
    pub(crate) fn parse(name: String) -> Option<Self> {
        let stem = name.get(..name.len().checked_sub(10)?)?;
        let (kind, number) = MARKERS.iter().find_map(|(marker, kind)| {
            let stem = [stem, stem.strip_suffix('-').unwrap_or(stem)]
                .into_iter()
                .find(|stem| stem.ends_with(marker))?;
            Some((*kind, name[stem.len()..].parse::<i32>().ok()?))
        })?;
        Some(Self { name, kind, number: number.try_into().unwrap_or(LAST_NUMBER), zxid: 0 })
    }

    /// The lower place is ahead.
    pub(crate) fn place(&self) -> (u32, i64) {
        (self.number, if self.number == LAST_NUMBER { self.zxid } else { 0 })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::NodeKind::*;
    use super::*;

    fn read(name: &str) -> Option<(NodeKind, u32)> {
        Contender::parse(name.into()).map(|contender| (contender.kind, contender.number))
    }

    #[test]
    fn the_nodes_of_other_libraries_are_contenders() {
        assert_eq!(read("_c_0f8fad5bd9cb469fa16570867728950e-lock-0000000007"), Some((Mutex, 7)));
        assert_eq!(read("0f8fad5bd9cb469fa16570867728950e__lock__0000000008"), Some((Mutex, 8)));
    }

    #[test]
    fn other_children_are_not() {
        for name in ["", "0", "1234567890", "order-1234567890", "lock-7", "lock-9999999999", "鍵鍵鍵鍵"] {
            assert_eq!(read(name), None, "{name}");
        }
    }

    #[test]
    fn a_lease_states_its_limit() {
        let name = format!("_c_x-{}0000000007", lease_marker(12));
        assert_eq!((read(&name), stated_limit(&name)), (Some((Lease, 7)), Some(12)));
        for name in ["_c_x-lease-0000000007", "limit-0-lease-0000000007", "limit--lease-0000000007"] {
            assert_eq!(stated_limit(name), None, "{name}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_name_that_the_server_can_give_us_is_read_back(
            kind in prop::sample::select(vec![Mutex, Read, Write, Latch, Lease]),
            number in prop_oneof![any::<i32>(), -9..9, Just(i32::MAX), Just(i32::MIN)],
        ) {
            let expected = if number < 0 { LAST_NUMBER } else { number as u32 };
            prop_assert_eq!(read(&format!("_c_x-{}{number:010}", kind.marker())), Some((kind, expected)));
        }
    }
}
