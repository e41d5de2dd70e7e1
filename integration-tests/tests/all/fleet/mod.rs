//! What a fleet of services needs around its locks.

mod blocking;
mod keyed;
mod manual;
mod period;
mod shards;
mod values;
