//! Service discovery against a real server, and against Curator.

#[cfg(feature = "tower")]
mod balancing;
mod curator;
mod format;
mod registering;
mod support;
mod watching;
