//! A limit on the bandwidth of one direction of one connection.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

/// Bytes pass in portions of this much time's worth, so that a large frame trickles in.
const PORTION: Duration = Duration::from_millis(5);
/// How much unused time is made up for, so that waking late does not lower the rate.
const CATCH_UP: Duration = Duration::from_millis(20);

pub(super) struct Throttle {
    /// In bytes a second.
    rate: Option<NonZeroUsize>,
    /// When the bytes that have passed will have had their time.
    busy_until: Instant,
}

impl Throttle {
    pub(super) fn new() -> Self {
        Self { rate: None, busy_until: Instant::now() }
    }

    pub(super) fn set_rate(&mut self, rate: Option<NonZeroUsize>) {
        if self.rate != rate {
            *self = Self { rate, ..Self::new() };
        }
    }

    /// The most bytes that pass at once.
    pub(super) fn portion(&self) -> usize {
        self.rate.map_or(usize::MAX, |rate| (rate.get() as f64 * PORTION.as_secs_f64()).ceil() as usize)
    }

    /// When the next portion may pass, unless that is now.
    pub(super) fn closed_until(&self) -> Option<Instant> {
        self.rate.and(Some(self.busy_until)).filter(|until| *until > Instant::now())
    }

    pub(super) fn count(&mut self, bytes: usize) {
        let Some(rate) = self.rate else { return };
        let forfeited = self.busy_until.elapsed().saturating_sub(CATCH_UP);
        self.busy_until += forfeited + Duration::from_secs_f64(bytes as f64 / rate.get() as f64);
    }
}
