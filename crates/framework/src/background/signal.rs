//! A one-time event.

use std::sync::atomic::{AtomicBool, Ordering};

use futures_lite::future::or;
use futures_util::FutureExt;
use tokio::sync::Notify;

/// A flag that is raised once, and can be read without a lock or awaited.
#[derive(Debug, Default)]
pub struct Signal {
    raised: AtomicBool,
    notify: Notify,
}

impl Signal {
    /// A flag that is down.
    pub const fn new() -> Self {
        Self { raised: AtomicBool::new(false), notify: Notify::const_new() }
    }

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
    pub fn or<T>(&self, future: impl Future<Output = T>) -> impl Future<Output = Option<T>> {
        or(self.raised().map(|()| None), future.map(Some))
    }
}
