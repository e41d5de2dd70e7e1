//! All that the library takes from the machine: time, a thread, chance and the wire.
//!
//! Nothing else in the framework or the recipes names their sources, so a simulation can replace them here.

mod real;

pub use self::real::*;
