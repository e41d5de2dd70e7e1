//! This client's nodes in the server's queue, from wanting one to its deletion.

use std::num::NonZeroU64;
use std::time::Duration;

use zookeeper_framework::unstable::background::Instant;

use super::{NodeId, RequestId, Reuse, Span};
use crate::local::on_demand::OnDemand;
use crate::local::small_map::{SmallMap, SmallSet};
use crate::queue::Mode;
use crate::token::MAX_GRANTS_PER_NODE;

#[derive(Default)]
pub(super) struct Nodes {
    all: SmallMap<NodeId, Node>,
    /// Those that hold the lock and are not known to be lost, by whether they read.
    valid: SmallSet<(bool, NodeId)>,
    /// The node that the server granted last, until it is let go. Only this one can take more readers.
    latest: Option<NodeId>,
    /// Those that wait for earlier deletions, and the moments at which the unfinished deletions began.
    deferred: OnDemand<SmallSet<NodeId>>,
    deletions: OnDemand<SmallSet<NonZeroU64>>,
}

struct Node {
    mode: Mode,
    reuse: Reuse,
    /// The request that it is made for. `None` if that is whoever heads the local queue by its grant.
    request: Option<RequestId>,
    phase: Phase,
}

enum Phase {
    /// Not granted yet.
    Queued,
    Granted(Granted),
    Deleting {
        since: NonZeroU64,
    },
}

struct Granted {
    since: Instant,
    /// The grants on it, and the offers that may become grants.
    users: u32,
    offers_made: u32,
    may_pass: bool,
    is_lost: bool,
    /// Whether the queue is being watched, and has shown no rival.
    is_alone: bool,
    idle_since: Option<Instant>,
    is_idle_timer_running: bool,
}

impl Node {
    fn is_shared(&self) -> bool {
        self.request.is_none() || !self.reuse.keep.is_zero()
    }
}

impl Nodes {
    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Gives back the memory that is not in use.
    pub(super) fn shrink(&mut self) {
        if self.deferred.is_empty() && self.deletions.is_empty() {
            (self.deferred, self.deletions) = Default::default();
        }
    }

    pub(super) fn add(&mut self, id: NodeId, mode: Mode, reuse: Reuse, request: Option<RequestId>) {
        self.all.insert(id, Node { mode, reuse, request, phase: Phase::Queued });
    }

    /// Holds a new node back until the deletions that are under way have finished.
    pub(super) fn defer(&mut self, id: NodeId) {
        self.deferred.add(id);
    }

    /// A deferred node that need wait no longer.
    pub(super) fn next_to_create(&mut self) -> Option<NodeId> {
        let first = self.deferred.first_key()?;
        if self.deletions.first_key().is_some_and(|deletion| deletion < first.0) {
            return None;
        }
        self.deferred.remove(first);
        Some(first)
    }

    pub(super) fn set_reuse(&mut self, id: NodeId, reuse: Reuse) {
        if let Some(node) = self.all.get_mut(id) {
            node.reuse = reuse;
        }
    }

    /// Notes the server's grant. `false` if the node has been given up meanwhile.
    pub(super) fn grant(&mut self, id: NodeId, now: Instant) -> bool {
        let Some(node @ Node { phase: Phase::Queued, .. }) = self.all.get_mut(id) else { return false };
        node.phase = Phase::Granted(Granted {
            since: now,
            users: 0,
            offers_made: 0,
            may_pass: node.is_shared(),
            is_lost: false,
            is_alone: !node.reuse.keep.is_zero(),
            idle_since: None,
            is_idle_timer_running: false,
        });
        self.valid.add((node.mode == Mode::Read, id));
        self.latest = Some(id);
        true
    }

    /// Whether the head of the local queue, which wants `mode` with this `slice`, may have the node now.
    pub(super) fn has_room(&self, id: NodeId, mode: Mode, slice: Span, now: Instant) -> bool {
        self.free_for(id, mode).is_some_and(|(node, granted)| {
            granted.is_alone || now.duration_since(granted.since) < slice.min(node.reuse.slice).duration()
        })
    }

    /// Whether the node has room for `mode` whatever the time, because nobody else wants it.
    pub(super) fn is_kept_for(&self, id: NodeId, mode: Mode) -> bool {
        self.free_for(id, mode).is_some_and(|(_, granted)| granted.is_alone)
    }

    /// Whether the node has room for anyone at all.
    #[inline]
    pub(super) fn is_free(&self, id: NodeId) -> bool {
        self.free(id).is_some()
    }

    #[inline]
    fn free_for(&self, id: NodeId, mode: Mode) -> Option<(&Node, &Granted)> {
        self.free(id).filter(|(node, _)| node.mode == mode)
    }

    #[inline]
    fn free(&self, id: NodeId) -> Option<(&Node, &Granted)> {
        let node @ Node { phase: Phase::Granted(granted), .. } = self.all.get(id)? else { return None };
        let is_free = granted.may_pass
            && (granted.users == 0 || node.mode == Mode::Read)
            && u64::from(granted.offers_made) < MAX_GRANTS_PER_NODE;
        is_free.then_some((node, granted))
    }

    pub(super) fn note_rival(&mut self, id: NodeId) {
        if let Some(node) = self.granted_mut(id) {
            node.is_alone = false;
        }
    }

    /// Notes that a node is being kept with no user, and tells whether its timer has to be started.
    pub(super) fn keep_idle(&mut self, id: NodeId, now: Instant) -> bool {
        self.granted_mut(id).is_some_and(|node| {
            node.idle_since.get_or_insert(now);
            !std::mem::replace(&mut node.is_idle_timer_running, true)
        })
    }

    /// For how much longer an idle node may be kept. Once it is in use again, its timer stops.
    pub(super) fn idle_time_left(&mut self, id: NodeId, now: Instant) -> Option<Duration> {
        let Node { reuse, phase: Phase::Granted(node), .. } = self.all.get_mut(id)? else { return None };
        node.is_idle_timer_running = node.idle_since.is_some();
        Some(reuse.keep.duration().saturating_sub(now.duration_since(node.idle_since?)))
    }

    /// Adds a user, and returns the number for its token.
    pub(super) fn add_user(&mut self, id: NodeId) -> u64 {
        self.granted_mut(id).map_or(0, |node| {
            node.idle_since = None;
            node.users += 1;
            node.offers_made += 1;
            node.offers_made.into()
        })
    }

    pub(super) fn remove_user(&mut self, id: NodeId) {
        if let Some(node) = self.granted_mut(id) {
            node.users -= 1;
        }
    }

    /// How many use a node that has been granted and not let go.
    pub(super) fn users(&self, id: NodeId) -> Option<u32> {
        self.granted(id).map(|node| node.users)
    }

    pub(super) fn stop_passing(&mut self, id: NodeId) {
        if let Some(node) = self.granted_mut(id) {
            node.may_pass = false;
        }
    }

    pub(super) fn lose(&mut self, id: NodeId) {
        if let Some(Node { mode, phase: Phase::Granted(node), .. }) = self.all.get_mut(id) {
            (node.may_pass, node.is_lost) = (false, true);
            self.valid.remove((*mode == Mode::Read, id));
        }
    }

    #[inline]
    pub(super) fn is_valid(&self, id: NodeId) -> bool {
        self.granted(id).is_some_and(|node| !node.is_lost)
    }

    /// Gives a node up, and tells whether it has to be deleted. One that was never created is just forgotten.
    pub(super) fn let_go(&mut self, id: NodeId, since: NonZeroU64) -> bool {
        if self.deferred.remove(id).is_some() {
            self.all.remove(id);
        }
        self.lose(id);
        self.latest.take_if(|latest| *latest == id);
        let Some(node) = self.all.get_mut(id).filter(|node| !matches!(node.phase, Phase::Deleting { .. }))
        else {
            return false;
        };
        node.phase = Phase::Deleting { since };
        self.deletions.add(since);
        true
    }

    /// Forgets a node that is gone, and tells whether it was still waiting for its grant.
    pub(super) fn remove(&mut self, id: NodeId) -> bool {
        self.lose(id);
        self.latest.take_if(|latest| *latest == id);
        let phase = self.all.remove(id).map(|node| node.phase);
        if let Some(Phase::Deleting { since }) = phase {
            self.deletions.remove(since);
        }
        matches!(phase, Some(Phase::Queued))
    }

    pub(super) fn mode(&self, id: NodeId) -> Option<Mode> {
        self.all.get(id).map(|node| node.mode)
    }

    pub(super) fn request(&self, id: NodeId) -> Option<RequestId> {
        self.all.get(id)?.request
    }

    /// Whether it can serve more requests than the one that it was made for.
    pub(super) fn is_shared(&self, id: NodeId) -> bool {
        self.all.get(id).is_some_and(Node::is_shared)
    }

    pub(super) fn latest(&self) -> Option<NodeId> {
        self.latest
    }

    /// The newest node that is in use on the read side, or on any other.
    pub(super) fn newest_valid(&self, reads: bool) -> Option<NodeId> {
        let range = (reads, NodeId(NonZeroU64::MIN))..=(reads, NodeId(NonZeroU64::MAX));
        self.valid.keys_in(range).rev().map(|(_, id)| id).find(|&id| self.users(id) != Some(0))
    }

    #[inline]
    fn granted(&self, id: NodeId) -> Option<&Granted> {
        if let Phase::Granted(granted) = &self.all.get(id)?.phase { Some(granted) } else { None }
    }

    fn granted_mut(&mut self, id: NodeId) -> Option<&mut Granted> {
        if let Phase::Granted(granted) = &mut self.all.get_mut(id)?.phase { Some(granted) } else { None }
    }
}
