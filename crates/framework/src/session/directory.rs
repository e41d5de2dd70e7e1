//! The parent of a recipe's numbered nodes: made when needed, and tidied away afterwards.

use std::num::NonZeroUsize;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::tidy::{self, Made};
use super::{Ephemeral, Extension, Session};
use crate::connection::Link;
use crate::node::Protected;
use crate::op::{Action, Op, Outcome};
use crate::path::NodePath;
use crate::{Client, CreateMode, Error, Result};

/// The most that a node's name adds to its directory's path.
const NAME_BYTES: usize = 100;

/// Up to this many missing levels are found by trying to create them, which is quicker than a search.
const GUESSED_LEVELS: usize = 4;

/// A node under which a recipe creates ephemeral sequential nodes.
///
/// The server reaps only 10,000 empty containers a minute, so locks per entity would pile up. Dropping a
/// `Directory` therefore deletes the containers that it made, if they are empty.
#[derive(Debug)]
pub struct Directory {
    client: Client,
    path: NodePath,
    used: AtomicBool,
    /// How many levels we created, and in which transaction.
    made: Mutex<Option<(NonZeroUsize, i64)>>,
}

/// Whether the last directory that was new to this client existed already. The next is taken to be like it,
/// which saves a request when the guess is right.
#[derive(Default)]
struct DirectoriesExist(AtomicBool);

impl Extension for DirectoriesExist {}

impl Directory {
    /// The directory at `path`, which need not exist. No I/O is done.
    ///
    /// # Errors
    /// [`Error::InvalidPath`].
    pub fn new(client: &Client, path: &str) -> Result<Self> {
        crate::path::validate_within(path, crate::path::MAX_BYTES - NAME_BYTES)?;
        Ok(Self {
            client: client.clone(),
            path: client.resolve(path)?,
            used: false.into(),
            made: Mutex::default(),
        })
    }

    /// The client that the directory is seen through.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// The directory's path.
    pub fn path(&self) -> &str {
        self.path.local()
    }

    /// The directory's path as the server knows it.
    pub fn full_path(&self) -> Arc<str> {
        self.path.shared()
    }

    /// Creates `_c_<uuid>-<name><number>` exactly once, and any missing parents as containers.
    ///
    /// # Errors
    /// [`Error::SessionFull`] if the session has as many ephemeral nodes as the servers can safely end.
    ///
    /// # Cancel safety
    /// A node that may have been created is found and deleted in the background.
    pub async fn add(&self, session: &Session, name: &str, data: &[u8]) -> Result<Ephemeral> {
        self.add_node(session, name, data, false).await
    }

    /// As [`add`](Self::add), in a request that other creates can share. It costs the server more.
    pub async fn add_in_batch(&self, session: &Session, name: &str, data: &[u8]) -> Result<Ephemeral> {
        self.add_node(session, name, data, true).await
    }

    async fn add_node(
        &self,
        session: &Session,
        name: &str,
        data: &[u8],
        mut in_batch: bool,
    ) -> Result<Ephemeral> {
        let guess = self.client.extensions().get::<DirectoriesExist>();
        let is_first_use = !self.used.swap(true, Relaxed);
        let protected = Protected::new(session, self.path.child(name), CreateMode::EphemeralSequential);
        let mut missing = self.levels().take(usize::from(is_first_use && !guess.0.load(Relaxed))).count();
        loop {
            let result = match missing {
                0 if in_batch => {
                    protected.create_with(|link, name| self.create_stamped(link, name, data)).await
                }
                0 => protected.create(data).await,
                _ => protected.create_with(|link, name| self.make(link, missing, name, data)).await,
            };
            match result {
                Ok(created) => {
                    if is_first_use {
                        guess.0.store(missing == 0, Relaxed);
                    }
                    if let Some(levels) = NonZeroUsize::new(missing) {
                        *self.made.lock().unwrap() = Some((levels, created.1));
                    }
                    let mut node = Ephemeral::new(session, created);
                    node.extra_numbers = (in_batch && missing == 0).into();
                    return Ok(node);
                }
                Err(Error::NoNode { .. }) if missing < self.height() => {
                    missing = self.count_missing(session, missing + 1).await?;
                }
                Err(Error::NoNode { .. }) => session.make_root(&self.path).await?,
                Err(Error::NodeExists { .. }) if missing > 0 => missing -= 1,
                // The shortcut needs more rights than the lock does, and more bytes.
                Err(Error::NoAuth { .. } | Error::TooLarge { .. }) if missing > 0 => {
                    session.make_path(&self.path, CreateMode::Container).await?;
                    missing = 0;
                }
                Err(Error::NoAuth { .. } | Error::TooLarge { .. } | Error::Refused { .. }) if in_batch => {
                    in_batch = false
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// How many levels to try next, given that `at_least` are missing.
    async fn count_missing(&self, session: &Session, at_least: usize) -> Result<usize> {
        if at_least <= GUESSED_LEVELS {
            return Ok(at_least);
        }
        let count = |link: Arc<Link>| async move { link.count_missing(&self.path, at_least).await };
        Ok(Box::pin(session.read(&self.path, count)).await?.min(self.height()))
    }

    /// Creates the `missing` lowest levels and the node in one transaction.
    async fn make(
        &self,
        link: Arc<Link>,
        missing: usize,
        name: NodePath,
        data: &[u8],
    ) -> Result<(NodePath, i64)> {
        let mut ops = vec![Op {
            path: name.clone(),
            action: Action::Create(data.into(), CreateMode::EphemeralSequential),
        }];
        let mut size = ops[0].size();
        for path in self.levels().take(missing) {
            // Writing to the new container marks it as ours, and returns the transaction's zxid, which a
            // create inside a transaction does not before ZooKeeper 3.8.2.
            ops.push(Op { path: path.clone(), action: Action::Set(Vec::new(), None) });
            ops.push(Op { path, action: Action::Create(Vec::new(), CreateMode::Container) });
            size += ops.iter().rev().take(2).map(Op::size).sum::<usize>();
            self.client.connection().settings.check_size(&name, size)?;
        }
        ops.reverse();
        self.commit(&link, ops).await
    }

    /// Creates the node in a transaction. To learn its zxid, that also writes to a scratch node, which nobody
    /// ever sees and which uses up the directory's next number.
    async fn create_stamped(&self, link: Arc<Link>, name: NodePath, data: &[u8]) -> Result<(NodePath, i64)> {
        let scratch = self.path.child(&format!("{}scratch", name.name()));
        let node = Op { path: name, action: Action::Create(data.into(), CreateMode::EphemeralSequential) };
        let stamp = [
            Action::Create(Vec::new(), CreateMode::Persistent),
            Action::Set(Vec::new(), None),
            Action::Delete(None),
        ];
        let stamp = stamp.map(|action| Op { path: scratch.clone(), action });
        self.commit(&link, [node].into_iter().chain(stamp).collect()).await
    }

    /// Gives the numbered node that `ops` create, and the zxid that their write returns.
    async fn commit(&self, link: &Link, ops: Vec<Op>) -> Result<(NodePath, i64)> {
        match link.commit_in_batch(ops).await?.as_slice() {
            [.., Outcome::Set(stat), Outcome::Created(node)]
            | [Outcome::Created(node), _, Outcome::Set(stat), Outcome::Deleted] => {
                Ok((self.path.child(crate::path::split(node).1), stat.mzxid))
            }
            _ => {
                Err(Error::Refused { path: self.path().into(), cause: "it answered another question".into() })
            }
        }
    }

    /// How many [`levels`](Self::levels) there are.
    fn height(&self) -> usize {
        self.path.depth() - self.path.root().depth()
    }

    /// The directory and its ancestors below the namespace, from the bottom up.
    fn levels(&self) -> impl Iterator<Item = NodePath> {
        std::iter::successors(Some(self.path.clone()), |path| Some(path.parent()))
            .take_while(|path| !path.is_root())
    }
}

impl Drop for Directory {
    fn drop(&mut self) {
        if let Some((levels, zxid)) = self.made.get_mut().unwrap().take() {
            tidy::later(&self.client, Made { path: self.path.clone(), levels: levels.get(), zxid });
        }
    }
}
