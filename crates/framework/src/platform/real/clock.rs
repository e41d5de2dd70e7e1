//! The clock that leases are read from. Unlike `Instant` on Unix, it runs on while the machine sleeps, as
//! the server's does.

use std::time::Duration;

/// Nanoseconds from a fixed point in the past.
pub(crate) type Moment = u64;

#[cfg(unix)]
#[inline]
pub(crate) fn now() -> Moment {
    #[cfg(target_os = "linux")]
    use rustix::time::ClockId::Boottime as CLOCK;
    #[cfg(not(target_os = "linux"))]
    use rustix::time::ClockId::Monotonic as CLOCK;

    let time = rustix::time::clock_gettime(CLOCK);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

#[cfg(not(unix))]
pub(crate) fn now() -> Moment {
    static START: std::sync::LazyLock<std::time::Instant> = std::sync::LazyLock::new(std::time::Instant::now);
    after(1, START.elapsed())
}

pub(crate) fn after(moment: Moment, duration: Duration) -> Moment {
    moment + duration.as_nanos() as u64
}

pub(crate) fn since(moment: Moment) -> Duration {
    Duration::from_nanos(now().saturating_sub(moment))
}

pub(crate) fn until(moment: Moment) -> Duration {
    Duration::from_nanos(moment.saturating_sub(now()))
}
