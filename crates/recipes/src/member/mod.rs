//! Being present: a node that keeps coming back, and a group of such nodes.

mod group;
mod mode;
mod persistent;
mod presence;
mod status;
mod ttl;
mod upkeep;
mod writer;

pub use self::group::GroupMember;
pub use self::persistent::PersistentNode;
pub(crate) use self::presence::Presence;
pub use self::ttl::PersistentTtlNode;
