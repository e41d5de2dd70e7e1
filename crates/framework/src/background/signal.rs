//! A one-time event.

use std::sync::atomic::{AtomicBool, Ordering, fence};

use futures_lite::future::or;
use futures_util::FutureExt;
use once_cell::race::OnceBox;
use tokio::sync::Notify;

/// A flag that is raised once, and can be read without a lock or awaited.
#[derive(Debug, Default)]
pub struct Signal {
    raised: AtomicBool,
    /// Made by the first who waits, since most signals are never waited for. Each side has a fence between what it
    /// writes and what it reads, so either `raise` finds this or the waiter finds the flag.
    notify: OnceBox<Notify>,
}

impl Signal {
    /// A flag that is down.
    pub const fn new() -> Self {
        Self { raised: AtomicBool::new(false), notify: OnceBox::new() }
    }

    /// Raises the flag and wakes all who wait for it.
    pub fn raise(&self) {
        if !self.raised.swap(true, Ordering::SeqCst) {
            fence(Ordering::SeqCst);
            if let Some(notify) = self.notify.get() {
                notify.notify_waiters();
            }
        }
    }

    /// Whether the flag is up.
    #[inline]
    pub fn is_raised(&self) -> bool {
        self.raised.load(Ordering::SeqCst)
    }

    /// Resolves once the flag is up.
    pub async fn raised(&self) {
        let notified = self.notify.get_or_init(Box::default).notified();
        fence(Ordering::SeqCst);
        if !self.is_raised() {
            notified.await;
        }
    }

    /// Gives `future` up once the flag is up.
    pub fn or<T>(&self, future: impl Future<Output = T>) -> impl Future<Output = Option<T>> {
        or(self.raised().map(|()| None), future.map(Some))
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::sync::{Arc, Barrier};
    use std::task::{Context, Wake, Waker};

    use super::*;

    #[derive(Default)]
    struct Woken(AtomicBool);

    impl Wake for Woken {
        fn wake(self: Arc<Self>) {
            self.0.store(true, Ordering::SeqCst);
        }
    }

    #[test]
    fn a_first_waiter_that_races_with_the_raising_is_ready_or_woken() {
        let (signals, step) = ([(); 5000].map(|()| Signal::new()), Barrier::new(2));
        let mut missed = 0;
        std::thread::scope(|scope| {
            scope.spawn(|| {
                for signal in &signals {
                    step.wait();
                    signal.raise();
                    step.wait();
                }
            });
            for signal in &signals {
                let (woken, mut raised) = (Arc::<Woken>::default(), pin!(signal.raised()));
                step.wait();
                let poll = raised.poll_unpin(&mut Context::from_waker(&Waker::from(woken.clone())));
                step.wait();
                missed += usize::from(poll.is_pending() && !woken.0.load(Ordering::SeqCst));
            }
        });
        assert_eq!(missed, 0);
    }
}
