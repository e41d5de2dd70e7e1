//! An ordered map that is cheapest with one entry, since most locks have one node, one grant and one hold.

use std::collections::BTreeMap;
use std::ops::{Index, RangeBounds, RangeInclusive};

/// The entry with the lowest key is kept in place, and only the others on the heap.
pub(super) struct SmallMap<K, V> {
    /// `None` only if there are no others either.
    first: Option<(K, V)>,
    others: Option<Box<Others<K, V>>>,
}

/// A nested hold is mostly the second and last, and is spared the cost of a tree.
enum Others<K, V> {
    Second(Option<(K, V)>),
    Tree(BTreeMap<K, V>),
}

pub(super) type SmallSet<K> = SmallMap<K, ()>;

impl<K, V> SmallMap<K, V> {
    pub(super) const NEW: Self = Self { first: None, others: None };
}

impl<K, V> Default for SmallMap<K, V> {
    fn default() -> Self {
        Self::NEW
    }
}

impl<K: Copy + Ord, V> SmallMap<K, V> {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    #[inline]
    pub(super) fn first_key(&self) -> Option<K> {
        self.first.as_ref().map(|(key, _)| *key)
    }

    /// The entry of a map that has exactly one.
    #[inline]
    pub(super) fn only(&self) -> Option<(K, &V)> {
        let (key, value) = self.first.as_ref()?;
        self.others.as_ref().is_none_or(|others| others.is_empty()).then_some((*key, value))
    }

    #[inline]
    pub(super) fn get(&self, key: K) -> Option<&V> {
        let (first, value) = self.first.as_ref()?;
        if *first == key { Some(value) } else { self.others.as_ref()?.get(key) }
    }

    #[inline]
    pub(super) fn get_mut(&mut self, key: K) -> Option<&mut V> {
        let (first, value) = self.first.as_mut()?;
        if *first == key { Some(value) } else { self.others.as_mut()?.get_mut(key) }
    }

    #[inline]
    pub(super) fn insert(&mut self, key: K, value: V) {
        let other = match self.first_key() {
            Some(first) if first < key => Some((key, value)),
            _ => self.first.replace((key, value)).filter(|(replaced, _)| *replaced != key),
        };
        if let Some((key, value)) = other {
            self.others.get_or_insert_with(|| Box::new(Others::Second(None))).insert(key, value);
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, key: K) -> Option<V> {
        if self.first_key()? != key {
            return self.others.as_mut()?.remove(key);
        }
        let next = self.others.as_mut().and_then(|others| others.pop_first());
        std::mem::replace(&mut self.first, next).map(|(_, value)| value)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (K, &V)> {
        self.range(..)
    }

    pub(super) fn keys_in(&self, range: RangeInclusive<K>) -> impl DoubleEndedIterator<Item = K> {
        self.range(range).map(|(key, _)| key)
    }

    fn range(&self, range: impl RangeBounds<K>) -> impl DoubleEndedIterator<Item = (K, &V)> {
        let (second, tree) = match self.others.as_deref() {
            Some(Others::Second(second)) => (second.as_ref(), None),
            Some(Others::Tree(tree)) => (None, Some(tree)),
            None => (None, None),
        };
        let in_place = [self.first.as_ref(), second]
            .map(|entry| entry.filter(|(key, _)| range.contains(key)).map(|(key, value)| (key, value)));
        let tree = tree.map(|tree| tree.range(range)).unwrap_or_default();
        in_place.into_iter().flatten().chain(tree).map(|(key, value)| (*key, value))
    }
}

impl<K: Copy + Ord, V> Others<K, V> {
    #[inline]
    fn is_empty(&self) -> bool {
        match self {
            Self::Second(second) => second.is_none(),
            Self::Tree(tree) => tree.is_empty(),
        }
    }

    #[inline]
    fn get(&self, key: K) -> Option<&V> {
        match self {
            Self::Second(second) => second.as_ref().filter(|(own, _)| *own == key).map(|(_, value)| value),
            Self::Tree(tree) => tree.get(&key),
        }
    }

    #[inline]
    fn get_mut(&mut self, key: K) -> Option<&mut V> {
        match self {
            Self::Second(second) => second.as_mut().filter(|(own, _)| *own == key).map(|(_, value)| value),
            Self::Tree(tree) => tree.get_mut(&key),
        }
    }

    #[inline]
    fn insert(&mut self, key: K, value: V) {
        match self {
            Self::Second(second @ None) => *second = Some((key, value)),
            Self::Second(second) => {
                *self = Self::Tree(second.take().into_iter().chain([(key, value)]).collect())
            }
            Self::Tree(tree) => drop(tree.insert(key, value)),
        }
    }

    #[inline]
    fn remove(&mut self, key: K) -> Option<V> {
        match self {
            Self::Second(second) => second.take_if(|(own, _)| *own == key).map(|(_, value)| value),
            Self::Tree(tree) => tree.remove(&key),
        }
    }

    fn pop_first(&mut self) -> Option<(K, V)> {
        match self {
            Self::Second(second) => second.take(),
            Self::Tree(tree) => tree.pop_first(),
        }
    }
}

impl<K: Copy + Ord> SmallSet<K> {
    #[inline]
    pub(super) fn add(&mut self, key: K) {
        self.insert(key, ());
    }
}

impl<K: Copy + Ord, V> Index<K> for SmallMap<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, key: K) -> &V {
        self.get(key).expect("the key is in the map")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn it_behaves_as_an_ordered_map(steps in prop::collection::vec((0..6_u8, any::<Option<u8>>()), 0..40)) {
            let (mut small, mut plain) = (SmallMap::default(), BTreeMap::new());
            for (key, value) in steps {
                match value {
                    Some(value) => {
                        small.insert(key, value);
                        plain.insert(key, value);
                    }
                    None => prop_assert_eq!(small.remove(key), plain.remove(&key)),
                }
                prop_assert!(small.iter().eq(plain.iter().map(|(key, value)| (*key, value))));
                prop_assert!(small.keys_in(1..=key + 1).eq(plain.range(1..=key + 1).map(|(key, _)| *key)));
                prop_assert_eq!(small.first_key(), plain.keys().next().copied());
                prop_assert_eq!(small.only().is_some(), plain.len() == 1);
                prop_assert_eq!(small.get(5 - key), plain.get(&(5 - key)));
                prop_assert_eq!(small.get_mut(key), plain.get_mut(&key));
            }
        }
    }
}
