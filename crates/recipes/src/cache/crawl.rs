//! Reading many nodes of a tree into a mirror, parents first.

use std::collections::BTreeMap;

use super::mirror::{Mirror, pace};
use crate::{Client, Error, Result, path};

/// A batch aims at this many bytes of data, within these numbers of nodes.
const BATCH_BYTES: usize = 4 << 20;
const FIRST_BATCH_NODES: usize = 8;
const MOST_BATCH_NODES: usize = 2000;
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
        while let Some((_, mut level)) = self.by_depth.pop_first() {
            let mut nodes = FIRST_BATCH_NODES;
            while !level.is_empty() {
                // A node's size is unknown until it is read. Batches that are drawn at random are alike,
                // so each tells how large the next may be.
                let mut batch: Vec<_> = (0..nodes.min(level.len()))
                    .map(|_| level.swap_remove(fastrand::usize(..level.len())))
                    .collect();
                batch.sort_unstable();
                nodes = next_batch_nodes(nodes, self.read(batch).await?);
            }
        }
        Ok(())
    }

    async fn add(&mut self, paths: impl Iterator<Item = String>) {
        for (index, path) in paths.enumerate() {
            let depth = path.trim_end_matches('/').bytes().filter(|&byte| byte == b'/').count();
            self.by_depth.entry(depth).or_default().push(path);
            pace(index).await;
        }
    }

    /// Gives the number of bytes that `batch` had.
    async fn read(&mut self, batch: Vec<String>) -> Result<usize> {
        let results = self.reader.get_many(&batch).await?;
        let (mut bytes, mut parents, mut names) = (0, Vec::new(), 0);
        for (index, (path, result)) in batch.into_iter().zip(results).enumerate() {
            let found = self.visible(&path, result)?;
            let (size, children) =
                found.as_ref().map_or((0, 0), |(data, stat)| (data.len(), stat.num_children));
            bytes += size;
            let parent = (children > 0).then(|| path.clone());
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
        self.list(parents).await?;
        Ok(bytes)
    }

    async fn list(&mut self, parents: Vec<String>) -> Result<()> {
        let mirror = self.mirror;
        let mut children = Vec::new();
        for (parent, names) in parents.iter().zip(self.reader.children_many(&parents).await?) {
            let names = self.visible(parent, names)?.unwrap_or_default();
            for (index, name) in names.iter().enumerate() {
                let child = path::join(parent, name);
                // Those that the mirror has are in the crawl already, or up to date.
                if !mirror.store().contains(&child) {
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

/// How many nodes to read next, given that `nodes` of them had `bytes`.
fn next_batch_nodes(nodes: usize, bytes: usize) -> usize {
    let fitting = BATCH_BYTES / (bytes / nodes).max(1);
    fitting.min(4 * nodes).clamp(1, MOST_BATCH_NODES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_grow_slowly_and_shrink_at_once() {
        assert_eq!(next_batch_nodes(8, 0), 32);
        assert_eq!(next_batch_nodes(MOST_BATCH_NODES, 100_000), MOST_BATCH_NODES);
        assert_eq!(next_batch_nodes(128, 128 << 20), 4);
        assert_eq!(next_batch_nodes(1, 100 << 20), 1);
    }
}
