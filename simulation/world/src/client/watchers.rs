//! A client's watchers. As in the real crate, one panics if it is polled after its connection was dropped.

use std::sync::{Arc, Weak};

use futures_channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use futures_util::StreamExt;

use super::driver::{Command, Commands};
use super::{EventType, SessionState, WatchedEvent};
use crate::ensemble::protocol::WatchKind;

#[derive(Debug)]
pub struct OneshotWatcher(pub(super) Watcher);

#[derive(Debug)]
pub struct PersistentWatcher(pub(super) Watcher);

#[derive(Debug)]
pub(super) struct Watcher {
    id: u64,
    events: UnboundedReceiver<WatchedEvent>,
    commands: Weak<UnboundedSender<Command>>,
}

/// The driver's side of the watchers.
pub(super) struct Watchers {
    entries: Vec<Entry>,
    last_id: u64,
    commands: Weak<UnboundedSender<Command>>,
}

struct Entry {
    id: u64,
    kind: WatchKind,
    path: String,
    events: UnboundedSender<WatchedEvent>,
}

impl OneshotWatcher {
    pub async fn changed(mut self) -> WatchedEvent {
        let event = self.0.next().await;
        self.0.commands = Weak::new();
        event
    }
}

impl PersistentWatcher {
    pub async fn changed(&mut self) -> WatchedEvent {
        self.0.next().await
    }
}

impl Watcher {
    async fn next(&mut self) -> WatchedEvent {
        self.events.next().await.expect("a watcher was polled after its connection was dropped")
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        if let Some(commands) = self.commands.upgrade() {
            let _ = commands.unbounded_send(Command::Forget(self.id));
        }
    }
}

impl Watchers {
    pub(super) fn new(commands: &Commands) -> Self {
        Self { entries: Vec::new(), last_id: 0, commands: Arc::downgrade(commands) }
    }

    pub(super) fn add(&mut self, kind: WatchKind, path: &str) -> Watcher {
        let (sender, events) = unbounded();
        self.last_id += 1;
        self.entries.push(Entry { id: self.last_id, kind, path: path.into(), events: sender });
        Watcher { id: self.last_id, events, commands: self.commands.clone() }
    }

    pub(super) fn remove(&mut self, id: u64) -> Option<(WatchKind, String)> {
        let entry = self.entries.swap_remove(self.entries.iter().position(|entry| entry.id == id)?);
        Some((entry.kind, entry.path))
    }

    pub(super) fn has(&self, kind: WatchKind, path: &str) -> bool {
        self.entries.iter().any(|entry| entry.kind == kind && entry.path == path)
    }

    pub(super) fn fire(&mut self, event: EventType, path: &str) {
        self.entries.retain(|entry| {
            let fires = entry.kind.is_for(&entry.path, event, path);
            if fires {
                let _ = entry.events.unbounded_send(WatchedEvent::new(event, path));
            }
            !fires || entry.kind == WatchKind::Tree
        });
    }

    /// Tells every watcher that the connection has ended.
    pub(super) fn interrupt(&mut self, state: SessionState) {
        for entry in self.entries.drain(..) {
            let _ = entry.events.unbounded_send(WatchedEvent::new_session(state));
        }
    }
}
