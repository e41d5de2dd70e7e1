//! A node that outlives its process by a time to live.

use std::convert::Infallible;
use std::time::Duration;

use tokio::sync::watch;
use zookeeper_framework::unstable::background::sleep;

use super::PersistentNode;
use super::status::Status;
use super::upkeep::Target;
use crate::{Client, CreateMode, Error, Result, path};

/// The child that is written in place of the node. Curator's has the same name.
const TOUCH: &str = "touch";

/// With three touches in each time to live, one may fail.
const TOUCHES_PER_TTL: u32 = 3;

/// A node that stays for as long as this process keeps it, and for a time to live after that, as Curator's
/// `PersistentTtlNode`. Unlike an ephemeral node, it outlasts a lost session or a quick restart.
///
/// The servers need `extendedTypesEnabled=true`. The node is kept alive by writes to a child named `touch`, so
/// watches on its own data stay quiet. Dropping this only stops those writes, and the servers then delete both
/// nodes. They look for expired nodes once a minute by default, so that can take two minutes longer.
///
/// ```no_run
/// # use std::time::Duration;
/// # use zookeeper_recipes::{Client, PersistentTtlNode, Result};
/// # async fn example(client: Client) -> Result<()> {
/// let node = PersistentTtlNode::start(&client, "/workers/7", b"idle", Duration::from_secs(300))?;
/// node.created().await?;
/// node.set_data(b"busy").await?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "the node expires once this is dropped"]
pub struct PersistentTtlNode(PersistentNode);

impl PersistentTtlNode {
    /// Starts to keep a node with `data` at `path`, in the background. Missing parents become containers.
    ///
    /// If the path has a node that is not ephemeral, it is taken over and given `data`. That node keeps its own
    /// time to live, and never expires if it has none.
    ///
    /// # Errors
    /// [`Error::InvalidPath`] and [`Error::TooLarge`].
    pub fn start(client: &Client, path: &str, data: &[u8], ttl: Duration) -> Result<Self> {
        let mut target = Target::new(client, path, CreateMode::Ttl(ttl));
        target.stays = true;
        let touch = |status| keep_alive(client.clone(), path::join(path, TOUCH), ttl, status);
        PersistentNode::keep(target, data, touch).map(Self)
    }

    /// As [`PersistentNode::created`].
    ///
    /// # Errors
    /// Also [`Error::Refused`] if the servers do not allow a time to live, and [`Error::InvalidSetting`] for one
    /// that is not between 1 ms and 34 years.
    pub async fn created(&self) -> Result<()> {
        self.0.created().await
    }

    /// As [`PersistentNode::created_timeout`].
    pub async fn created_timeout(&self, limit: Duration) -> Result<()> {
        self.0.created_timeout(limit).await
    }

    /// As [`PersistentNode::set_data`].
    pub async fn set_data(&self, data: &[u8]) -> Result<()> {
        self.0.set_data(data).await
    }

    /// The data that was last set here. It does no I/O.
    pub fn data(&self) -> Vec<u8> {
        self.0.data()
    }

    /// The node's path, without the namespace.
    pub fn path(&self) -> &str {
        self.0.path()
    }
}

/// Writes `child` again and again. A node that has a child does not expire.
async fn keep_alive(
    client: Client,
    child: String,
    ttl: Duration,
    mut status: watch::Receiver<Status>,
) -> Result<Infallible> {
    loop {
        let _ = status.wait_for(|status| matches!(status, Status::Present { .. })).await.map(drop);
        let touched = match client.set(&child, &[]).await {
            Err(Error::NoNode { .. }) => client.create(&child, &[], CreateMode::Ttl(ttl)).await.map(drop),
            set => set.map(drop),
        };
        match touched {
            // The parent is on its way back, or another process has touched the child.
            Ok(()) | Err(Error::NoNode { .. } | Error::NodeExists { .. }) => {}
            Err(
                error @ (Error::ConnectionLoss { .. }
                | Error::OutcomeUnknown { .. }
                | Error::EndsConnection { .. }),
            ) => {
                tracing::debug!(%error, "a node with a time to live was not touched this time");
            }
            Err(error) => return Err(error),
        }
        sleep(ttl / TOUCHES_PER_TTL).await;
    }
}
