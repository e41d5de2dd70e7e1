//! What a fleet of services needs around its locks.

mod period;
mod shards;
