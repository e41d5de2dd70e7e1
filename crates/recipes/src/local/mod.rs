//! The in-process side of a lock: who waits, who holds, and who re-enters.
//!
//! `state` decides, and touches nothing. A [`LocalLock`](lock::LocalLock) drives it, one for each client and
//! path. A [`Handle`] asks it for an [`Acquisition`], and `node` runs a task for each node that it wants.

mod acquisition;
mod caller;
mod client_watch;
mod grant;
mod handle;
mod keep;
mod lock;
mod node;
mod registry;
mod small_map;
mod state;
mod wait;

pub(crate) use self::acquisition::Acquisition;
pub(crate) use self::caller::{Body, next_stamp};
pub(crate) use self::grant::Grant;
pub(crate) use self::handle::Handle;
pub(crate) use self::lock::Spec;
pub(crate) use self::state::{Owner, offer_lifetime};
pub(crate) use self::wait::{Call, Limit};
