//! What the locks report: `tracing` events, and with the `metrics` feature, counters and histograms.
//! Paths go into events only, never into labels.

use crate::hold::Grant;
use crate::local::Terms;
use crate::queue::Mode;

/// Times something, if anyone can be told. Without the `metrics` feature it reads no clock.
pub(crate) struct Stopwatch(#[cfg(feature = "metrics")] std::time::Instant);

impl Stopwatch {
    pub(crate) fn start() -> Self {
        Self(
            #[cfg(feature = "metrics")]
            std::time::Instant::now(),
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
    terms: &'a Terms,
    stopwatch: Stopwatch,
    is_granted: bool,
}

impl<'a> Wait<'a> {
    pub(crate) fn begin(terms: &'a Terms) -> Self {
        tracing::debug!(path = terms.path, kind = kind(terms.mode), "waiting for lock");
        Self { terms, stopwatch: Stopwatch::start(), is_granted: false }
    }

    pub(crate) fn granted(&mut self, grant: &Grant) {
        self.is_granted = true;
        tracing::debug!(path = self.terms.path, token = %grant.token, "lock granted");
        self.stopwatch.record("zookeeper_lock_wait_seconds", self.terms.mode);
        count("zookeeper_lock_grants_total", self.terms.mode);
    }
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        if !self.is_granted {
            tracing::debug!(path = self.terms.path, "stopped waiting for lock");
            count("zookeeper_lock_abandoned_waits_total", self.terms.mode);
        }
    }
}

pub(crate) fn released(grant: &Grant) {
    tracing::debug!(path = grant.terms.path, token = %grant.token, "lock released");
    grant.stopwatch.record("zookeeper_lock_hold_seconds", grant.terms.mode);
}

pub(crate) fn lost(terms: &Terms, cause: crate::LossCause) {
    tracing::warn!(path = terms.path, %cause, "lock lost");
    count("zookeeper_lock_losses_total", terms.mode);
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
