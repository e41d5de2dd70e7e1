//! What the locks report: `tracing` events, and with the `metrics` feature, counters and histograms.
//! Paths go into events only, never into labels.

use crate::queue::Mode;
use crate::{Error, FencingToken, LossCause};

/// Times something, if anyone can be told. Without the `metrics` feature it reads no clock.
pub(crate) struct Stopwatch(#[cfg(feature = "metrics")] zookeeper_framework::unstable::background::Instant);

impl Stopwatch {
    pub(crate) fn start() -> Self {
        Self(
            #[cfg(feature = "metrics")]
            zookeeper_framework::unstable::background::Instant::now(),
        )
    }

    #[cfg_attr(not(feature = "metrics"), expect(unused_variables))]
    fn record(&self, name: &'static str, mode: Mode) {
        #[cfg(feature = "metrics")]
        metrics::histogram!(name, "kind" => kind(mode)).record(self.0.elapsed());
    }
}

/// A wait for a lock. Dropped without a grant, it counts as given up.
pub(crate) struct Wait<'a> {
    path: &'a String,
    mode: &'a Mode,
    stopwatch: Stopwatch,
    is_granted: bool,
}

impl<'a> Wait<'a> {
    pub(crate) fn begin(path: &'a String, mode: &'a Mode) -> Self {
        tracing::debug!(path, kind = kind(*mode), "waiting for lock");
        Self { path, mode, stopwatch: Stopwatch::start(), is_granted: false }
    }

    pub(crate) fn granted(&mut self, token: FencingToken) {
        self.is_granted = true;
        tracing::debug!(path = self.path, %token, "lock granted");
        self.stopwatch.record("zookeeper_lock_wait_seconds", *self.mode);
        count("zookeeper_lock_grants_total", *self.mode);
    }
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        if !self.is_granted {
            tracing::debug!(path = self.path, "stopped waiting for lock");
            count("zookeeper_lock_abandoned_waits_total", *self.mode);
        }
    }
}

pub(crate) fn released(path: &str, mode: Mode, token: FencingToken, held: &Stopwatch) {
    tracing::debug!(path, %token, "lock released");
    held.record("zookeeper_lock_hold_seconds", mode);
}

pub(crate) fn release_unconfirmed(error: &Error) {
    tracing::warn!(%error, "the release goes on in the background");
}

pub(crate) fn lost(path: &str, mode: Mode, cause: LossCause) {
    tracing::warn!(path, %cause, "lock lost");
    count("zookeeper_lock_losses_total", mode);
}

pub(crate) fn self_wait(path: &str) {
    tracing::warn!(path, "a task has waited 10 s for a lock that another part of the same task holds");
}

pub(crate) fn out_of_order(path: &str) {
    tracing::warn!(
        path,
        "an `acquire` ended before a hold that had re-entered it. If these were branches of one `join!`, \
         both were inside at once and updates may be lost: use `with_lock` in each"
    );
}

#[cfg_attr(not(feature = "metrics"), expect(unused_variables))]
fn count(name: &'static str, mode: Mode) {
    #[cfg(feature = "metrics")]
    metrics::counter!(name, "kind" => kind(mode)).increment(1);
}

fn kind(mode: Mode) -> &'static str {
    match mode {
        Mode::Mutex => "mutex",
        Mode::Latch => "latch",
        Mode::Write => "write",
        Mode::Read => "read",
        Mode::Permits { .. } => "semaphore",
    }
}
