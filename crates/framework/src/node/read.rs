//! Reading nodes.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};

use crate::connection::Link;
use crate::path::NodePath;
use crate::platform::zk::{self, MultiReadResult};
use crate::{Client, Error, Result, Stat};

/// One request reads at most this many nodes, named by about this many bytes.
const CHUNK_NODES: usize = 500;
const CHUNK_BYTES: usize = 128 * 1024;
const CHUNKS_IN_FLIGHT: usize = 4;

impl Client {
    /// A node's data and stat.
    ///
    /// # Errors
    /// [`Error::NoNode`].
    pub async fn get(&self, path: &str) -> Result<(Vec<u8>, Stat)> {
        let path = &self.resolve(path)?;
        self.read(path, |link| async move {
            link.read(path, |zk| async move { zk.get_data(path.full()).await }).await
        })
        .await
    }

    /// A node's stat, if the node exists.
    pub async fn exists(&self, path: &str) -> Result<Option<Stat>> {
        let path = &self.resolve(path)?;
        self.read(path, |link| async move { link.stat(path).await }).await
    }

    /// The names of a node's children, in no order.
    ///
    /// # Errors
    /// [`Error::NoNode`].
    pub async fn children(&self, path: &str) -> Result<Vec<String>> {
        let path = &self.resolve(path)?;
        self.read(path, |link| async move { link.children(path).await }).await
    }

    /// [`get`](Self::get) for many nodes in few requests, with a result for each, in order.
    pub async fn get_many(&self, paths: &[String]) -> Result<Vec<Result<(Vec<u8>, Stat)>>> {
        self.get_resolved(&self.resolve_all(paths)?).await
    }

    pub(crate) async fn get_resolved(&self, paths: &[NodePath]) -> Result<Vec<Result<(Vec<u8>, Stat)>>> {
        let pick = |result| match result {
            MultiReadResult::Data { data, stat } => Ok((data, stat)),
            other => Err(other),
        };
        self.read_many(paths, |reader, path| reader.add_get_data(path), pick).await
    }

    /// [`children`](Self::children) for many nodes in few requests, with a result for each, in order.
    pub async fn children_many(&self, paths: &[String]) -> Result<Vec<Result<Vec<String>>>> {
        let pick = |result| match result {
            MultiReadResult::Children { children } => Ok(children),
            other => Err(other),
        };
        self.read_many(&self.resolve_all(paths)?, |reader, path| reader.add_get_children(path), pick).await
    }

    /// Lets our server catch up with the leader, so that the next read sees what others had written.
    pub async fn sync(&self) -> Result<()> {
        self.read(&NodePath::top(), |link| async move { link.sync().await }).await
    }

    fn resolve_all(&self, paths: &[String]) -> Result<Vec<NodePath>> {
        paths.iter().map(|path| self.resolve(path)).collect()
    }

    async fn read_many<T>(
        &self,
        paths: &[NodePath],
        add: fn(&mut zk::MultiReader<'_>, &str) -> Result<(), zk::Error>,
        pick: fn(MultiReadResult) -> Result<T, MultiReadResult>,
    ) -> Result<Vec<Result<T>>> {
        let longest = paths.iter().map(|path| path.full().len()).max().unwrap_or(1);
        let mut reads = Vec::new();
        for chunk in paths.chunks((CHUNK_BYTES / longest).clamp(1, CHUNK_NODES)) {
            reads.push(self.read(&chunk[0], move |link: Arc<Link>| async move {
                let request = |zk: Arc<zk::Client>| async move {
                    let mut reader = zk.new_multi_reader();
                    chunk.iter().try_for_each(|path| add(&mut reader, path.full()))?;
                    reader.commit().await
                };
                link.read(&chunk[0], request).await
            }));
        }
        let results: Vec<_> = stream::iter(reads).buffered(CHUNKS_IN_FLIGHT).try_concat().await?;
        let results = results.into_iter().zip(paths);
        Ok(results.map(|(result, path)| pick(result).map_err(|other| refusal(&other, path))).collect())
    }
}

fn refusal(result: &MultiReadResult, path: &NodePath) -> Error {
    match result {
        MultiReadResult::Error { err } => Link::verdict(err.clone(), path),
        _ => Error::Refused { path: path.local().into(), cause: "it answered another question".into() },
    }
}

impl Link {
    pub(crate) async fn sync(&self) -> Result<()> {
        self.read(&NodePath::top(), |zk| async move { zk.sync("/").await }).await
    }

    pub(crate) async fn stat(&self, path: &NodePath) -> Result<Option<Stat>> {
        self.read(path, |zk| async move { zk.check_stat(path.full()).await }).await
    }

    pub(crate) async fn children(&self, path: &NodePath) -> Result<Vec<String>> {
        self.read(path, |zk| async move { zk.list_children(path.full()).await }).await
    }
}
