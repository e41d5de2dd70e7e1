//! Waiting for a future on the calling thread.

use std::panic::catch_unwind;
use std::sync::LazyLock;

use tokio::runtime::{Builder, Handle, Runtime};

/// It has no thread and no tasks. It only lends its way of waiting, which the locks know to be a task's own.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_current_thread().build().expect("a runtime without I/O asks nothing of the system")
});

/// Blocks until a future of this library is done, as in `wait(counter.increment())`. It is for the calls that have
/// no blocking form here. It does not run tokio's timers, sockets or spawned tasks.
///
/// # Panics
/// On a thread that is running async tasks.
#[track_caller]
pub fn wait<F: Future>(future: F) -> F::Output {
    // Tokio tells its async threads from its blocking ones only by panicking, with advice that does not fit here.
    assert!(
        Handle::try_current().is_err() || catch_unwind(|| RUNTIME.handle().block_on(async {})).is_ok(),
        "zookeeper_recipes::blocking was called from async code, whose thread it would stall. Use the async API \
         there, or make the call inside tokio::task::spawn_blocking"
    );
    RUNTIME.handle().block_on(future)
}
