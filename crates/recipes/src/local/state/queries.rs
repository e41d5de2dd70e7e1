//! Questions about who holds the lock.

use super::requests::Line;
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

    /// Whether a try in `mode` can be refused without asking the server.
    pub(crate) fn is_in_use_against(&self, mode: Mode) -> bool {
        let holding =
            self.nodes.latest().filter(|&node| !self.is_idle(node)).and_then(|node| self.nodes.mode(node));
        let waiting = self.requests.head(Line::Queue).map(|(_, head)| head.mode);
        holding.into_iter().chain(waiting).any(|other| other.excludes(mode))
    }

    /// Whether a node holds the lock for nobody.
    pub(crate) fn is_idle(&self, node: NodeId) -> bool {
        self.nodes.users(node) == Some(0)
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
        let is_valid = |grant| self.nodes.is_valid(self.holds.grant(grant).node);
        holds
            .filter(move |hold| hold.mode == mode && is_valid(hold.grant))
            .map(|hold| (hold.grant, hold.count))
    }

    /// The grants with a hold that `caller` does not run within, so that it may end while `caller` waits.
    pub(crate) fn grants_of_others(&self, caller: &Caller<'_>) -> impl Iterator<Item = GrantId> {
        self.holds.all().filter(|hold| !hold.surrounds(caller)).map(|hold| hold.grant)
    }
}
