//! Which nodes below its top one a cache covers.

use std::fmt;
use std::sync::Arc;

use crate::path;

type Filter = dyn Fn(&str) -> bool + Send + Sync;

/// The part of a tree that [`Cache::of_part`](super::Cache::of_part) follows. The top node is always in it.
///
/// ```
/// use zookeeper_recipes::CacheScope;
///
/// let settings = CacheScope::new().max_depth(2).filter(|path| !path.ends_with("/history"));
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct CacheScope {
    max_depth: Option<usize>,
    filters: Vec<Arc<Filter>>,
}

impl CacheScope {
    /// The whole tree.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only nodes up to `depth` levels below the top one. With 1 those are its children, and with 0 there are none.
    pub fn max_depth(self, depth: usize) -> Self {
        Self { max_depth: Some(depth), ..self }
    }

    /// Only nodes whose path `accepts`. A node that it rejects is left out with all that is below it, so it must
    /// accept the parents of the nodes that you want. If you give several filters, a node must pass each.
    ///
    /// It gets whole paths, without the namespace, and must give the same answer each time. It runs on the
    /// library's thread, so it must not block. If it panics, the cache stops.
    pub fn filter(mut self, accepts: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        self.filters.push(Arc::new(accepts));
        self
    }

    /// Whether children of a node that is `depth` levels below the top can be in it.
    pub(super) fn goes_below(&self, depth: usize) -> bool {
        self.max_depth.is_none_or(|most| depth < most)
    }

    /// Whether the filters let `path` itself through.
    pub(super) fn accepts(&self, path: &str) -> bool {
        self.filters.iter().all(|accepts| accepts(path))
    }

    /// Whether `path`, which is `top` or below it, is in it.
    pub(super) fn covers(&self, top: &str, path: &str) -> bool {
        let depth = depth_below(top, path);
        let lineage = std::iter::successors(Some(path), |path| Some(path::split(path).0));
        self.max_depth.is_none_or(|most| depth <= most)
            && (self.filters.is_empty() || lineage.take(depth).all(|path| self.accepts(path)))
    }
}

/// How many levels `path` is below `top`.
pub(super) fn depth_below(top: &str, path: &str) -> usize {
    let depth = |path: &str| path.trim_end_matches('/').bytes().filter(|&byte| byte == b'/').count();
    depth(path).saturating_sub(depth(top))
}

impl fmt::Debug for CacheScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { max_depth, filters } = self;
        f.debug_struct("CacheScope").field("max_depth", max_depth).field("filters", &filters.len()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_is_covered_if_it_is_shallow_enough_and_its_whole_lineage_is_accepted() {
        let scope = CacheScope::new().max_depth(2).filter(|path| !path.ends_with('x'));
        let covered = |top, paths: [&str; 5]| paths.map(|path| scope.covers(top, path));
        let expected = [true, true, false, false, false];
        assert_eq!(covered("/x", ["/x", "/x/a/b", "/x/a/b/c", "/x/a/x", "/x/x/a"]), expected);
        assert_eq!(covered("/", ["/", "/a/b", "/a/b/c", "/a/x", "/x/a"]), expected);
    }
}
