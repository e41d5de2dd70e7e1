//! A local copy of a node or a subtree.

mod crawl;
mod events;
mod follow;
mod mirror;
mod node;
mod scope;
mod store;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use zookeeper_framework::unstable::background::{self, Task};

pub use self::events::{CacheEvent, CacheEvents};
use self::follow::{Follower, Progress};
use self::mirror::Mirror;
pub use self::node::CachedNode;
pub use self::scope::CacheScope;
use crate::nodes::within;
use crate::{Client, Error, Result, path};

/// A local copy of a node or a subtree that follows the server, as Curator's `CuratorCache`.
///
/// Reads do no I/O, and may be a little behind. During an outage they give what was last seen; afterwards
/// the cache reads everything again and announces the difference. Clones share one copy, which stops
/// following when the last of them is dropped or the client is closed.
///
/// ```no_run
/// # use zookeeper_recipes::{Cache, CacheEvent, Client, Result};
/// # async fn example(client: Client) -> Result<()> {
/// let config = Cache::of_tree(&client, "/config")?;
/// config.loaded().await?;
/// let mut events = config.events();
/// println!("the currency is {:?}", config.get("/config/currency"));
/// while let Some(event) = events.next().await {
///     println!("{event:?}");
/// }
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use = "the cache stops when it is dropped"]
pub struct Cache {
    mirror: Arc<Mirror>,
    progress: watch::Receiver<Progress>,
    _follower: Arc<Task<()>>,
}

impl Cache {
    /// Starts to follow `path`, which need not exist, and all that is below it, in the background.
    ///
    /// It takes one watch, on a second session that the client's trees share and that stays until the client
    /// closes. A node that the client may not read is left out, with all that is below it.
    ///
    /// # Errors
    /// [`Error::InvalidPath`].
    pub fn of_tree(client: &Client, path: &str) -> Result<Self> {
        Self::of_part(client, path, CacheScope::new())
    }

    /// Starts to follow the one node `path`, which need not exist, in the background.
    ///
    /// # Errors
    /// [`Error::InvalidPath`].
    pub fn of_node(client: &Client, path: &str) -> Result<Self> {
        Self::of_part(client, path, CacheScope::new().max_depth(0))
    }

    /// As [`of_tree`](Self::of_tree), for the part of the tree that is in `scope`.
    ///
    /// The other nodes are neither read nor kept. The server still sends the path of each that changes.
    ///
    /// # Errors
    /// [`Error::InvalidPath`].
    pub fn of_part(client: &Client, path: &str, scope: CacheScope) -> Result<Self> {
        path::validate(path)?;
        let mirror = Arc::new(Mirror::new(path, scope));
        let (sender, progress) = watch::channel(None);
        let follower = Follower { client: client.clone(), mirror: mirror.clone(), progress: sender };
        Ok(Self { mirror, progress, _follower: Arc::new(background::spawn(follower.run())) })
    }

    /// Waits for the first load, through any outage. It is cancel safe.
    ///
    /// # Errors
    /// The cache has stopped, with [`Error::Closed`] or a refusal such as [`Error::NoAuth`]. After
    /// [`Error::TooManyConnections`] and [`Error::EndsConnection`] it keeps trying, so a later call may succeed.
    pub async fn loaded(&self) -> Result<()> {
        self.until(|| Some(())).await
    }

    /// As [`loaded`](Self::loaded), but fails with [`Timeout`](crate::Error::Timeout) after `limit`.
    pub async fn loaded_timeout(&self, limit: Duration) -> Result<()> {
        within(self.path(), limit, self.loaded()).await
    }

    /// The node at `path`, which is a whole path as the client takes it.
    pub fn get(&self, path: &str) -> Option<CachedNode> {
        self.mirror.store().get(path)
    }

    /// The children of `path`, in the order of their names. The cost does not grow with what is below them.
    pub fn children(&self, path: &str) -> Vec<CachedNode> {
        let prefix = path::join(path, "");
        let below = self.mirror.store().one_level_after(&prefix);
        let is_child = |name: &str| !name.is_empty() && !name.contains('/');
        below.nodes_where(|path| is_child(&path[prefix.len()..]))
    }

    /// All nodes as they are at this moment, in the order of their paths.
    pub fn nodes(&self) -> impl Iterator<Item = CachedNode> + Send + use<> {
        self.mirror.store().starting_with(self.path()).nodes()
    }

    /// How many nodes there are, the top one included.
    pub fn len(&self) -> usize {
        self.mirror.store().len()
    }

    /// Whether there is no node: the top one is missing, or not yet read.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The changes from now on. To miss nothing, call this first and [`nodes`](Self::nodes) second.
    ///
    /// Writes to a node that come close together may be told as one, and changes to different nodes in
    /// another order than they were made.
    pub fn events(&self) -> CacheEvents {
        self.mirror.subscribe()
    }

    /// The path of the top node, without the namespace.
    pub fn path(&self) -> &str {
        &self.mirror.root
    }

    /// The error that stopped the cache, if one has.
    pub(crate) fn check(&self) -> Result<()> {
        self.progress.borrow().clone().unwrap_or(Ok(()))
    }

    /// Calls `look` once the cache is loaded, and again after each reading until it finds something.
    pub(crate) async fn until<T>(&self, mut look: impl FnMut() -> Option<T>) -> Result<T> {
        let mut progress = self.progress.clone();
        loop {
            let is_loaded = progress.borrow_and_update().clone().transpose()?.is_some();
            if let Some(found) = is_loaded.then(&mut look).flatten() {
                return Ok(found);
            }
            progress.changed().await.map_err(|_| Error::Closed { path: self.path().into() })?;
        }
    }
}

impl fmt::Debug for Cache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cache").field("path", &self.path()).field("len", &self.len()).finish()
    }
}
