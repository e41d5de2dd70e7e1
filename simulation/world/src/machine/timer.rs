//! Sleeping, by the calling process's clock.

use std::cell::RefCell;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use slab::Slab;

use super::{Moment, Process, now, schedule};

/// Resolves at a fixed time.
#[derive(Debug)]
pub struct Sleep {
    /// In true time. `None` is never.
    deadline: Option<Moment>,
    key: Option<usize>,
}

thread_local! {
    static SLEEPERS: RefCell<Slab<(Moment, Waker)>> = const { RefCell::new(Slab::new()) };
}

/// Resolves once the calling process's clock has gone on by `duration` from now.
pub fn sleep(duration: Duration) -> Sleep {
    Sleep { deadline: Process::current().deadline(duration), key: None }
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Some(deadline) = self.deadline else { return Poll::Pending };
        if deadline <= now() {
            return Poll::Ready(());
        }
        let sleeper = (deadline, cx.waker().clone());
        if let Some(key) = self.key {
            drop(SLEEPERS.with_borrow_mut(|sleepers| std::mem::replace(&mut sleepers[key], sleeper)));
        } else {
            let key = *self.key.insert(SLEEPERS.with_borrow_mut(|sleepers| sleepers.insert(sleeper)));
            schedule(deadline, move || ring(key, deadline));
        }
        Poll::Pending
    }
}

/// The key may have gone to another sleeper by now.
fn ring(key: usize, deadline: Moment) {
    let sleeper =
        SLEEPERS.with_borrow(|sleepers| sleepers.get(key).filter(|(due, _)| *due == deadline).cloned());
    if let Some((_, waker)) = sleeper {
        waker.wake();
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        if let Some(key) = self.key {
            drop(SLEEPERS.with_borrow_mut(|sleepers| sleepers.try_remove(key)));
        }
    }
}

pub(super) fn clear() {
    SLEEPERS.take();
}
