//! Writes that commit after their connection has been replaced.

mod barriers;
mod laggard;
mod locks;
mod nodes;
mod paused_follower;
mod values;
