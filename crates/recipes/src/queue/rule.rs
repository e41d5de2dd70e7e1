//! Whose turn it is. Nothing here touches the network.

use super::name::{Contender, NodeKind};

/// When a node may proceed.
#[derive(Debug)]
pub(super) enum Rule {
    /// When no node that excludes it is ahead.
    InOrder,
    /// When there are at most `limit` nodes, whatever their order, and those of `ours` are among them.
    AtMost { limit: usize, ours: Vec<String> },
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Turn<'a> {
    Go,
    /// Our node is not in the queue.
    Missing,
    /// Look again when any child goes.
    Full,
    /// Look again when this node goes.
    Behind(&'a Contender),
    /// Go when this node goes, with no second look.
    Next(&'a Contender),
}

impl Rule {
    pub(super) fn turn<'a>(&self, own: &str, queue: &'a [Contender]) -> Turn<'a> {
        let Some(own) = queue.iter().find(|contender| contender.name == own) else {
            return Turn::Missing;
        };
        if let Self::AtMost { limit, ours } = self {
            let present = queue.iter().filter(|lease| ours.contains(&lease.name)).count();
            return match queue.len() {
                _ if present < ours.len() => Turn::Missing,
                count if count <= *limit => Turn::Go,
                _ => Turn::Full,
            };
        }
        let mut blockers: Vec<_> = queue
            .iter()
            .filter(|other| other.place() < own.place() && excludes(own.kind, other.kind))
            .collect();
        blockers.sort_unstable_by_key(|blocker| blocker.place());
        match blockers[..] {
            [] => Turn::Go,
            // A writer can leave a read node in its own place when it goes.
            [only] if only.kind == NodeKind::Write && own.kind != NodeKind::Read => Turn::Behind(only),
            // Otherwise nobody ever joins ahead of us, so the last one's going is the grant.
            [only] => Turn::Next(only),
            // Waking one hand-over early moves our listing to a time when we would be waiting anyway.
            [.., two_ahead, _] => Turn::Behind(two_ahead),
        }
    }
}

/// How many at the front of a sorted queue hold.
pub(crate) fn holders<'a>(queue: impl Iterator<Item = &'a Contender>) -> usize {
    let mut queue = queue.peekable();
    let Some(&first) = queue.peek() else { return 0 };
    queue.take_while(|other| other.place() == first.place() || !excludes(first.kind, other.kind)).count()
}

fn excludes(a: NodeKind, b: NodeKind) -> bool {
    a != b || !matches!(a, NodeKind::Read | NodeKind::Lease)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::name::LAST_NUMBER;
    use super::NodeKind::{Mutex, Read, Write};
    use super::*;

    /// In order of creation, from `first`, which may be near the counter's limit.
    fn queue(first: u32, kinds: &[NodeKind]) -> Vec<Contender> {
        let contender = |(i, &kind): (u32, _)| Contender {
            name: i.to_string(),
            kind,
            number: (first + i).min(LAST_NUMBER),
            zxid: i.into(),
        };
        (0..).zip(kinds).map(contender).collect()
    }

    fn queues() -> impl Strategy<Value = Vec<Contender>> {
        let kinds = prop::collection::vec(prop::sample::select(vec![Mutex, Read, Read, Write]), 1..9);
        let first = prop_oneof![0..9u32, LAST_NUMBER - 4..=LAST_NUMBER];
        (first, kinds).prop_map(|(first, kinds)| queue(first, &kinds)).prop_shuffle()
    }

    fn going(queue: &[Contender]) -> Vec<&Contender> {
        queue.iter().filter(|own| Rule::InOrder.turn(&own.name, queue) == Turn::Go).collect()
    }

    #[test]
    fn a_release_wakes_at_most_two() {
        let queue = queue(0, &[Mutex; 50]);
        let woken = queue.iter().filter(|own| {
            matches!(Rule::InOrder.turn(&own.name, &queue), Turn::Behind(node) | Turn::Next(node) if *node == queue[0])
        });
        assert_eq!(woken.count(), 2);
    }

    #[test]
    fn a_writer_looks_again_after_a_writer_that_may_have_downgraded() {
        let queue = queue(0, &[Write, Write]);
        assert_eq!(Rule::InOrder.turn("1", &queue), Turn::Behind(&queue[0]));
    }

    #[test]
    fn a_deleted_lease_makes_no_room_for_its_fellows() {
        let rule = Rule::AtMost { limit: 2, ours: vec!["1".into(), "2".into()] };
        let mut leases = queue(0, &[NodeKind::Lease; 3]);
        assert_eq!(rule.turn("2", &leases), Turn::Full);
        assert_eq!(rule.turn("2", &leases[1..]), Turn::Go);
        leases.remove(1);
        assert_eq!(rule.turn("2", &leases), Turn::Missing);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn someone_goes_and_only_readers_go_together(mut queue in queues()) {
            queue.sort_by_key(|contender| contender.zxid);
            let going = going(&queue);
            prop_assert_eq!(going[0], &queue[0]);
            prop_assert!(going.len() == 1 || going.iter().all(|contender| contender.kind == Read));
            prop_assert_eq!(going.len(), holders(queue.iter()));
        }

        #[test]
        fn a_waiter_watches_a_node_that_must_go_before_it_can(queue in queues()) {
            for own in &queue {
                let turn = Rule::InOrder.turn(&own.name, &queue);
                if let Turn::Behind(node) | Turn::Next(node) = turn {
                    let pair = [own.clone(), node.clone()];
                    prop_assert_ne!(Rule::InOrder.turn(&own.name, &pair), Turn::Go);
                }
                if let Turn::Next(node) = turn {
                    let rest: Vec<_> = queue.iter().filter(|other| *other != node).cloned().collect();
                    prop_assert!(going(&rest).contains(&own));
                }
            }
        }
    }
}
