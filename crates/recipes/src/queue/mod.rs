//! The one engine under every lock and election: a queue of ephemeral sequential nodes.
//!
//! A [`Ticket`] owns one node, `rule` says whose turn it is, `wait` is the only wait loop, and a [`Bid`]
//! takes tickets through it until they make a [`Claim`]. All of it runs on the framework's thread.

mod bid;
mod claim;
mod identity;
mod name;
mod predecessors;
mod quit;
mod rule;
mod ticket;
mod wait;

pub(crate) use self::bid::{Bid, Mode, Queues, Wish};
pub(crate) use self::claim::Claim;
pub use self::name::NodeKind;
pub(crate) use self::name::{Contender, REVOKE, is_kept, stated_limit};
pub(crate) use self::quit::Quit;
pub(crate) use self::rule::holders;
