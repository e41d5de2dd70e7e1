//! Waiting on conditions.

use std::time::{Duration, Instant};

use async_io::Timer;

/// Long enough for a JVM to start on a machine that is heavily loaded.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// Polls `condition` until it is true.
///
/// ```
/// # use zookeeper_testkit::eventually;
/// # #[tokio::main] async fn main() {
/// let worker = std::thread::spawn(|| ());
/// eventually("the worker finishes", async || worker.is_finished()).await;
/// # }
/// ```
///
/// # Panics
///
/// After a minute, naming `what`.
pub async fn eventually(what: &str, condition: impl AsyncFnMut() -> bool) {
    eventually_within(PATIENCE, what, condition).await;
}

/// Is [`eventually`] with a limit of your choice.
///
/// # Panics
///
/// After `limit`, naming `what`. A poll that is under way is allowed to finish.
pub async fn eventually_within(limit: Duration, what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let mut wait = Wait::new(limit);
    while !condition().await {
        wait.pause_for(what).await;
    }
}

/// The pauses between the polls of a condition, which grow, and end at a limit.
pub(crate) struct Wait {
    started: Instant,
    limit: Duration,
}

impl Wait {
    pub(crate) fn new(limit: Duration) -> Self {
        Self { started: Instant::now(), limit }
    }

    /// Pauses, or returns `false` if the time is up.
    pub(crate) async fn pause(&mut self) -> bool {
        let waited = self.started.elapsed();
        if waited >= self.limit {
            return false;
        }
        Timer::after((waited / 8).clamp(Duration::from_millis(1), Duration::from_millis(50))).await;
        true
    }

    /// Pauses, or panics if the time is up.
    pub(crate) async fn pause_for(&mut self, what: &str) {
        assert!(self.pause().await, "gave up after {:?} waiting until: {what}", self.limit);
    }
}
