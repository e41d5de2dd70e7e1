//! Whose turn it is. Nothing here touches the network.

use super::name::{Contender, NodeKind, stated_limit};

/// The most nodes that a waiter watches at once. Behind more readers, it lists again as they thin out.
const MOST_WATCHED: usize = 9;

/// When a node may proceed.
#[derive(Debug)]
pub(super) enum Rule {
    /// When no node that excludes it is ahead.
    InOrder,
    /// When there are at most `limit` nodes, whatever their order, and those of `ours` are among them.
    /// A lower limit that one of the nodes states counts instead.
    AtMost { limit: usize, ours: Vec<String> },
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Turn {
    Go,
    /// Our node is not in the queue.
    Missing,
    /// Look again when any child goes.
    Full,
    /// Watch these nodes, and look again when the one furthest ahead, which is named first, goes.
    Behind(Vec<String>),
    /// Go when all of these nodes have gone, with no second look.
    Next(Vec<String>),
}

impl Rule {
    pub(super) fn turn(&self, own: &str, queue: &[Contender]) -> Turn {
        let Some(own) = queue.iter().find(|contender| contender.name == own) else {
            return Turn::Missing;
        };
        if let Self::AtMost { limit, ours } = self {
            let present = queue.iter().filter(|lease| ours.contains(&lease.name)).count();
            return match queue.len() {
                _ if present < ours.len() => Turn::Missing,
                count if count <= least_limit(*limit, queue) => Turn::Go,
                _ => Turn::Full,
            };
        }
        let mut blockers: Vec<_> = queue
            .iter()
            .filter(|other| other.place() < own.place() && excludes(own.kind, other.kind))
            .collect();
        blockers.sort_unstable_by_key(|blocker| blocker.place());
        // A writer can leave a read node in its own place when it goes. Otherwise nobody ever joins ahead of
        // us, so the going of all whom we have seen is the grant.
        let may_downgrade = |other: &Contender| other.kind == NodeKind::Write && own.kind != NodeKind::Read;
        let readers = blockers.iter().rev().take_while(|other| other.kind == NodeKind::Read).count();
        let count = match blockers.last() {
            None => return Turn::Go,
            Some(last) if may_downgrade(last) => 1,
            // Those who hold last before us, and one more. Its going wakes us a hand-over early, which moves
            // our listing to a time when we would be waiting anyway.
            Some(_) => (readers.max(1) + 1).min(MOST_WATCHED),
        };
        let (unwatched, watched) = blockers.split_at(blockers.len().saturating_sub(count));
        let names = watched.iter().map(|blocker| blocker.name.clone()).collect();
        if unwatched.is_empty() && !may_downgrade(watched[0]) {
            Turn::Next(names)
        } else {
            Turn::Behind(names)
        }
    }
}

/// The limit that binds a newcomer: its own, or a lower one that any of the `leases` states.
pub(super) fn least_limit(own: usize, leases: &[Contender]) -> usize {
    leases.iter().filter_map(|lease| stated_limit(&lease.name)).fold(own, usize::min)
}

/// How many at the front of a sorted queue hold.
pub(crate) fn holders<'a>(queue: impl Iterator<Item = &'a Contender>) -> usize {
    let mut queue = queue.peekable();
    let Some(&first) = queue.peek() else { return 0 };
    let mut limit = usize::MAX;
    let holds = |&(ahead, other): &(usize, &Contender)| {
        // A lease that states no limit comes from a library that reads none either.
        let fits = stated_limit(&other.name).is_none_or(|stated| {
            limit = limit.min(stated);
            ahead < limit
        });
        fits && (other.place() == first.place() || !excludes(first.kind, other.kind))
    };
    queue.enumerate().take_while(holds).count()
}

pub(super) fn excludes(a: NodeKind, b: NodeKind) -> bool {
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

    fn names(places: std::ops::Range<usize>) -> Vec<String> {
        places.map(|place| place.to_string()).collect()
    }

    #[test]
    fn a_release_wakes_at_most_two() {
        let queue = queue(0, &[Mutex; 50]);
        for (place, leaver) in queue.iter().enumerate() {
            let woken = queue.iter().filter(|own| {
                let turn = Rule::InOrder.turn(&own.name, &queue);
                matches!(turn, Turn::Behind(names) | Turn::Next(names) if names.contains(&leaver.name))
            });
            assert_eq!(woken.count(), queue[place + 1..].len().min(2));
        }
    }

    #[test]
    fn a_writer_looks_again_after_a_writer_that_may_have_downgraded() {
        assert_eq!(Rule::InOrder.turn("1", &queue(0, &[Write, Write])), Turn::Behind(names(0..1)));
        assert_eq!(Rule::InOrder.turn("2", &queue(0, &[Write, Read, Write])), Turn::Behind(names(0..2)));
    }

    #[test]
    fn a_writer_watches_a_few_readers_together() {
        let turn_behind = |readers: usize| {
            let kinds = [vec![Read; readers], vec![Write]].concat();
            Rule::InOrder.turn(&readers.to_string(), &queue(0, &kinds))
        };
        assert_eq!(turn_behind(4), Turn::Next(names(0..4)));
        assert_eq!(turn_behind(1000), Turn::Behind(names(991..1000)));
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

    #[test]
    fn the_least_limit_among_the_leases_binds_everyone() {
        let names = ["limit-3-lease-0000000000", "limit-2-lease-0000000001", "limit-9-lease-0000000002"];
        let leases = names.map(|name| Contender::parse(name.into()).unwrap());
        let rule = Rule::AtMost { limit: 9, ours: vec![names[2].into()] };
        assert_eq!((rule.turn(names[2], &leases), holders(leases.iter())), (Turn::Full, 2));
        assert_eq!(rule.turn(names[2], &leases[1..]), Turn::Go);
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
        fn a_waiter_watches_only_nodes_that_must_go_before_it_can(queue in queues()) {
            for own in &queue {
                let (Turn::Behind(names) | Turn::Next(names)) = Rule::InOrder.turn(&own.name, &queue) else {
                    continue;
                };
                prop_assert!(!names.is_empty());
                for node in queue.iter().filter(|other| names.contains(&other.name)) {
                    prop_assert_ne!(Rule::InOrder.turn(&own.name, &[own.clone(), node.clone()]), Turn::Go);
                }
            }
        }

        #[test]
        fn a_waiter_that_skips_its_listing_would_have_been_let_in_by_it(queue in queues()) {
            for own in &queue {
                let Turn::Next(names) = Rule::InOrder.turn(&own.name, &queue) else { continue };
                // The worst that can come of their going is that each writer among them downgrades.
                let rest: Vec<_> = queue.iter().cloned().filter_map(|other| match other.kind {
                    _ if !names.contains(&other.name) => Some(other),
                    Write => Some(Contender { kind: Read, ..other }),
                    _ => None,
                }).collect();
                prop_assert!(going(&rest).contains(&own));
            }
        }
    }
}
