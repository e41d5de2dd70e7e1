//! The system's allocator, counted.

#![expect(unsafe_code, reason = "an allocator can be written no other way")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicIsize};

#[global_allocator]
static ALLOCATOR: Counted = Counted;

// The shared counters would slow the timed runs, so they move only while there is a meter.
static METERING: AtomicBool = AtomicBool::new(false);
static GROWTH: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

struct Counted;

// SAFETY: every call is passed on to `System` unchanged, and the counting neither allocates nor panics.
unsafe impl GlobalAlloc for Counted {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        grow(layout.size() as isize);
        unsafe { System.alloc(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        grow(size as isize - layout.size() as isize);
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        grow(-(layout.size() as isize));
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn grow(bytes: isize) {
    if METERING.load(Relaxed) {
        PEAK.fetch_max(GROWTH.fetch_add(bytes, Relaxed) + bytes, Relaxed);
    }
}

/// Follows the bytes that the whole process has allocated and not freed. Only one may exist at a time.
pub(crate) struct Meter(());

impl Meter {
    pub(crate) fn start() -> Self {
        GROWTH.store(0, Relaxed);
        PEAK.store(0, Relaxed);
        METERING.store(true, Relaxed);
        Self(())
    }

    pub(crate) fn growth(&self) -> f64 {
        GROWTH.load(Relaxed) as f64
    }

    pub(crate) fn peak(&self) -> f64 {
        PEAK.load(Relaxed) as f64
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        METERING.store(false, Relaxed);
    }
}

/// Runs a future and counts its own allocations, on whichever threads it is polled.
pub(crate) async fn count_allocations<T>(future: impl Future<Output = T>) -> (T, u64) {
    let mut future = pin!(future);
    let mut count = 0;
    let output = poll_fn(|context| {
        let before = ALLOCATIONS.get();
        let poll = future.as_mut().poll(context);
        count += ALLOCATIONS.get() - before;
        poll
    })
    .await;
    (output, count)
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    #[tokio::test]
    async fn only_a_future_that_allocates_is_counted() {
        assert_eq!(count_allocations(async { black_box(1) }).await.1, 0);
        assert_eq!(count_allocations(async { black_box(Box::new(1)) }).await.1, 1);
    }
}
