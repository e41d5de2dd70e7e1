//! The nodes of a cache, in the order of their paths.
//!
//! An allocation and a map entry for each node would outweigh most nodes' data, so neighbours are packed
//! into shared pages. A page never changes, which lets a reader take many and unpack them without the lock.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

use super::node::{CachedNode, Record};

/// A page that grows past this is split, unless it has a single record.
const PAGE_BYTES: usize = 2048;

type Key = Box<[u8]>;
type Page = Arc<[u8]>;
/// A page, after the key that it is filed under.
type Filed<'a> = (&'a Key, &'a Page);

pub(super) struct Store {
    root: Arc<str>,
    /// Each page is filed under its first key.
    pages: BTreeMap<Key, Page>,
    len: usize,
}

/// The nodes whose paths start with some text, as they were at one moment.
pub(super) struct Snapshot {
    root: Arc<str>,
    prefix: Vec<u8>,
    pages: Vec<Page>,
}

impl Store {
    /// A store for paths that start with `root`.
    pub(super) fn new(root: &str) -> Self {
        Self { root: root.into(), pages: BTreeMap::new(), len: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn contains(&self, path: &str) -> bool {
        self.record(path).is_some()
    }

    pub(super) fn get(&self, path: &str) -> Option<CachedNode> {
        self.record(path).map(|record| record.unpack(&self.root))
    }

    pub(super) fn insert(&mut self, node: &CachedNode) {
        self.splice(&node.path, &node.pack(&self.root));
    }

    pub(super) fn remove(&mut self, path: &str) -> Option<CachedNode> {
        self.get(path).inspect(|_| self.splice(path, &[]))
    }

    pub(super) fn starting_with(&self, text: &str) -> Snapshot {
        self.snapshot(text, |page, _| page)
    }

    /// At least the nodes whose paths are `text` and one name. Pages that have only deeper ones are skipped.
    pub(super) fn one_level_after(&self, text: &str) -> Snapshot {
        self.snapshot(text, |page @ (first, _), prefix| {
            let Some(slash) = first[prefix.len()..].iter().position(|&byte| byte == b'/') else {
                return page;
            };
            // The page starts within a child's subtree, whose keys all come before the child's name and a `0`.
            self.page(&[&first[..prefix.len() + slash], b"0"].concat()).unwrap_or(page)
        })
    }

    /// The pages for paths that start with `text`. From each after the first, `skip` may move on to a later one.
    fn snapshot<'a>(&'a self, text: &str, skip: impl Fn(Filed<'a>, &[u8]) -> Filed<'a>) -> Snapshot {
        let prefix = self.key(text).or_else(|| self.root.starts_with(text).then_some(&[]));
        let mut pages = Vec::new();
        if let Some(prefix) = prefix {
            pages.extend(self.page(prefix).map(|(_, page)| page.clone()));
            let mut last = prefix;
            while let Some(next) = self.pages.range::<[u8], _>((Excluded(last), Unbounded)).next()
                && next.0.starts_with(prefix)
            {
                let (first, page) = skip(next, prefix);
                pages.push(page.clone());
                last = first;
            }
        }
        Snapshot { root: self.root.clone(), prefix: prefix.unwrap_or_default().into(), pages }
    }

    fn key<'a>(&self, path: &'a str) -> Option<&'a [u8]> {
        path.strip_prefix(&*self.root).map(str::as_bytes)
    }

    /// The page that has `key` if any does.
    fn page(&self, key: &[u8]) -> Option<Filed<'_>> {
        self.pages.range::<[u8], _>((Unbounded, Included(key))).next_back()
    }

    fn record(&self, path: &str) -> Option<Record<'_>> {
        let key = self.key(path)?;
        Record::all_in(self.page(key)?.1).find(|record| record.key == key)
    }

    /// Puts `record`, which may be nothing, in the place of `path`.
    fn splice(&mut self, path: &str, record: &[u8]) {
        let Some(key) = self.key(path) else { return };
        let first = self.page(key).or(self.pages.first_key_value()).map(|(first, _)| first.clone());
        let page = first.and_then(|first| self.pages.remove(&first)).unwrap_or_default();
        let (start, end) = match Record::all_in(&page).find(|record| record.key >= key) {
            Some(old) if old.key == key => old.span,
            Some(next) => (next.span.0, next.span.0),
            None => (page.len(), page.len()),
        };
        self.len = self.len + usize::from(!record.is_empty()) - usize::from(start < end);
        self.file(&[&page[..start], record, &page[end..]].concat());
    }

    fn file(&mut self, page: &[u8]) {
        let mut records = Record::all_in(page);
        let Some(first) = records.next() else { return };
        let starts = records.map(|record| record.span.0).take_while(|_| page.len() > PAGE_BYTES);
        match starts.min_by_key(|start| start.abs_diff(page.len() / 2)) {
            Some(middle) => {
                self.file(&page[..middle]);
                self.file(&page[middle..]);
            }
            None => drop(self.pages.insert(first.key.into(), page.into())),
        }
    }
}

impl Snapshot {
    pub(super) fn nodes(self) -> impl Iterator<Item = CachedNode> {
        self.pick(|record, root| Some(record.unpack(root)))
    }

    /// The nodes whose paths `wanted` accepts. The data of the others is not copied.
    pub(super) fn nodes_where(self, wanted: impl Fn(&str) -> bool) -> Vec<CachedNode> {
        self.pick(|record, root| wanted(&record.path(root)).then(|| record.unpack(root))).collect()
    }

    pub(super) fn paths(self) -> impl DoubleEndedIterator<Item = String> {
        self.pick(|record, root| Some(record.path(root)))
    }

    fn pick<T>(self, pick: impl Fn(Record<'_>, &str) -> Option<T>) -> impl DoubleEndedIterator<Item = T> {
        let Self { root, prefix, pages } = self;
        pages.into_iter().flat_map(move |page| {
            let records = Record::all_in(&page).filter(|record| record.key.starts_with(&prefix));
            records.filter_map(|record| pick(record, &root)).collect::<Vec<_>>()
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn node(path: &str, size: usize) -> CachedNode {
        CachedNode {
            path: path.into(),
            data: vec![7; size],
            version: 0,
            czxid: 5 << 32,
            mzxid: 5 << 32,
            ctime: 1_800_000_000_000,
            mtime: 1_800_000_000_000,
            ephemeral_owner: 0,
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_store_agrees_with_a_plain_map(
            steps in prop::collection::vec(
                ("/r[/aé0-]{0,4}", prop::option::weighted(0.7, prop_oneof![0..300usize, 0..3000usize])),
                0..120,
            ),
            prefix in "/[rs]?[/aé-]{0,2}",
        ) {
            let (mut store, mut model) = (Store::new("/r"), BTreeMap::new());
            for (path, size) in steps {
                prop_assert_eq!(store.get(&path), model.get(&path).cloned());
                if let Some(size) = size {
                    store.insert(&node(&path, size));
                    model.insert(path.clone(), node(&path, size));
                } else {
                    prop_assert_eq!(store.remove(&path), model.remove(&path));
                }
                prop_assert_eq!(store.len(), model.len());
            }
            let is_child = |path: &str| path.strip_prefix(&prefix).is_some_and(|name| !name.contains('/'));
            let children: Vec<_> = model.values().filter(|node| is_child(&node.path)).cloned().collect();
            prop_assert_eq!(store.one_level_after(&prefix).nodes_where(is_child), children);
            let expected = model.into_values().filter(|node| node.path.starts_with(&prefix));
            prop_assert!(store.starting_with(&prefix).nodes().eq(expected));
        }
    }

    #[test]
    fn children_cost_two_pages_each_at_most_however_much_is_below_them() {
        let mut store = Store::new("/r");
        for child in ["/r/a", "/r/a-b", "/r/a0", "/r/b"] {
            store.insert(&node(child, 10));
            (0..200).for_each(|index| store.insert(&node(&format!("{child}/{index}"), 500)));
        }
        let level = store.one_level_after("/r/");
        assert!(level.pages.len() <= 2 * 4 && store.pages.len() > 200, "{}", level.pages.len());
        assert_eq!(level.nodes_where(|path| path.matches('/').count() == 2).len(), 4);
    }

    #[test]
    fn a_node_costs_under_twenty_bytes_more_than_its_name_and_data() {
        let mut store = Store::new("/root");
        (0..1000).for_each(|index| store.insert(&node(&format!("/root/{index:04}"), 10)));
        let bytes: usize = store.pages.values().map(|page| page.len()).sum();
        assert!(bytes < 1000 * (5 + 10 + 20), "{bytes}");
        assert!((10..50).contains(&store.pages.len()), "{}", store.pages.len());
    }
}
