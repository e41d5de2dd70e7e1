//! The in-process side of a lock: who waits, who holds, and who re-enters.
//!
//! `state` decides, and touches nothing. A [`LocalLock`](lock::LocalLock) drives it, one for each client and
//! path. A [`Handle`] asks it for a [`Held`], and `node` runs a task for each node that it wants.

mod caller;
mod client_watch;
mod grant;
mod handle;
mod held;
mod keep;
mod lock;
mod node;
mod on_demand;
mod registry;
mod small_map;
mod spec;
mod state;
mod wait;

pub(crate) use self::caller::{Body, next_stamp};
pub(crate) use self::grant::Grant;
pub(crate) use self::handle::Handle;
pub(crate) use self::held::{Deletion, Held, HoldKey};
pub(crate) use self::spec::Spec;
pub(crate) use self::state::{Owner, Span, offer_lifetime};
pub(crate) use self::wait::{Call, Limit};
