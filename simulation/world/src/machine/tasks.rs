//! The two kinds of task. The library's run on our own executor. The user's are real tokio tasks, because
//! locks tell their owners apart by tokio's task ids and wakers.

use std::cell::RefCell;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Waker};

use async_task::Runnable;
pub use async_task::Task;
use slab::Slab;
use tokio::task::{JoinHandle, unconstrained};

use super::{Process, Thread, agenda, process};

thread_local! {
    /// Every task of our executor that has not ended.
    static LIVE: RefCell<Slab<(Process, Thread, Waker)>> = const { RefCell::new(Slab::new()) };
}

impl Process {
    /// Runs `future` until it ends or the [`Task`] is dropped.
    pub fn spawn<T: 'static>(self, thread: Thread, future: impl Future<Output = T> + 'static) -> Task<T> {
        struct Listed(usize);
        impl Drop for Listed {
            fn drop(&mut self) {
                drop(LIVE.with_borrow_mut(|live| live.remove(self.0)));
            }
        }
        let listed = Listed(LIVE.with_borrow(Slab::vacant_key));
        let future = Box::pin(future);
        let future = async move {
            let _listed = listed;
            future.await
        };
        let schedule = move |runnable: Runnable| self.soon(thread, || _ = runnable.run());
        let (runnable, task) = async_task::spawn_local(future, schedule);
        LIVE.with_borrow_mut(|live| live.insert((self, thread, runnable.waker())));
        runnable.schedule();
        task
    }

    /// How many tasks are on its library's thread.
    pub fn library_tasks(self) -> usize {
        LIVE.with_borrow(|live| {
            live.iter().filter(|(_, task)| (task.0, task.1) == (self, Thread::Library)).count()
        })
    }
}

/// Drops every task, and those that are spawned as they go.
pub(crate) fn drop_tasks() {
    loop {
        let wakers: Vec<_> = LIVE.with_borrow(|live| live.iter().map(|(_, task)| task.2.clone()).collect());
        wakers.into_iter().for_each(Waker::wake);
        if !agenda::discard() && !process::discard_backlog() {
            return;
        }
    }
}

/// Runs `future` as a tokio task of the calling process.
pub fn spawn_tokio<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    let (process, future) = (Process::current(), Some(Box::pin(future)));
    tokio::spawn(unconstrained(Scheduled { process, future, is_queued: false, has_turn: Arc::default() }))
}

/// Lets tokio poll a future only when its turn has come in our agenda. The future sees tokio's own waker.
struct Scheduled<F> {
    process: Process,
    future: Option<Pin<Box<F>>>,
    is_queued: bool,
    has_turn: Arc<AtomicBool>,
}

impl<F: Future> Future for Scheduled<F> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        if self.has_turn.swap(false, Relaxed) {
            self.is_queued = false;
            return self.process.enter(|| self.future.as_mut().unwrap().as_mut().poll(cx));
        }
        if !std::mem::replace(&mut self.is_queued, true) {
            let (has_turn, waker) = (self.has_turn.clone(), cx.waker().clone());
            self.process.soon(Thread::Application, move || {
                has_turn.store(true, Relaxed);
                waker.wake();
            });
        }
        Poll::Pending
    }
}

impl<F> Drop for Scheduled<F> {
    fn drop(&mut self) {
        self.process.enter(|| self.future = None);
    }
}
