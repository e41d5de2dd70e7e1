//! Reading many nodes of a tree into a mirror, parents first.

use std::collections::BTreeMap;

use super::mirror::{Mirror, pace};
use super::scope::depth_below;
use crate::{Client, Error, Result, path};

/// How many nodes are asked for in one call, which sizes its own requests.
const BATCH_NODES: usize = 10_000;
/// Parents are listed together until they have this many children between them.
const LISTING_NAMES: usize = 20_000;

/// The paths that are still to be read.
pub(super) struct Crawl<'a> {
    reader: &'a Client,
    mirror: &'a Mirror,
    by_depth: BTreeMap<usize, Vec<String>>,
    /// Whether to look for missing children under every node, and not only under new ones.
    explores: bool,
}

impl<'a> Crawl<'a> {
    /// Reads the whole tree: the nodes that the mirror has, which may be gone, and all that it lacks.
    pub(super) async fn all(reader: &'a Client, mirror: &'a Mirror) -> Result<()> {
        let known = mirror.store().starting_with(&mirror.root).paths();
        let paths = known.filter(|path| *path != mirror.root).chain([mirror.root.clone()]);
        Self { reader, mirror, by_depth: BTreeMap::new(), explores: true }.run(paths).await
    }

    /// Reads `paths`, and all below those that are new: one that was closed to us may have old children.
    pub(super) async fn only(
        reader: &'a Client,
        mirror: &'a Mirror,
        paths: impl Iterator<Item = String>,
    ) -> Result<()> {
        Self { reader, mirror, by_depth: BTreeMap::new(), explores: false }.run(paths).await
    }

    async fn run(mut self, paths: impl Iterator<Item = String>) -> Result<()> {
        self.add(paths).await;
        while let Some((depth, mut level)) = self.by_depth.pop_first() {
            for batch in level.chunks_mut(BATCH_NODES) {
                batch.sort_unstable();
                self.read(batch, self.mirror.scope.goes_below(depth)).await?;
            }
        }
        Ok(())
    }

    async fn add(&mut self, paths: impl Iterator<Item = String>) {
        for (index, path) in paths.enumerate() {
            let depth = depth_below(&self.mirror.root, &path);
            self.by_depth.entry(depth).or_default().push(path);
            pace(index).await;
        }
    }

    /// Takes the paths out of `batch`, and reads them. With `descends`, it also finds their children.
    async fn read(&mut self, batch: &mut [String], descends: bool) -> Result<()> {
        let results = self.reader.get_many(batch).await?;
        let (mut parents, mut names) = (Vec::new(), 0);
        for (index, (path, result)) in batch.iter_mut().map(std::mem::take).zip(results).enumerate() {
            let found = self.visible(&path, result)?;
            let children = found.as_ref().map_or(0, |(_, stat)| stat.num_children);
            let parent = (descends && children > 0).then(|| path.clone());
            let is_new = self.mirror.update(path, found).await;
            if let Some(parent) = parent.filter(|_| self.explores || is_new) {
                parents.push(parent);
                names += children as usize;
            }
            if names >= LISTING_NAMES {
                self.list(std::mem::take(&mut parents)).await?;
                names = 0;
            }
            pace(index).await;
        }
        self.list(parents).await
    }

    async fn list(&mut self, parents: Vec<String>) -> Result<()> {
        let mirror = self.mirror;
        let mut children = Vec::new();
        for (parent, names) in parents.iter().zip(self.reader.children_many(&parents).await?) {
            let names = self.visible(parent, names)?.unwrap_or_default();
            for (index, name) in names.iter().enumerate() {
                let child = path::join(parent, name);
                // Those that the mirror has are in the crawl already, or up to date.
                if mirror.scope.accepts(&child) && !mirror.store().contains(&child) {
                    children.push(child);
                }
                pace(index).await;
            }
        }
        self.add(children.into_iter()).await;
        Ok(())
    }

    /// A node that is closed to us counts as missing, unless it is the one that was asked for.
    fn visible<T>(&self, path: &str, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(error @ Error::NoAuth { .. }) if path != self.mirror.root => {
                tracing::warn!(%error, "the cache leaves a node out");
                Ok(None)
            }
            result => crate::nodes::existing(result),
        }
    }
}
