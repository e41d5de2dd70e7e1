//! The task that keeps a mirror in step with the server.

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use zookeeper_framework::unstable::background::{catch_panic, sleep};

use super::crawl::Crawl;
use super::mirror::{Mirror, pace};
use crate::nodes::{catch_up, watch_node};
use crate::{Client, Error, EventKind, Result, TreeWatch};

const SETBACK_PAUSE: Duration = Duration::from_secs(1);

/// `None` before the first load, and an error at the end or while the cache cannot follow.
/// It is sent anew after each reading.
pub(super) type Progress = Option<Result<()>>;

pub(super) struct Follower {
    pub(super) client: Client,
    pub(super) mirror: Arc<Mirror>,
    pub(super) progress: watch::Sender<Progress>,
}

impl Follower {
    pub(super) async fn run(self) {
        let (Ok(error) | Err(error)) = catch_panic(self.follow()).await;
        self.progress.send_replace(Some(Err(error.clone())));
        if !matches!(error, Error::Closed { .. }) {
            tracing::error!(path = self.mirror.root, %error, "a cache has stopped");
        }
    }

    /// Follows through outages, and gives the error that stops the cache.
    async fn follow(&self) -> Error {
        loop {
            let followed = match self.mirror.scope.goes_below(0) {
                false => self.follow_node().await,
                true => self.follow_tree().await,
            };
            match followed {
                Ok(()) | Err(Error::ConnectionLoss { .. }) => {}
                // These may pass, so the cache goes on. Whoever waits for it meanwhile gets the error.
                Err(error @ (Error::TooManyConnections { .. } | Error::EndsConnection { .. })) => {
                    tracing::warn!(path = self.mirror.root, %error, "a cache cannot follow, and keeps trying");
                    self.progress.send_replace(Some(Err(error)));
                    sleep(SETBACK_PAUSE).await;
                }
                Err(error) => return error,
            }
        }
    }

    /// Reads the node, and returns when that reading may be out of date.
    async fn follow_node(&self) -> Result<()> {
        let (found, changed) = watch_node(&self.client, &self.mirror.root).await?;
        self.mirror.update(self.mirror.root.clone(), found).await;
        self.progress.send_replace(Some(Ok(())));
        changed.await;
        Ok(())
    }

    /// Reads the tree, and then each node that changes, until the connection drops.
    async fn follow_tree(&self) -> Result<()> {
        // The watch comes first, so that no change falls between it and the reading.
        let watch = self.client.watch_tree(&self.mirror.root).await?;
        let reader = &watch.reader().clone();
        // The reader's server may lack a write that the client has completed through its own.
        catch_up(reader, &self.mirror.root).await?;
        let mut news = News { watch, mirror: &self.mirror, paths: BTreeSet::new(), events: 0 };
        let mut read = news.during(Crawl::all(reader, &self.mirror)).await;
        while read.transpose()?.is_some() {
            self.progress.send_replace(Some(Ok(())));
            let Some(paths) = news.take().await else { break };
            read = news.during(Crawl::only(reader, &self.mirror, paths.into_iter())).await;
        }
        Ok(())
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.mirror.end_events();
    }
}

/// The paths in the cache's scope that have changed since they were last taken. Each method gives `None` after a gap.
struct News<'a> {
    watch: TreeWatch,
    mirror: &'a Mirror,
    paths: BTreeSet<String>,
    events: usize,
}

impl News<'_> {
    async fn take(&mut self) -> Option<BTreeSet<String>> {
        while self.paths.is_empty() {
            self.hear().await?;
        }
        Some(std::mem::take(&mut self.paths))
    }

    /// Runs `work`, and meanwhile empties the watch's queue, where a busy node would pile up.
    async fn during<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        loop {
            tokio::select! {
                biased;
                heard = self.hear() => heard?,
                done = &mut work => return Some(done),
            }
        }
    }

    async fn hear(&mut self) -> Option<()> {
        // A flood of events must leave the reading its turn too.
        self.events = self.events.wrapping_add(1);
        pace(self.events).await;
        let event = self.watch.next().await;
        if self.mirror.scope.covers(&self.mirror.root, &event.path) {
            self.paths.insert(event.path);
        }
        (event.kind != EventKind::Interrupted).then_some(())
    }
}
