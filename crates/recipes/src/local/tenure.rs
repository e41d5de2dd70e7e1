//! One owner's time with a lock, and who may join it there.

use std::sync::Arc;
use std::task::Waker;

use super::owner::{Asker, Strand, Task};
use crate::hold::Grant;
use crate::queue::Mode;

/// How an acquisition was made, which decides who may nest inside it and what ends it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Key {
    /// By `acquire`, through this handle.
    Counted(u64),
    /// By `lock`.
    Guard,
    /// By the `with_lock` whose body runs in this scope.
    Scope(u64),
    /// By a guard of no task. It neither re-enters nor is re-entered.
    Owned,
}

/// Where a request stands to a tenure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    /// It comes from within the innermost acquisition.
    Inside,
    /// It comes from within an outer one, beside the innermost.
    Beside,
    Outside,
}

pub(super) struct Tenure {
    pub(super) id: u64,
    pub(super) seat: u64,
    pub(super) task: Task,
    /// When the waiter took the grant, in unique ids.
    pub(super) began: u64,
    pub(super) grant: Arc<Grant>,
    /// Whether the owner has been given `LockLost`.
    pub(super) is_told: bool,
    /// Whether a request from [`Standing::Beside`] is waiting.
    pub(super) is_crowded: bool,
    /// Empty until the waiter has woken up and taken the grant.
    frames: Vec<Frame>,
    last_frame: u64,
    /// A waker's address names its strand only while the waker lives, so clones are kept: here for the
    /// first frame and those like it, and in the frame for any other.
    waker: Option<Waker>,
}

struct Frame {
    id: u64,
    key: Key,
    strand: Strand,
    /// The innermost `with_lock` on this lock that the frame was begun in.
    outer: Option<u64>,
    _waker: Option<Waker>,
}

impl Frame {
    /// The scope that a request must come from, to have anything to do with this frame.
    #[inline]
    fn scope(&self) -> Option<u64> {
        if let Key::Scope(own) = self.key { Some(own) } else { self.outer }
    }

    #[inline]
    fn admits(&self, asker: &Asker<'_>) -> bool {
        asker.is_inside(self.scope())
            && match self.key {
                Key::Counted(_) | Key::Guard => self.strand.is(asker.waker),
                Key::Scope(_) => true,
                Key::Owned => false,
            }
    }
}

impl Tenure {
    pub(super) fn new(id: u64, seat: u64, task: Task, grant: Arc<Grant>) -> Self {
        Self {
            id,
            seat,
            task,
            began: 0,
            grant,
            is_told: false,
            is_crowded: false,
            frames: Vec::new(),
            last_frame: 0,
            waker: None,
        }
    }

    #[inline]
    pub(super) fn standing(&self, asker: &Asker<'_>) -> Standing {
        if self.task != asker.task {
            return Standing::Outside;
        }
        match self.frames.iter().rev().position(|frame| frame.admits(asker)) {
            Some(0) => Standing::Inside,
            Some(_) => Standing::Beside,
            None => Standing::Outside,
        }
    }

    /// Begins a frame, and returns its id.
    #[inline(always)]
    pub(super) fn push(&mut self, key: Key, asker: &Asker<'_>) -> u64 {
        self.last_frame += 1;
        let id = self.last_frame;
        let strand = Strand::of(asker.waker);
        // Readers run side by side, so the last frame may be a sibling's.
        let outer =
            self.frames.iter().rev().map(Frame::scope).find(|&scope| asker.is_inside(scope)).flatten();
        let is_kept = strand.is(self.waker.get_or_insert_with(|| asker.waker.clone()));
        self.frames.push(Frame { id, key, strand, outer, _waker: (!is_kept).then(|| asker.waker.clone()) });
        id
    }

    /// Whether the lock was granted in `mode`, and the asker is within the innermost frame.
    #[inline(always)]
    pub(super) fn is_open_to(&self, mode: Mode, asker: &Asker<'_>) -> bool {
        self.task == asker.task
            && self.frames.last().is_some_and(|frame| frame.admits(asker))
            && self.grant.terms.mode == mode
    }

    /// Ends the innermost frame, if it has this key and nothing else has to happen when it ends.
    #[inline]
    pub(super) fn pop_nested(&mut self, key: Key) -> bool {
        let is_simple = matches!(&self.frames[..], [_, .., innermost] if innermost.key == key)
            && !self.is_crowded
            && self.grant.is_held();
        if is_simple {
            self.frames.truncate(self.frames.len() - 1);
        }
        is_simple
    }

    /// Ends the frame `id`, if it is one of ours. Frames can end in any order.
    #[inline]
    pub(super) fn remove(&mut self, id: u64) -> bool {
        let Some(index) = self.frames.iter().rposition(|frame| frame.id == id) else {
            return false;
        };
        if let Frame { key: Key::Scope(ended), outer, .. } = self.frames.remove(index) {
            for frame in self.frames[index..].iter_mut().filter(|frame| frame.outer == Some(ended)) {
                frame.outer = outer;
            }
        }
        true
    }

    /// Whether its guard belongs to no task, so that `task` only says who asked.
    pub(super) fn is_owned(&self) -> bool {
        self.frames.first().is_some_and(|frame| frame.key == Key::Owned)
    }

    pub(super) fn is_over(&self) -> bool {
        self.frames.is_empty()
    }

    /// The frame that `release` ends: the asker's latest `acquire`, through the same handle if it has one.
    #[inline]
    pub(super) fn releasable(&self, handle: u64, asker: &Asker<'_>) -> Option<u64> {
        let own = || self.visible(asker).rev().filter(|frame| !frame.strand.is_sibling(asker.waker));
        let frame = own().find(|frame| frame.key == Key::Counted(handle));
        frame.or_else(|| own().find(|frame| matches!(frame.key, Key::Counted(_)))).map(|frame| frame.id)
    }

    pub(super) fn counted_through(&self, handle: u64) -> impl Iterator<Item = u64> {
        self.frames.iter().rev().filter(move |frame| frame.key == Key::Counted(handle)).map(|frame| frame.id)
    }

    pub(super) fn count(&self, asker: &Asker<'_>) -> usize {
        self.visible(asker).count()
    }

    #[inline]
    fn visible(&self, asker: &Asker<'_>) -> impl DoubleEndedIterator<Item = &Frame> {
        let frames = if self.task == asker.task { &self.frames[..] } else { &[] };
        frames.iter().filter(|frame| frame.key != Key::Owned && asker.is_inside(frame.scope()))
    }
}
