//! Time, processes and tasks.
//!
//! Everything that happens is an entry in one agenda. A task that is woken runs after a short delay, which
//! chance decides, and that is how a seed chooses the order of tasks.

mod agenda;
mod process;
mod tasks;
mod timer;

use std::future::poll_fn;
use std::task::Poll;

use tokio::runtime::{Builder, RngSeed};
use tokio::task::unconstrained;

pub use self::agenda::{Moment, after, now, schedule, tick, up_to};
pub use self::process::{Pause, Process, Thread, set_scheduling_delay};
pub(crate) use self::tasks::drop_tasks;
pub use self::tasks::{Task, spawn_tokio};
pub use self::timer::{Sleep, sleep};

/// Far more steps than any run takes.
const MOST_STEPS: usize = 50_000_000;

pub(crate) fn block_on<T: 'static>(main: impl Future<Output = T> + 'static) -> T {
    let seed = RngSeed::from_bytes(&fastrand::u64(..).to_le_bytes());
    let runtime = Builder::new_current_thread().rng_seed(seed).event_interval(u32::MAX).build().unwrap();
    let (main, metrics) = (Process::OUTSIDE.spawn(Thread::Observer, main), runtime.metrics());
    let mut steps = 0;
    let drive = poll_fn(|cx| {
        while !main.is_finished() {
            // Time stands still until tokio has polled all of its tasks that were woken.
            if metrics.worker_local_queue_depth(0) > 0 {
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
            steps += 1;
            assert!(steps < MOST_STEPS, "a task is spinning");
            agenda::next().expect("all tasks are waiting for ever")();
        }
        Poll::Ready(())
    });
    runtime.block_on(unconstrained(drive));
    runtime.block_on(main)
}

pub(crate) fn clear() {
    agenda::clear();
    timer::clear();
    process::clear();
}
