//! The library's own thread.
//!
//! Sessions and recipes run here rather than on the caller's runtime, which may be blocked for longer
//! than a session lasts, or shut down while a client is still in use. One thread serves the whole
//! process, so nothing spawned here may block. It also drives the sockets, so that a reply reaches the
//! task that waits for it without a hop between threads.
//!
//! What wraps a future here is no `async fn`, since that would keep room for the future twice.

mod exit;
mod gathering;
mod panic;
mod signal;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_lite::future::or;
use futures_util::FutureExt;

pub(crate) use self::exit::is_forked;
pub use self::exit::{Cleanup, EXITING, spawn_cleanup};
pub use self::gathering::Gathering;
pub use self::panic::catch_panic;
pub use self::signal::Signal;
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
    exit::install_hook();
    TASKS.fetch_add(1, Ordering::Relaxed);
    let counted = Counted;
    platform::spawn(future.inspect(|_| drop(counted)))
}

/// How many tasks are on the library's thread, over all clients. For finding leaks.
pub fn task_count() -> usize {
    TASKS.load(Ordering::Relaxed)
}

/// Gives `future` up after `duration`, on any runtime.
pub fn timeout<T>(duration: Duration, future: impl Future<Output = T>) -> impl Future<Output = Option<T>> {
    or(future.map(Some), async move {
        sleep(duration).await;
        None
    })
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
