//! The local queue: requests in the order of their ids, which mostly join at the back and leave at the front.

use std::collections::VecDeque;

use super::RequestId;

/// An ordered set of requests. One that leaves from further back is only struck out, so that no others have to move up.
#[derive(Default)]
pub(super) struct LocalQueue {
    /// Each with whether it is still there. The first is.
    places: VecDeque<(RequestId, bool)>,
    struck_out: usize,
}

impl LocalQueue {
    pub(super) const fn new() -> Self {
        Self { places: VecDeque::new(), struck_out: 0 }
    }

    #[inline]
    pub(super) fn first(&self) -> Option<RequestId> {
        self.places.front().map(|&(id, _)| id)
    }

    /// A request whose offered node was lost asks again under its old id. That moves the others who have done so.
    #[inline]
    pub(super) fn add(&mut self, id: RequestId) {
        if self.places.back().is_none_or(|&(last, _)| last < id) {
            return self.places.push_back((id, true));
        }
        match self.position(id) {
            Ok(place) => self.struck_out -= usize::from(!std::mem::replace(&mut self.places[place].1, true)),
            Err(place) => self.places.insert(place, (id, true)),
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, id: RequestId) {
        if self.first() == Some(id) {
            self.places.pop_front();
            while let Some((_, false)) = self.places.front() {
                self.places.pop_front();
                self.struck_out -= 1;
            }
        } else if let Ok(place) = self.position(id) {
            self.struck_out += usize::from(std::mem::take(&mut self.places[place].1));
            if 2 * self.struck_out > self.places.len() {
                self.places.retain(|&(_, is_there)| is_there);
                self.struck_out = 0;
            }
        }
    }

    fn position(&self, id: RequestId) -> Result<usize, usize> {
        self.places.binary_search_by_key(&id, |&(id, _)| id)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::num::NonZeroU64;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn it_behaves_as_an_ordered_set(steps in prop::collection::vec((0..12_u64, any::<bool>()), 0..80)) {
            let (mut queue, mut plain) = (LocalQueue::new(), BTreeSet::new());
            for (id, joins) in steps {
                let id = RequestId(NonZeroU64::MIN.saturating_add(id));
                if joins {
                    queue.add(id);
                    plain.insert(id);
                } else {
                    queue.remove(id);
                    plain.remove(&id);
                }
                let there = queue.places.iter().filter(|(_, is_there)| *is_there).map(|(id, _)| id);
                prop_assert!(there.eq(&plain));
                prop_assert_eq!(queue.first(), plain.first().copied());
                prop_assert_eq!(queue.struck_out, queue.places.len() - plain.len());
            }
        }

        #[test]
        fn those_who_give_up_behind_one_who_stays_leave_nothing(count in 2..200_u64) {
            let mut queue = LocalQueue::new();
            queue.add(RequestId(NonZeroU64::MIN));
            for id in (1..count).map(|id| RequestId(NonZeroU64::MIN.saturating_add(id))) {
                queue.add(id);
                queue.remove(id);
                prop_assert!(queue.places.len() <= 2);
            }
        }
    }
}
