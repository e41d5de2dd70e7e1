//! Questions about who holds the lock.

use super::{Caller, GrantId, LockState, NodeId, reentry};
use crate::queue::Mode;

impl LockState {
    /// A grant's node, and the number for its token.
    pub(crate) fn place_of(&self, grant: GrantId) -> (NodeId, u64) {
        let grant = self.holds.grant(grant);
        (grant.node, grant.number)
    }

    /// The node that more readers might join.
    pub(crate) fn latest_node(&self) -> Option<NodeId> {
        self.nodes.latest()
    }

    /// A node through which someone holds the lock in `mode`, as far as is known.
    pub(crate) fn node_held_in(&self, mode: Mode) -> Option<NodeId> {
        self.nodes.newest_valid(mode == Mode::Read).filter(|&node| self.nodes.mode(node) == Some(mode))
    }

    /// The grant and count of each hold in `mode` that `caller` has through `with_lock` or `acquire`.
    pub(crate) fn owned_by<'a>(
        &'a self,
        mode: Mode,
        caller: &'a Caller<'a>,
    ) -> impl Iterator<Item = (GrantId, usize)> {
        let holds = reentry::owned_by(&self.holds, caller);
        holds.filter(move |hold| hold.mode == mode).map(|hold| (hold.grant, hold.count))
    }

    /// The grants that cannot end while `caller` waits, because it runs within one of their holds.
    pub(crate) fn grants_around(&self, caller: &Caller<'_>) -> impl Iterator<Item = GrantId> {
        self.holds.all().filter(|hold| hold.surrounds(caller)).map(|hold| hold.grant)
    }
}
