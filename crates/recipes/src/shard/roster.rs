//! What the names of the members' nodes say: who is in the group, and whether they agree on its size.

const MARKER: &str = "shards-";

/// Where one member stands among the others.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Standing<'a> {
    /// Every older member has its number of shards. So any two that are admitted agree.
    Admitted {
        /// All that have this number, oldest first.
        members: Vec<&'a str>,
        /// Its own place among them.
        rank: usize,
    },
    /// An older member has another number. That one is about to be refused, or to become the oldest.
    Undecided,
    /// The oldest member has another number.
    Refused { shards: usize },
    /// Its node is gone.
    Absent,
}

/// A member's node name, between the unique prefix and the server's number.
pub(super) fn label(shards: usize) -> String {
    format!("{MARKER}{shards}-")
}

pub(super) fn standing<'a>(names: &'a [String], own: &str) -> Standing<'a> {
    let mut all: Vec<_> = names.iter().filter_map(|name| Member::parse(name)).collect();
    all.sort_unstable();
    let Some(rank) = all.iter().position(|member| member.name == own) else { return Standing::Absent };
    let agrees = |member: &Member<'_>| member.shards == all[rank].shards;
    match all[..rank].iter().position(|older| !agrees(older)) {
        Some(0) => Standing::Refused { shards: all[0].shards },
        Some(_) => Standing::Undecided,
        None => {
            let members = all.iter().filter(|member| agrees(member)).map(|member| member.name).collect();
            Standing::Admitted { members, rank }
        }
    }
}

/// Members sort by age.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Member<'a> {
    number: i32,
    name: &'a str,
    shards: usize,
}

impl<'a> Member<'a> {
    fn parse(name: &'a str) -> Option<Self> {
        let (shards, number) = name.split_once(MARKER)?.1.split_once('-')?;
        Some(Self { number: number.parse().ok()?, name, shards: shards.parse().ok()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_member_decides_the_number_of_shards() {
        let name = |shards, number| format!("_c_{}-{}{number:010}", 9 - number, label(shards));
        let [a, b, c, d] = [name(8, 1), name(8, 2), name(4, 3), name(8, 4)];
        let names = [&d, &c, &b, &a, "stranger"].map(String::from);
        assert_eq!(standing(&names, &b), Standing::Admitted { members: vec![&a, &b, &d], rank: 1 });
        assert_eq!(standing(&names, &c), Standing::Refused { shards: 8 });
        assert_eq!(standing(&names, &d), Standing::Undecided);
        assert_eq!(standing(&names[..2], &d), Standing::Refused { shards: 4 });
        assert_eq!(standing(&names[..2], &a), Standing::Absent);
    }
}
