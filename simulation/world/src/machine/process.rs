//! Processes: each has a clock of its own, and threads that can be paused.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use super::agenda::{Action, Moment, after, now, schedule, up_to};

/// A simulated process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Process {
    id: usize,
    /// What its clock showed at the start of the run.
    origin: Moment,
    /// The nanoseconds that its clock counts in a true millisecond.
    rate: u64,
}

/// Where in a process a task runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Thread {
    /// The library's own.
    Library,
    /// The user's tokio runtime.
    Application,
    /// Reads the process's clock, but is never paused or delayed. It is for checks.
    Observer,
}

/// Keeps a thread from running until it is dropped.
#[must_use]
pub struct Pause(Process, Thread);

const TRUE_RATE: u64 = 1_000_000;

#[derive(Default)]
struct Scheduler {
    processes: usize,
    delay: Duration,
    paused: Vec<(Process, Thread)>,
    /// What paused threads would have run.
    backlog: Vec<(Process, Thread, Action)>,
}

thread_local! {
    static CURRENT: Cell<Process> = const { Cell::new(Process::OUTSIDE) };
    static SCHEDULER: RefCell<Scheduler> = RefCell::default();
}

/// Sets how long a task that has been woken may wait to run.
pub fn set_scheduling_delay(most: Duration) {
    SCHEDULER.with_borrow_mut(|scheduler| scheduler.delay = most);
}

impl Process {
    /// Where the servers, the faults and the checks run. Its clock is true.
    pub const OUTSIDE: Self = Self { id: 0, origin: 0, rate: TRUE_RATE };

    /// A process whose clock runs at `speed` times the true rate.
    pub fn start(speed: f64) -> Self {
        let id = SCHEDULER.with_borrow_mut(|scheduler| {
            scheduler.processes += 1;
            scheduler.processes
        });
        Self { id, origin: fastrand::u64(1 << 40..1 << 50), rate: (speed * TRUE_RATE as f64) as u64 }
    }

    /// The process whose code is running.
    pub fn current() -> Self {
        CURRENT.get()
    }

    /// A number that no other process of the run has.
    pub fn id(self) -> usize {
        self.id
    }

    /// What its clock shows.
    pub fn clock(self) -> Moment {
        self.origin + now() * self.rate / TRUE_RATE
    }

    /// The true time by which its clock will have gone on by `duration`.
    pub(super) fn deadline(self, duration: Duration) -> Option<Moment> {
        Some(now() + after(0, duration).checked_mul(TRUE_RATE)?.div_ceil(self.rate))
    }

    /// Calls `f` as code of this process, even if that is paused.
    pub fn enter<T>(self, f: impl FnOnce() -> T) -> T {
        let outer = CURRENT.replace(self);
        let value = f();
        CURRENT.set(outer);
        value
    }

    /// Pauses one of its threads. Its clock runs on.
    pub fn pause(self, thread: Thread) -> Pause {
        SCHEDULER.with_borrow_mut(|scheduler| scheduler.paused.push((self, thread)));
        Pause(self, thread)
    }

    /// Has `thread` call `action` in a moment, or once it is no longer paused.
    pub(super) fn soon(self, thread: Thread, action: impl FnOnce() + 'static) {
        let delay = match thread {
            Thread::Observer => Duration::ZERO,
            _ => up_to(SCHEDULER.with_borrow(|scheduler| scheduler.delay)),
        };
        schedule(after(now(), delay), move || {
            if SCHEDULER.with_borrow(|scheduler| scheduler.paused.contains(&(self, thread))) {
                SCHEDULER
                    .with_borrow_mut(|scheduler| scheduler.backlog.push((self, thread, Box::new(action))));
            } else {
                self.enter(action);
            }
        });
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        let ours = (self.0, self.1);
        let backlog: Vec<_> = SCHEDULER.with_borrow_mut(|Scheduler { paused, backlog, .. }| {
            if let Some(index) = paused.iter().position(|pause| *pause == ours) {
                paused.swap_remove(index);
            }
            backlog.extract_if(.., |(process, thread, _)| (*process, *thread) == ours).collect()
        });
        for (process, thread, action) in backlog {
            process.soon(thread, action);
        }
    }
}

/// Drops what paused threads would have run, and tells whether there was any.
pub(super) fn discard_backlog() -> bool {
    !SCHEDULER.with_borrow_mut(|scheduler| std::mem::take(&mut scheduler.backlog)).is_empty()
}

pub(super) fn clear() {
    SCHEDULER.take();
    CURRENT.set(Process::OUTSIDE);
}
