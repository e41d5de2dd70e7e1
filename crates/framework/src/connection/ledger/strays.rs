//! Names that nobody wants any more, under which a node may still turn up.

use std::collections::BTreeMap;

use super::book::Book;

/// How to recognise the node of a create that was given up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stray {
    /// It is ephemeral, and starts with a name that only one create was ever sent for.
    Unique,
    /// The same, but not ephemeral, so the server does not list it with the session's nodes.
    UniquePersistent,
    /// It is ephemeral, and has exactly this name, which the session may want again.
    Reusable,
}

#[derive(Default)]
pub(super) struct Strays {
    names: BTreeMap<String, Stray>,
    /// Whether one has been added since this was last cleared.
    pub(super) has_news: bool,
}

impl Strays {
    pub(super) fn add(&mut self, book: &Book, name: &str, kind: Stray) {
        if kind != Stray::Reusable || book.is_unanswered(name) {
            self.names.entry(name.into()).or_insert(kind);
            self.has_news = true;
        }
    }

    pub(super) fn remove(&mut self, name: &str) {
        self.names.remove(name);
    }

    /// Someone has sent a new create of `name`, and takes the node there for theirs.
    pub(super) fn wanted_again(&mut self, name: &str) {
        if self.names.get(name) == Some(&Stray::Reusable) {
            self.remove(name);
        }
    }

    /// Forgets the names under which no node exists or can come, and tells whether any are left.
    pub(super) fn prune(&mut self, book: &Book) -> bool {
        self.names.retain(|name, &mut kind| {
            kind == Stray::UniquePersistent || book.is_unanswered(name) || node(book, name, kind).is_some()
        });
        !self.names.is_empty()
    }

    /// The longest valid path that all the ephemeral ones start with.
    pub(super) fn common_prefix(&self) -> Option<String> {
        let mut names = self.names.iter().filter(|(_, kind)| **kind != Stray::UniquePersistent);
        let first = names.next()?.0;
        let last = names.next_back().map_or(first, |(name, _)| name);
        let shared: String =
            first.chars().zip(last.chars()).take_while(|(a, b)| a == b).map(|(c, _)| c).collect();
        Some(format!("/{}", shared[1..].trim_end_matches(['/', '.'])))
    }

    /// The ephemeral nodes that have turned up.
    pub(super) fn found(&self, book: &mut Book) -> Vec<String> {
        let mut found = Vec::new();
        for (name, &kind) in &self.names {
            // The node may be the work of a new create, whose caller is about to hear of it.
            if !book.is_awaited(name)
                && let Some(node) = node(book, name, kind)
            {
                found.push(node);
                if kind == Stray::Unique {
                    book.settle_unique(name);
                }
            }
        }
        found
    }

    pub(super) fn persistent(&self) -> Vec<String> {
        let names = self.names.iter().filter(|(_, kind)| **kind == Stray::UniquePersistent);
        names.map(|(name, _)| name.clone()).collect()
    }
}

fn node(book: &Book, name: &str, kind: Stray) -> Option<String> {
    book.nodes_from(name)
        .next()
        .filter(|node| kind == Stray::Unique || ***node == *name)
        .map(|node| node.to_string())
}

#[cfg(test)]
mod tests {
    use std::sync::Weak;

    use proptest::prelude::*;

    use super::*;
    use crate::platform::Instant;

    #[test]
    fn a_reusable_name_spares_longer_names_and_a_create_under_way() {
        let (mut book, mut strays) = (Book::default(), Strays::default());
        let lost = book.begin("/member-1");
        book.doubt(&lost, Weak::<()>::new(), Instant::now());
        strays.add(&book, "/member-1", Stray::Reusable);
        book.created("/member-10");
        assert!(strays.found(&mut book).is_empty());
        let again = book.begin("/member-1");
        book.created("/member-1");
        assert!(strays.found(&mut book).is_empty());
        book.settle(&again);
        assert_eq!(strays.found(&mut book), ["/member-1"]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn one_valid_prefix_covers_all(names in prop::collection::vec("(/\\.{0,2}[éè]){1,3}", 1..4)) {
            let mut strays = Strays::default();
            names.iter().for_each(|name| strays.add(&Book::default(), name, Stray::Unique));
            let prefix = strays.common_prefix().unwrap();
            prop_assert_eq!(crate::path::validate(&prefix), Ok(()));
            prop_assert!(names.iter().all(|name| name.starts_with(&prefix)));
        }
    }
}
