//! All that the library takes from the machine: time, a thread, chance and the wire.
//!
//! Nothing else in the framework or the recipes names their sources, so a simulation can replace them here.

pub(crate) mod clock;
mod thread;

pub use std::time::Instant;

pub(crate) use zookeeper_client as zk;

pub(crate) use self::thread::spawn;
pub use self::thread::{Task, sleep};

/// An id that no other process will ever draw.
pub fn uuid() -> uuid::Uuid {
    uuid::Uuid::new_v4()
}
