//! Waiting for a signal, and waiting for each other.

mod double;
mod node;
mod round;
mod single;

pub use self::double::DistributedDoubleBarrier;
pub use self::single::DistributedBarrier;
