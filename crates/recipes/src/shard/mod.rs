//! Spreading numbered shards over the processes that are alive.
//!
//! A shard's lock is all that keeps it from having two owners. The members and their plan only say who should
//! ask for which lock, so a member that acts on an old plan can delay a shard, but never share it.

mod assignment;
mod group;
mod member;
mod owner;
mod plan;
mod roster;

pub use self::group::ShardGroup;
