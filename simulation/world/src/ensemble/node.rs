//! A node, its stat, and the counter that numbers its children.

use std::rc::Rc;

use zookeeper_client::{CreateMode, Stat};

use super::log::Stamp;

#[derive(Clone)]
pub(super) struct Node {
    pub(super) data: Rc<[u8]>,
    pub(super) stat: Stat,
    pub(super) is_container: bool,
    /// The next child's number. Only creates advance it, and it sticks at `i32::MAX`.
    counter: i32,
    /// The last child's number.
    last: i32,
}

impl Node {
    pub(super) fn new(&Stamp { zxid, time, session, .. }: &Stamp, data: &[u8], mode: CreateMode) -> Self {
        let is_ephemeral = matches!(mode, CreateMode::Ephemeral | CreateMode::EphemeralSequential);
        let stat = Stat {
            czxid: zxid,
            mzxid: zxid,
            pzxid: zxid,
            ctime: time,
            mtime: time,
            version: 0,
            cversion: 0,
            aversion: 0,
            ephemeral_owner: if is_ephemeral { session } else { 0 },
            data_length: data.len() as i32,
            num_children: 0,
        };
        Self { data: data.into(), stat, is_container: mode == CreateMode::Container, counter: 0, last: -1 }
    }

    pub(super) fn written(self, stamp: &Stamp, data: &[u8]) -> Self {
        let (version, data_length) = (self.stat.version + 1, data.len() as i32);
        let stat = Stat { mzxid: stamp.zxid, mtime: stamp.time, version, data_length, ..self.stat };
        Self { data: data.into(), stat, ..self }
    }

    /// Counts a new child, and gives its number. While earlier transactions are uncommitted, the leader
    /// counts on from them, and so past `i32::MAX` into negative numbers.
    pub(super) fn add_child(&mut self, stamp: &Stamp) -> i32 {
        self.last = if stamp.is_in_burst && self.counter == i32::MAX {
            self.last.wrapping_add(1)
        } else {
            self.counter
        };
        self.counter = self.counter.saturating_add(1);
        self.count_children(stamp, 1);
        self.last
    }

    pub(super) fn remove_child(&mut self, stamp: &Stamp) {
        self.count_children(stamp, -1);
    }

    pub(super) fn set_counter(&mut self, next: i32) {
        (self.counter, self.last) = (next, next - 1);
    }

    /// Whether it is an empty container that has had a child.
    pub(super) fn is_reapable(&self) -> bool {
        self.is_container && self.counter > 0 && self.stat.num_children == 0
    }

    fn count_children(&mut self, stamp: &Stamp, change: i32) {
        self.stat.num_children += change;
        self.stat.cversion = self.counter.wrapping_mul(2).wrapping_sub(self.stat.num_children);
        self.stat.pzxid = stamp.zxid;
    }
}
