//! A queue that can also be left from the middle, at no cost to those who stay.

use std::collections::VecDeque;

pub(super) struct Line<T> {
    /// In order of id. `None` is the place of one who has left, and is never at the front.
    places: VecDeque<(u64, Option<T>)>,
    len: usize,
}

impl<T> Default for Line<T> {
    fn default() -> Self {
        Self { places: VecDeque::new(), len: 0 }
    }
}

impl<T> Line<T> {
    /// `id` must be greater than any before it.
    pub(super) fn push(&mut self, id: u64, member: T) {
        self.places.push_back((id, Some(member)));
        self.len += 1;
    }

    pub(super) fn head(&self) -> Option<&T> {
        self.places.front()?.1.as_ref()
    }

    pub(super) fn pop(&mut self) -> Option<T> {
        self.take(0)
    }

    pub(super) fn remove(&mut self, id: u64) -> Option<T> {
        self.take(self.places.binary_search_by_key(&id, |(id, _)| *id).ok()?)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &T> + Clone {
        self.places.iter().filter_map(|(_, member)| member.as_ref())
    }

    fn take(&mut self, index: usize) -> Option<T> {
        let member = self.places.get_mut(index)?.1.take()?;
        self.len -= 1;
        while let Some((_, None)) = self.places.front() {
            self.places.pop_front();
        }
        // Behind a head that never moves, those who time out must not pile up.
        if self.places.len() > 2 * self.len {
            self.places.retain(|(_, member)| member.is_some());
        }
        Some(member)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn it_keeps_order_and_stays_within_twice_its_members(
            steps in prop::collection::vec((0..6, 0..12u64), 0..200),
        ) {
            let (mut line, mut model, mut last) = (Line::default(), BTreeSet::new(), 12);
            for (step, back) in steps {
                match step {
                    0 => prop_assert_eq!(line.pop(), model.pop_first()),
                    1 | 2 => prop_assert_eq!(line.remove(last - back), model.take(&(last - back))),
                    _ => {
                        last += 1;
                        line.push(last, last);
                        model.insert(last);
                    }
                }
                prop_assert_eq!(line.head(), model.first());
                prop_assert!(line.iter().eq(&model));
                prop_assert!(line.places.len() <= 2 * model.len());
            }
        }
    }
}
