//! What a fleet of services needs around its locks.

mod keyed;
mod period;
mod shards;
mod values;
