//! What the framework sees in place of its `platform::real`.

use std::ops::{Add, AddAssign, Sub};
use std::time::Duration;

pub use crate::client as zk;
use crate::machine::{self, Thread};
pub use crate::machine::{Task, sleep};

/// Runs `future` on the library's thread of the calling process.
pub fn spawn<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> Task<T> {
    machine::Process::current().spawn(Thread::Library, future)
}

/// An id that the seed decides.
pub fn uuid() -> uuid::Uuid {
    uuid::Builder::from_random_bytes(fastrand::u128(..).to_le_bytes()).into_uuid()
}

/// The model's servers have addresses and no names.
pub async fn resolve(_name: String, _port: u16) -> std::io::Result<Vec<std::net::SocketAddr>> {
    Err(std::io::ErrorKind::NotFound.into())
}

/// A simulated process is closed or killed, and never exits.
pub fn at_exit(_hook: extern "C" fn()) {}

/// The calling process's clock, in nanoseconds.
#[allow(missing_docs)]
pub mod clock {
    use std::time::Duration;

    pub use crate::machine::{Moment, after};

    pub fn now() -> Moment {
        crate::machine::Process::current().clock()
    }

    pub fn since(moment: Moment) -> Duration {
        Duration::from_nanos(now().saturating_sub(moment))
    }

    pub fn until(moment: Moment) -> Duration {
        Duration::from_nanos(moment.saturating_sub(now()))
    }
}

/// `std`'s `Instant`, on the calling process's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(Duration);

#[allow(missing_docs)]
impl Instant {
    pub fn now() -> Self {
        Self(Duration::from_nanos(clock::now()))
    }

    pub fn elapsed(&self) -> Duration {
        Self::now() - *self
    }

    pub fn duration_since(&self, earlier: Self) -> Duration {
        *self - earlier
    }

    pub fn saturating_duration_since(&self, earlier: Self) -> Duration {
        *self - earlier
    }

    pub fn checked_add(&self, duration: Duration) -> Option<Self> {
        self.0.checked_add(duration).map(Self)
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0 + duration)
    }
}

impl AddAssign<Duration> for Instant {
    fn add_assign(&mut self, duration: Duration) {
        self.0 += duration;
    }
}

impl Sub for Instant {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        self.0.saturating_sub(earlier.0)
    }
}
