//! All that the library takes from the machine: time, a thread, chance and the wire.
//!
//! Nothing else in the framework or the recipes names their sources, so the repository's simulation can
//! replace them here. Only its own build sets `cfg(simulation)` and provides the `world` crate.
#![allow(unexpected_cfgs)]

#[cfg(not(simulation))]
mod real;

#[cfg(simulation)]
pub use world::platform::*;

#[cfg(not(simulation))]
pub use self::real::*;
