//! Being told when a node changes.
//!
//! A watch belongs to one connection. When that drops, the watch says so, and its owner reads again.
//! No change is missed that way, and a reconnect costs the same however many watches there are.

mod tree;

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

pub use self::tree::TreeWatch;
use super::read::listing_size;
use crate::connection::{Link, Load, Shared};
use crate::path::NodePath;
use crate::platform::zk;
use crate::{Client, Result, Stat};

/// What a watch saw.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// What happened.
    pub kind: EventKind,
    /// To which node, without the namespace.
    pub path: String,
}

/// The kinds of [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EventKind {
    /// The node was created.
    Created,
    /// The node was deleted.
    Deleted,
    /// The node's data was written.
    DataChanged,
    /// The node gained or lost a child.
    ChildrenChanged,
    /// The connection dropped, so anything may have happened. Read and watch again.
    Interrupted,
}

/// A future of the next change to a node. Dropping it removes the watch from the server.
#[must_use]
pub struct Watch {
    link: Arc<Shared>,
    path: NodePath,
    state: State,
}

enum State {
    Armed(Pin<Box<dyn Future<Output = zk::WatchedEvent> + Send + Sync>>),
    Fired(EventKind),
}

impl Client {
    /// As [`get`](Self::get), with a watch for the node's next write or its deletion.
    pub async fn get_and_watch(&self, path: &str) -> Result<(Vec<u8>, Stat, Watch)> {
        self.get_and_watch_resolved(&self.resolve(path)?).await
    }

    pub(crate) async fn get_and_watch_resolved(&self, path: &NodePath) -> Result<(Vec<u8>, Stat, Watch)> {
        self.read(path, |link| async move {
            let (data, stat, watcher) = link
                .fetch(
                    path,
                    Load::fetch(path),
                    |(data, ..): &(Vec<u8>, _, _)| data.len(),
                    |zk| async move { zk.get_and_watch_data(path.full()).await },
                )
                .await?;
            Ok((data, stat, Watch::new(&link, path, watcher)))
        })
        .await
    }

    /// As [`exists`](Self::exists), with a watch for the node's creation, next write or deletion.
    pub async fn exists_and_watch(&self, path: &str) -> Result<(Option<Stat>, Watch)> {
        let path = &self.resolve(path)?;
        self.read(path, |link| async move {
            let (stat, watcher) =
                link.read(path, |zk| async move { zk.check_and_watch_stat(path.full()).await }).await?;
            Ok((stat, Watch::new(&link, path, watcher)))
        })
        .await
    }

    /// As [`children`](Self::children), with a watch for the next change among them or the node's deletion.
    pub async fn children_and_watch(&self, path: &str) -> Result<(Vec<String>, Watch)> {
        let path = &self.resolve(path)?;
        self.read(path, |link| async move {
            let (names, watcher) = link
                .fetch(
                    path,
                    Load::fetch(path),
                    |(names, _): &(Vec<String>, _)| listing_size(names),
                    |zk| async move { zk.list_and_watch_children(path.full()).await },
                )
                .await?;
            Ok((names, Watch::new(&link, path, watcher)))
        })
        .await
    }

    /// As [`children_and_watch`](Self::children_and_watch), but gives the node's stat in place of the names.
    pub(crate) async fn stat_and_watch_children(&self, path: &str) -> Result<(Stat, Watch)> {
        let path = &self.resolve(path)?;
        self.read(path, |link| async move {
            let size = |(names, ..): &(Vec<String>, _, _)| listing_size(names);
            let request = |zk: Arc<zk::Client>| async move { zk.get_and_watch_children(path.full()).await };
            let (_, stat, watcher) = link.fetch(path, Load::fetch(path), size, request).await?;
            Ok((stat, Watch::new(&link, path, watcher)))
        })
        .await
    }
}

impl Watch {
    fn new(link: &Link, path: &NodePath, watcher: zk::OneshotWatcher) -> Self {
        Self {
            link: link.shared.clone(),
            path: path.clone(),
            state: State::Armed(Box::pin(watcher.changed())),
        }
    }

    /// Whether the event has come. The server sends events before the replies to later requests, so
    /// `false` means that the node was unchanged when the last answered request was served.
    ///
    /// A task that was awaiting this watch must poll it again to be woken.
    pub fn has_fired(&mut self) -> bool {
        Pin::new(self).poll(&mut Context::from_waker(Waker::noop())).is_ready()
    }
}

impl Future for Watch {
    type Output = Event;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Event> {
        let Self { link, path, state } = &mut *self;
        let kind = match state {
            State::Fired(kind) => *kind,
            State::Armed(watcher) => std::task::ready!(poll_event(link, path, watcher.as_mut(), cx)).kind,
        };
        *state = State::Fired(kind);
        Poll::Ready(Event { kind, path: path.local().into() })
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let State::Armed(watcher) =
            std::mem::replace(&mut self.state, State::Fired(EventKind::Interrupted))
        {
            self.link.unwatcher.discard(watcher);
        }
    }
}

/// The crate's watchers panic if they are polled once their wire is gone, so the link is held up meanwhile.
/// The wire's going wakes them.
fn poll_event<F>(link: &Shared, path: &NodePath, watcher: Pin<&mut F>, cx: &mut Context<'_>) -> Poll<Event>
where
    F: Future<Output = zk::WatchedEvent> + ?Sized,
{
    let Some(poll) = link.while_up(|| watcher.poll(cx)) else {
        return Poll::Ready(interrupted(path));
    };
    poll.map(|event| {
        let kind = match event.event_type {
            zk::EventType::NodeCreated => EventKind::Created,
            zk::EventType::NodeDeleted => EventKind::Deleted,
            zk::EventType::NodeDataChanged => EventKind::DataChanged,
            zk::EventType::NodeChildrenChanged => EventKind::ChildrenChanged,
            zk::EventType::Session => return interrupted(path),
        };
        Event { kind, path: path.with_full(event.path).local().into() }
    })
}

fn interrupted(path: &NodePath) -> Event {
    Event { kind: EventKind::Interrupted, path: path.local().into() }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Watch").field(&self.path.local()).finish()
    }
}
