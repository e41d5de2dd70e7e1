//! A collection that takes no room until it is needed, since a lock that is merely held leaves most of its own empty.

use std::ops::{Deref, DerefMut};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::small_map::SmallSet;

/// Reads as an empty `T`, and is allocated when it is first borrowed mutably.
#[derive(Default)]
pub(super) struct OnDemand<T>(Option<Box<T>>);

pub(super) trait Collection: Default + 'static {
    const EMPTY: &'static Self;
}

impl<T: 'static> Collection for Vec<T> {
    const EMPTY: &'static Self = &Self::new();
}

impl<K: 'static, V: 'static> Collection for FxHashMap<K, V> {
    const EMPTY: &'static Self = &Self::with_hasher(FxBuildHasher);
}

impl<K: 'static> Collection for SmallSet<K> {
    const EMPTY: &'static Self = &Self::NEW;
}

impl<T: Collection> Deref for OnDemand<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.0.as_deref().unwrap_or(T::EMPTY)
    }
}

impl<T: Collection> DerefMut for OnDemand<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        self.0.get_or_insert_default()
    }
}
