//! The library's own thread.
//!
//! Sessions and recipes run here rather than on the caller's runtime, which may be blocked for longer
//! than a session lasts, or shut down while a client is still in use. One thread serves the whole
//! process, so nothing spawned here may block. It also drives the sockets, so that a reply reaches the
//! task that waits for it without a hop between threads.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use tokio::sync::Notify;

use crate::platform;
pub use crate::platform::{Instant, Task, sleep, uuid};

static TASKS: AtomicUsize = AtomicUsize::new(0);

/// Runs `future` on the library's thread until it ends or the [`Task`] is dropped.
pub fn spawn<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> Task<T> {
    struct Counted;
    impl Drop for Counted {
        fn drop(&mut self) {
            TASKS.fetch_sub(1, Ordering::Relaxed);
        }
    }
    TASKS.fetch_add(1, Ordering::Relaxed);
    let counted = Counted;
    let future = Box::pin(future);
    platform::spawn(async move {
        let _counted = counted;
        future.await
    })
}

/// How many tasks are on the library's thread, over all clients. For finding leaks.
pub fn task_count() -> usize {
    TASKS.load(Ordering::Relaxed)
}

/// Gives `future` up after `duration`, on any runtime.
pub async fn timeout<T>(duration: Duration, future: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        value = future => Some(value),
        () = async { sleep(duration).await } => None,
    }
}

/// Lets the other ready tasks run first, on any runtime.
pub async fn yield_now() {
    let mut yielded = false;
    std::future::poll_fn(|cx| {
        if std::mem::replace(&mut yielded, true) {
            return std::task::Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        std::task::Poll::Pending
    })
    .await;
}

/// A flag that is raised once, and can be read without a lock or awaited.
#[derive(Debug, Default)]
pub struct Signal {
    raised: AtomicBool,
    notify: Notify,
}

impl Signal {
    /// Raises the flag and wakes all who wait for it.
    pub fn raise(&self) {
        if !self.raised.swap(true, Ordering::SeqCst) {
            self.notify.notify_waiters();
        }
    }

    /// Whether the flag is up.
    #[inline]
    pub fn is_raised(&self) -> bool {
        self.raised.load(Ordering::SeqCst)
    }

    /// Resolves once the flag is up.
    pub async fn raised(&self) {
        let notified = self.notify.notified();
        if !self.is_raised() {
            notified.await;
        }
    }

    /// Gives `future` up once the flag is up.
    pub async fn or<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.raised() => None,
            value = future => Some(value),
        }
    }
}
