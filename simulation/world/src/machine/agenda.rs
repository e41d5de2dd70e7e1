//! The true time, and what is due when.

use std::cell::{Cell, RefCell};
use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::time::Duration;

/// Nanoseconds on some clock.
pub type Moment = u64;

pub(super) type Action = Box<dyn FnOnce()>;

struct Entry {
    due: Moment,
    action: Action,
}

thread_local! {
    static NOW: Cell<Moment> = const { Cell::new(0) };
    static AGENDA: RefCell<BinaryHeap<Entry>> = const { RefCell::new(BinaryHeap::new()) };
}

/// The true time, from the start of the run. The servers' clocks show it.
pub fn now() -> Moment {
    NOW.get()
}

/// Lets a nanosecond pass, and so gives a time that is later than any given before.
pub fn tick() -> Moment {
    NOW.set(now() + 1);
    now()
}

/// The moment `duration` later, or the end of time.
pub fn after(moment: Moment, duration: Duration) -> Moment {
    moment.saturating_add(duration.as_nanos().try_into().unwrap_or(Moment::MAX))
}

/// A random duration that is no longer than `most`.
pub fn up_to(most: Duration) -> Duration {
    Duration::from_nanos(fastrand::u64(..=after(0, most)))
}

/// Calls `action` at the true time `due`, or next if that has passed.
pub fn schedule(due: Moment, action: impl FnOnce() + 'static) {
    AGENDA.with_borrow_mut(|agenda| agenda.push(Entry { due, action: Box::new(action) }));
}

/// Moves the time on to what is due next, and gives that.
pub(super) fn next() -> Option<Action> {
    let Entry { due, action } = AGENDA.with_borrow_mut(BinaryHeap::pop)?;
    NOW.set(due.max(now() + 1));
    Some(action)
}

/// Drops all that is due, and tells whether there was any.
pub(super) fn discard() -> bool {
    !AGENDA.take().is_empty()
}

pub(super) fn clear() {
    while discard() {}
    NOW.set(0);
}

/// The earliest is the greatest, so that it is on top of the heap.
impl Ord for Entry {
    fn cmp(&self, other: &Self) -> Ordering {
        other.due.cmp(&self.due)
    }
}

impl PartialOrd for Entry {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.due == other.due
    }
}

impl Eq for Entry {}
