//! The thread that runs the library's tasks, and its timers.

use std::sync::Once;
use std::time::Duration;

use async_executor::StaticExecutor;
pub use async_executor::Task;
use futures_util::FutureExt;

static EXECUTOR: StaticExecutor = StaticExecutor::new();

pub(crate) fn spawn<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> Task<T> {
    static THREAD: Once = Once::new();
    THREAD.call_once(|| {
        std::thread::Builder::new()
            .name("zookeeper".into())
            .spawn(|| async_io::block_on(EXECUTOR.run(std::future::pending::<()>())))
            .expect("the operating system refused a thread");
    });
    EXECUTOR.spawn(future)
}

/// Resolves `duration` from now, on any runtime. It does so even while the library's thread is blocked,
/// since `async-io` has a thread of its own that then takes the timers over.
pub fn sleep(duration: Duration) -> impl Future<Output = ()> + Send + Unpin {
    async_io::Timer::after(duration).map(drop)
}
