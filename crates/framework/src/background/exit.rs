//! Gives deletions that are under way a moment to finish when the process exits.
//!
//! Dropping a guard only starts the deletion of its node. If the process ended first, the node would block
//! everyone until the session expired.

use std::sync::{Condvar, Mutex, OnceLock};
use std::time::Duration;

use super::{Signal, spawn, yield_now};
use crate::platform;

/// The longest that an exit is held up, as it is when no server answers.
const EXIT_WAIT: Duration = Duration::from_secs(1);

/// Raised when the process begins to exit.
pub static EXITING: Signal = Signal::new();

static UNFINISHED: Mutex<usize> = Mutex::new(0);
static FINISHED: Condvar = Condvar::new();
/// The process that installed the hook. A child that is forked from it has the hook, but no thread.
static PROCESS: OnceLock<u32> = OnceLock::new();

/// While one of these lives, a process that exits waits for it, for up to a second.
#[derive(Debug)]
#[must_use]
pub struct Cleanup(());

impl Cleanup {
    /// Marks the start of work that frees something on the server.
    pub fn begin() -> Self {
        *UNFINISHED.lock().unwrap() += 1;
        Self(())
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        *UNFINISHED.lock().unwrap() -= 1;
        if EXITING.is_raised() {
            FINISHED.notify_all();
        }
    }
}

/// Runs `work` to its end on the library's thread, as a [`Cleanup`].
pub fn spawn_cleanup(work: impl Future + Send + 'static) {
    let cleanup = Cleanup::begin();
    spawn(async move {
        work.await;
        drop(cleanup);
    })
    .detach();
}

pub(super) fn install_hook() {
    PROCESS.get_or_init(|| {
        platform::at_exit(wait_for_cleanups);
        std::process::id()
    });
}

/// Whether the library's thread was started in another process, of which this one is a copy.
pub(crate) fn is_forked() -> bool {
    PROCESS.get().is_some_and(|&first| first != std::process::id())
}

extern "C" fn wait_for_cleanups() {
    if is_forked() {
        return;
    }
    EXITING.raise();
    // A task whose handle has just been dropped begins its cleanup when it next runs, so let it run.
    spawn_cleanup(yield_now());
    drop(FINISHED.wait_timeout_while(UNFINISHED.lock().unwrap(), EXIT_WAIT, |count| *count > 0));
}
