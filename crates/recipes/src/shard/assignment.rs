//! Who should own which shard. Members are numbered from 0, oldest first.

use std::cmp::Reverse;
use std::iter::repeat_n;

/// Each shard's next owner, given its last one, or `None` if that is no longer among the `members`.
///
/// Loads differ by one at most, and no assignment that is as even leaves more shards where they were.
pub(super) fn assign(last: &[Option<usize>], members: usize) -> Vec<usize> {
    let mut room = quotas(last, members);
    let mut keep = |&owner: &usize| room[owner].checked_sub(1).map(|left| room[owner] = left).is_some();
    let kept: Vec<_> = last.iter().map(|owner| owner.filter(&mut keep)).collect();
    let mut vacancies = room.into_iter().enumerate().flat_map(|(member, room)| repeat_n(member, room));
    kept.into_iter().filter_map(|owner| owner.or_else(|| vacancies.next())).collect()
}

/// How many shards each member gets. The remainder goes to those that have the most, which saves them a move.
fn quotas(last: &[Option<usize>], members: usize) -> Vec<usize> {
    let mut loads = vec![0_usize; members];
    last.iter().flatten().for_each(|&owner| loads[owner] += 1);
    let mut busiest_first: Vec<_> = (0..members).collect();
    busiest_first.sort_by_key(|&member| Reverse(loads[member]));
    let mut quotas = vec![last.len() / members; members];
    busiest_first[..last.len() % members].iter().for_each(|&member| quotas[member] += 1);
    quotas
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::*;

    fn is_even(owners: &[usize], members: usize) -> bool {
        let loads = (0..members).map(|member| owners.iter().filter(|&&owner| owner == member).count());
        loads.clone().max().unwrap() - loads.min().unwrap() <= 1
    }

    fn moves(last: &[Option<usize>], next: &[usize]) -> usize {
        last.iter().zip(next).filter(|(last, next)| **last != Some(**next)).count()
    }

    fn known(owners: &[usize]) -> Vec<Option<usize>> {
        owners.iter().copied().map(Some).collect()
    }

    /// Any owners at all, and a number of members.
    fn any_start(shards: usize, members: usize) -> impl Strategy<Value = (Vec<Option<usize>>, usize)> {
        (1..=members).prop_flat_map(move |members| {
            (prop::collection::vec(prop::option::of(0..members), 1..=shards), Just(members))
        })
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn one_step_makes_any_start_even_and_then_nothing_moves((last, members) in any_start(100, 20)) {
            let next = assign(&last, members);
            prop_assert_eq!(next.len(), last.len());
            prop_assert!(is_even(&next, members));
            prop_assert_eq!(assign(&known(&next), members), next);
        }

        #[test]
        fn no_even_assignment_moves_fewer((last, members) in any_start(6, 4)) {
            let shards = last.len() as u32;
            let digits = |n: usize| (0..shards).map(|i| n / members.pow(i) % members).collect::<Vec<_>>();
            let even = (0..members.pow(shards)).map(digits).filter(|owners| is_even(owners, members));
            let fewest = even.map(|owners| moves(&last, &owners)).min();
            prop_assert_eq!(Some(moves(&last, &assign(&last, members))), fewest);
        }

        #[test]
        fn shards_move_only_to_a_joiner_or_from_a_leaver(shards in 1..200_usize, leavers: Vec<Option<Index>>) {
            let (mut owners, mut members) = (vec![0; shards], 1);
            for leaver in leavers {
                let mut last = known(&owners);
                let required = match leaver.filter(|_| members > 1).map(|leaver| leaver.index(members)) {
                    Some(leaver) => {
                        members -= 1;
                        let renumber = |&owner: &usize| (owner != leaver).then(|| owner - usize::from(owner > leaver));
                        last = owners.iter().map(renumber).collect();
                        last.iter().filter(|owner| owner.is_none()).count()
                    }
                    None => {
                        members += 1;
                        shards / members
                    }
                };
                owners = assign(&last, members);
                prop_assert_eq!(moves(&last, &owners), required);
            }
        }
    }
}
