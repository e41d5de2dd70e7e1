//! Being told of every change in a subtree, on a second session.

use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::stream::unfold;

use super::{Event, EventKind, interrupted, poll_event};
use crate::background::{sleep, timeout};
use crate::connection::Link;
use crate::path::NodePath;
use crate::platform::zk;
use crate::{Changes, Client, Error, Result};

/// Time enough for two rounds of attempts to connect, which are at most a second apart.
const ROUNDS_WAIT: Duration = Duration::from_secs(3);

/// Keeps a loop that overlooks `Interrupted` from spinning.
const REPEAT_PAUSE: Duration = Duration::from_secs(1);

/// Every change at and below a node, until the connection drops. Events queue up until they are read.
#[must_use]
pub struct TreeWatch {
    client: Client,
    link: Arc<Link>,
    path: NodePath,
    watcher: Option<zk::PersistentWatcher>,
}

impl Client {
    /// Watches `path`, which need not exist, and all that is below it.
    ///
    /// A client's tree watches share a second session. A server before 3.9 keeps one data watch for each
    /// path and connection, so a lock or another watch on the same path would silently end this one.
    ///
    /// # Errors
    /// [`Error::TooManyConnections`] after the connection timeout, if only the first session gets through.
    pub async fn watch_tree(&self, path: &str) -> Result<TreeWatch> {
        let path = &self.resolve(path)?;
        let client = &self.observer(path.local())?;
        let request = |link: Arc<Link>| async move {
            let mode = zk::AddWatchMode::PersistentRecursive;
            let watcher = link.read(path, |zk| async move { zk.watch(path.full(), mode).await }).await?;
            Ok(TreeWatch { client: client.clone(), link, path: path.clone(), watcher: Some(watcher) })
        };
        let is_shut_out = self.shuts_out(client).shared();
        let result = tokio::select! {
            biased;
            result = client.read(path, request) => Some(result),
            true = is_shut_out.clone() => None,
        };
        // A short retry policy gives up just before the cause is known.
        let is_in_doubt =
            matches!(result, Some(Err(Error::ConnectionLoss { .. }))) && self.state().is_connected();
        let result = if is_in_doubt && is_shut_out.await { None } else { result };
        result.unwrap_or_else(|| Err(Error::TooManyConnections { path: path.local().into() }))
    }

    /// Whether the servers keep dropping `observer` while a connection of ours works. A server at its
    /// `maxClientCnxns` just closes new connections, so there is no other sign of that.
    async fn shuts_out(&self, observer: &Self) -> bool {
        let limit = self.connection().settings.connection_timeout;
        let waits = async {
            let Ok(ours) = self.connection().next_link(None, "/").await else { return false };
            let before = observer.connection().dropped_rounds();
            sleep(limit).await;
            // The first may have begun during an outage that has only just ended.
            while observer.connection().dropped_rounds() < before + 2 {
                sleep(ROUNDS_WAIT / 30).await;
            }
            ours.sync().await.is_ok()
        };
        tokio::select! {
            biased;
            _ = observer.connected() => false,
            is_shut_out = timeout(2 * limit + ROUNDS_WAIT, waits) => is_shut_out == Some(true),
        }
    }
}

impl TreeWatch {
    /// The events as a stream, which ends after `Interrupted`. Clone the [`reader`](Self::reader) first if you
    /// need it.
    pub fn changes(self) -> Changes<Event> {
        Changes::new(unfold(self, |mut watch| async move {
            watch.watcher.as_ref()?;
            Some((watch.next().await, watch))
        }))
    }

    /// The next event, never `ChildrenChanged`. It is cancel safe.
    ///
    /// After `Interrupted` the watch is over: each later call waits a second, and gives that event again.
    pub async fn next(&mut self) -> Event {
        let Some(watcher) = &mut self.watcher else {
            sleep(REPEAT_PAUSE).await;
            return interrupted(&self.path);
        };
        let event = {
            let mut changed = pin!(watcher.changed());
            std::future::poll_fn(|cx| poll_event(&self.link, &self.path, changed.as_mut(), cx)).await
        };
        if event.kind == EventKind::Interrupted {
            self.watcher = None;
        }
        event
    }

    /// The client whose reads are never older than this watch's events. Set no watches through it.
    pub fn reader(&self) -> &Client {
        &self.client
    }
}

impl fmt::Debug for TreeWatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TreeWatch").field(&self.path.local()).finish()
    }
}
