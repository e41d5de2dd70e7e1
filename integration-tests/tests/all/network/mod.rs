//! Load, narrow links, host names, and servers that are set up strictly.

#[cfg(target_os = "linux")]
mod names;
mod panics;
mod strict_servers;
