//! Checks the session's ledger against the server: to make room, and to delete nodes that turn up late.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;

use super::Link;
use crate::background::sleep;
use crate::connection::Load;
use crate::connection::ledger::Listing;
use crate::op::{Action, Op};
use crate::path::{self, NodePath};
use crate::platform::{Instant, zk};
use crate::{Error, Result, Stat};

impl Link {
    /// Runs for as long as the link does.
    pub(in crate::connection) async fn audit(&self) {
        tokio::join!(biased; self.recount_on_demand(), self.sweep_now_and_then());
    }

    async fn recount_on_demand(&self) {
        let ledger = &self.session.ledger;
        loop {
            ledger.recounts.asked().await;
            let (began, before) = (ledger.mark(), ledger.bytes());
            // After a failure the count stays as it is, which is on the safe side.
            let _ = self.recount("/").await;
            ledger.recounts.finish(began, ledger.bytes() < before);
        }
    }

    /// Lists the session's ephemeral nodes whose paths start with `prefix`, for the ledger.
    async fn recount(&self, prefix: &str) -> Result<()> {
        let ledger = &self.session.ledger;
        let list = |zk: Arc<zk::Client>| async move {
            let (link, sent) = (Arc::downgrade(&zk), ledger.mark());
            Ok(Listing { paths: zk.list_ephemerals(prefix).await?.into_iter().collect(), link, sent })
        };
        let (top, size) = (&NodePath::top(), |listing: &Listing| listing.paths.iter().map(String::len).sum());
        ledger.listed(prefix, &self.fetch(top, Load::fetch(top), size, list).await?, self.session.timeout);
        Ok(())
    }

    /// No watch can tell of a late node, short of one that fires at every change in its directory. So we look:
    /// often after a new link or a new stray, when a late write is likeliest, and then less and less.
    async fn sweep_now_and_then(&self) {
        let (ledger, timeout) = (&self.session.ledger, self.session.timeout);
        let (mut news, mut due) = (Instant::now(), Instant::now());
        loop {
            let began = Instant::now();
            if ledger.has_new_strays() {
                (news, due) = (began, began);
            }
            if began >= due {
                if let Err(error) = self.sweep().await {
                    tracing::debug!(%error, "cannot look for nodes that were created late");
                }
                due = began + pause(timeout, news.elapsed(), began.elapsed());
            }
            sleep(timeout / 20).await;
        }
    }

    async fn sweep(&self) -> Result<()> {
        let ledger = &self.session.ledger;
        let Some((ephemeral, persistent)) = ledger.strays() else { return Ok(()) };
        if let Some(prefix) = ephemeral {
            self.recount(&prefix).await?;
            let nodes = ledger.stray_nodes().into_iter().map(|node| NodePath::top().with_full(node));
            join_all(nodes.map(|node| self.delete_stray(node))).await.into_iter().collect::<Result<()>>()?;
        }
        let mut by_parent = BTreeMap::<_, Vec<_>>::new();
        for name in &persistent {
            by_parent.entry(path::split(name).0).or_default().push(name);
        }
        let mut result = Ok(());
        for (parent, names) in by_parent {
            result = result.and(self.sweep_persistent(&NodePath::top().with_full(parent), &names).await);
        }
        result
    }

    /// Deletes the nodes that have come of the unique `names`, which are all under `parent`.
    async fn sweep_persistent(&self, parent: &NodePath, names: &[&String]) -> Result<()> {
        let children = match self.children(parent).await {
            Err(Error::NoNode { .. }) => return Ok(()),
            children => children?,
        };
        let mut result = Ok(());
        for name in names {
            if let Some(child) = children.iter().find(|child| child.starts_with(path::split(name).1)) {
                let deleted = self.delete_stray(parent.child(child)).await;
                result = result.and(deleted.map(|()| self.session.ledger.forget_stray(name)));
            }
        }
        result
    }

    async fn delete_stray(&self, path: NodePath) -> Result<()> {
        tracing::debug!(path = path.full(), "deleting the node of a create that was given up");
        match self.commit_in_batch(vec![Op { path, action: Action::Delete(None) }]).await {
            Ok(_) | Err(Error::NoNode { .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// The node, if there is one by now, of the only create that was sent for the unique `name`.
    pub(crate) async fn find(&self, name: &NodePath) -> Result<Option<(NodePath, Stat)>> {
        let parent = name.parent();
        let children = match self.children(&parent).await {
            Err(Error::NoNode { .. }) => return Ok(None),
            children => children?,
        };
        let Some(child) = children.iter().find(|child| child.starts_with(name.name())) else {
            return Ok(None);
        };
        let node = parent.child(child);
        match self.stat(&node).await? {
            Some(stat) if stat.ephemeral_owner == 0 => Ok(Some((node, stat))),
            Some(stat) if stat.ephemeral_owner == self.session.info.id().0 => {
                if let Some(request) = self.session.ledger.found(name.full(), node.full()) {
                    self.flow.acquit(request);
                }
                Ok(Some((node, stat)))
            }
            // An earlier session's node is about to vanish, and is never adopted.
            _ => Ok(None),
        }
    }
}

/// The time between sweeps. They take up a tenth of the link's time at most, unless that would let a late node
/// block its lock for longer than half of the session timeout.
fn pause(timeout: Duration, since_news: Duration, sweep_took: Duration) -> Duration {
    (since_news / 8).max(10 * sweep_took).min(timeout / 2)
}
