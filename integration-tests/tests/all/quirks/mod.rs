//! Surprises in ZooKeeper and in `zookeeper-client`, none of which reaches our users.

#[cfg(target_os = "linux")]
mod leaks;
#[cfg(target_os = "linux")]
pub(crate) mod network;
mod requests;
mod server;
mod states;
mod watches;
