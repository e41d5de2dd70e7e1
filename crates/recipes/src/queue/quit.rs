//! Telling a bid to give up.

use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;

use futures_lite::future::or;
use futures_util::FutureExt;
use futures_util::task::AtomicWaker;

/// A flag that is raised once. Unlike a `Signal` it wakes one task only, the bid's, which needs no room to wait in.
#[derive(Default)]
pub(crate) struct Quit {
    is_raised: AtomicBool,
    task: AtomicWaker,
}

impl Quit {
    pub(crate) fn raise(&self) {
        self.is_raised.store(true, Ordering::SeqCst);
        self.task.wake();
    }

    pub(crate) fn is_raised(&self) -> bool {
        self.is_raised.load(Ordering::SeqCst)
    }

    pub(crate) fn raised(&self) -> impl Future<Output = ()> {
        poll_fn(|cx| {
            self.task.register(cx.waker());
            if self.is_raised() { Poll::Ready(()) } else { Poll::Pending }
        })
    }

    /// Gives `future` up once the flag is up.
    pub(crate) fn or<T>(&self, future: impl Future<Output = T>) -> impl Future<Output = Option<T>> {
        or(self.raised().map(|()| None), future.map(Some))
    }
}
