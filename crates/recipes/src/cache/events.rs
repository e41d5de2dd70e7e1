//! Telling subscribers what changed, at a bounded cost for each.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, Waker};

use futures_util::stream::poll_fn;

use super::CachedNode;
use crate::Changes;

/// How many bytes of unread events a subscriber may have.
const BACKLOG_BYTES: usize = 8 << 20;

/// A change to a [`Cache`](super::Cache).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CacheEvent {
    /// The node is new to the cache. Its parent came before it.
    Created(CachedNode),
    /// The node's data was written.
    Changed {
        /// What the cache had.
        old: CachedNode,
        /// What it has now.
        new: CachedNode,
    },
    /// The node, given as it was last seen, is gone. Its children went before it.
    Deleted(CachedNode),
    /// The subscriber fell 8 MiB behind, and its events were dropped. Start again from
    /// [`Cache::nodes`](super::Cache::nodes).
    Lagged,
}

impl CacheEvent {
    fn size(&self) -> usize {
        let heap = |node: &CachedNode| node.path.len() + node.data.len();
        size_of::<Self>()
            + match self {
                Self::Created(node) | Self::Deleted(node) => heap(node),
                Self::Changed { old, new } => heap(old) + heap(new),
                Self::Lagged => 0,
            }
    }
}

/// The stream of [`Cache::events`](super::Cache::events). It ends when the cache stops.
pub type CacheEvents = Changes<CacheEvent>;

#[derive(Debug, Default)]
struct Backlog {
    events: VecDeque<CacheEvent>,
    bytes: usize,
    /// Until the subscriber has been told, nothing more is kept for it.
    lagged: bool,
    ended: bool,
    reader: Option<Waker>,
}

/// The sending side. Dropping it ends the streams.
#[derive(Default)]
pub(super) struct Subscribers(Vec<Weak<Mutex<Backlog>>>);

impl Subscribers {
    pub(super) fn add(&mut self) -> CacheEvents {
        let backlog = Arc::<Mutex<Backlog>>::default();
        self.0.retain(|backlog| backlog.strong_count() > 0);
        self.0.push(Arc::downgrade(&backlog));
        Changes::new(poll_fn(move |cx| backlog.lock().unwrap().poll(cx)))
    }

    pub(super) fn send(&self, event: &CacheEvent) {
        self.each(|backlog| backlog.push(event));
    }

    fn each(&self, change: impl Fn(&mut Backlog)) {
        for backlog in self.0.iter().filter_map(Weak::upgrade) {
            let mut backlog = backlog.lock().unwrap();
            change(&mut backlog);
            let reader = backlog.reader.take();
            drop(backlog);
            reader.into_iter().for_each(Waker::wake);
        }
    }
}

impl Drop for Subscribers {
    fn drop(&mut self) {
        self.each(|backlog| backlog.ended = true);
    }
}

impl Backlog {
    fn push(&mut self, event: &CacheEvent) {
        if self.lagged || self.bytes + event.size() > BACKLOG_BYTES {
            (self.events, self.bytes, self.lagged) = (VecDeque::new(), 0, true);
        } else {
            self.bytes += event.size();
            self.events.push_back(event.clone());
        }
    }

    fn poll(&mut self, cx: &Context<'_>) -> Poll<Option<CacheEvent>> {
        if std::mem::take(&mut self.lagged) {
            return Poll::Ready(Some(CacheEvent::Lagged));
        }
        let event = self.events.pop_front().inspect(|event| self.bytes -= event.size());
        if event.is_none() && !self.ended {
            self.reader = Some(cx.waker().clone());
            return Poll::Pending;
        }
        Poll::Ready(event)
    }
}
