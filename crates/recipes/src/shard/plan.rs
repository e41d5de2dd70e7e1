//! The assignment as the members share it: a line for each owner, with its node's name and then its shards.

use std::collections::BTreeSet;

use super::assignment::assign;

/// The shards that `plan` gives to `member`.
pub(super) fn shards_of(plan: &str, member: &str, shards: usize) -> BTreeSet<usize> {
    lines(plan, shards).filter(|(owner, _)| *owner == member).flat_map(|(_, shards)| shards).collect()
}

/// The plan that should follow `plan`. It is the same text if nothing has to move.
pub(super) fn next(plan: &str, members: &[&str], shards: usize) -> String {
    let mut last = vec![None; shards];
    for (owner, shards) in lines(plan, shards) {
        let owner = members.iter().position(|member| *member == owner);
        shards.for_each(|shard| last[shard] = owner);
    }
    let mut lists = vec![String::new(); members.len()];
    for (shard, owner) in assign(&last, members.len()).into_iter().enumerate() {
        lists[owner].extend([" ", &shard.to_string()]);
    }
    let owners = members.iter().zip(&lists).filter(|(_, list)| !list.is_empty());
    owners.flat_map(|(member, list)| [member, list.as_str(), "\n"]).collect()
}

/// What cannot be read counts as having no owner, so the next plan mends it.
fn lines(plan: &str, shards: usize) -> impl Iterator<Item = (&str, impl Iterator<Item = usize>)> {
    plan.lines().filter_map(|line| line.split_once(' ')).map(move |(owner, list)| {
        (owner, list.split(' ').filter_map(|shard| shard.parse().ok()).filter(move |&shard| shard < shards))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_plan_lists_each_owner_and_its_shards() {
        assert_eq!(next("a 0 1 2 3 4\n", &["a", "b"], 5), "a 0 1 2\nb 3 4\n");
        assert_eq!(next("a 0\nb 1\n", &["b", "c", "d"], 2), "b 1\nc 0\n");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_is_mended_in_one_step(text in "([abx] [0-9 é-]{0,12}\r?\n?){0,5}", shards in 1..12_usize) {
            let members = ["a", "b", "c"];
            let plan = next(&text, &members, shards);
            let mut owned: Vec<_> = members.iter().flat_map(|member| shards_of(&plan, member, shards)).collect();
            owned.sort_unstable();
            prop_assert_eq!(owned, Vec::from_iter(0..shards));
            prop_assert_eq!(next(&plan, &members, shards), plan);
        }
    }
}
