//! Being present: a node that keeps coming back, and a group of such nodes.

mod group;
mod persistent;
mod presence;
mod upkeep;

pub use self::group::GroupMember;
pub use self::persistent::PersistentNode;
pub(crate) use self::presence::Presence;
