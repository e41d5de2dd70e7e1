//! Real ZooKeeper servers for tests, and the faults that networks inflict on their clients.
//!
//! - [`Server`] is a throwaway server, and [`Ensemble`] is three of them.
//! - [`Proxy`] stands between a client and a server. It delays, cuts, records and traps traffic, and
//!   expires sessions.
//! - [`Kdc`] is a throwaway Kerberos realm.
//! - [`eventually`] waits for a condition, in place of a sleep.
//!
//! Everything runs on threads of its own and listens on loopback only, so it works under any async
//! runtime, and while that runtime is blocked. As befits a test, a failure is a panic that names the
//! cause. Linux and macOS are supported.

mod ensemble;
mod install;
mod kdc;
mod port;
mod proxy;
mod server;
mod wait;

pub use ensemble::Ensemble;
pub use install::{Installation, NotInstalled};
pub use kdc::Kdc;
pub use port::Port;
pub use proxy::{Direction, Op, Proxy, Request, Trap};
pub use server::{Builder, Server};
pub use wait::{eventually, eventually_within};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/testing.md")]
struct Manual;
