//! The server's queue, as far as one client's nodes go.

use super::super::{Ask, NodeId};
use crate::queue::Mode;

#[derive(Default)]
pub(super) struct Server {
    pub(super) queue: Vec<Node>,
    created: u64,
}

pub(super) struct Node {
    pub(super) id: NodeId,
    mode: Mode,
    /// Stands for the zxid, which a downgrade's read node shares with its writer.
    pub(super) number: u64,
    pub(super) is_try: bool,
    /// Until its rival has been reported.
    pub(super) may_be_kept: bool,
    pub(super) has_remote_rival: bool,
    pub(super) is_granted: bool,
    pub(super) is_lost: bool,
    pub(super) is_unwanted: bool,
}

impl Server {
    pub(super) fn create(&mut self, id: NodeId, ask: &Ask, beside: Option<NodeId>) {
        self.created += 1;
        let writer = beside.map(|writer| self.position(writer));
        let number = writer.map_or(self.created, |writer| self.queue[writer].number);
        let (mode, is_try, may_be_kept) =
            (ask.mode, ask.is_try, !ask.reuse.keep.is_zero() && beside.is_none());
        let node = Node {
            id,
            mode,
            number,
            is_try,
            may_be_kept,
            has_remote_rival: false,
            is_granted: false,
            is_lost: false,
            is_unwanted: false,
        };
        self.queue.insert(writer.map_or(self.queue.len(), |writer| writer + 1), node);
    }

    pub(super) fn position(&self, id: NodeId) -> usize {
        self.queue.iter().position(|node| node.id == id).expect("the state named a node that does not exist")
    }

    pub(super) fn is_valid(&self, id: NodeId) -> bool {
        self.queue.iter().any(|node| node.id == id && node.is_granted && !node.is_lost && !node.is_unwanted)
    }

    pub(super) fn has_rival(&self, index: usize) -> bool {
        let own = &self.queue[index];
        own.has_remote_rival || self.queue[index + 1..].iter().any(|node| node.mode.excludes(own.mode))
    }

    /// A lost node is taken to have been deleted, so it is in nobody's way.
    pub(super) fn is_turn_of(&self, index: usize) -> bool {
        let own = &self.queue[index];
        let mut ahead = self.queue[..index].iter().filter(|node| !node.is_lost && node.number != own.number);
        let Mode::Permits { count, limit } = own.mode else {
            return !ahead.any(|node| node.mode.excludes(own.mode));
        };
        count + ahead.map(|node| permits(node.mode)).sum::<u32>() <= limit
    }
}

pub(super) fn permits(mode: Mode) -> u32 {
    if let Mode::Permits { count, .. } = mode { count } else { 0 }
}
