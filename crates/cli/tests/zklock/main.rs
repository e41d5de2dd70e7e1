//! The `zklock` program, run as a user would run it, against a real server.

#[cfg(target_os = "linux")]
mod descendants;
mod format;
mod java;
#[cfg(feature = "kerberos")]
mod kerberos;
mod locking;
mod loss;
mod period;
mod process;
mod revoke;
mod settings;
mod stalled;
mod status;
mod support;
mod terminal;
