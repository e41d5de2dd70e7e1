//! A waiter's watches on the nodes ahead of it, which last from one listing to the next.

use futures_util::future::try_join_all;
use zookeeper_framework::unstable::session::Session;

use crate::nodes::existing;
use crate::{EventKind, Result, Watch, path};

#[derive(Default)]
pub(super) struct PredecessorWatches {
    watched: Vec<Watched>,
    /// Children that are named like contenders, and turned out not to be ephemeral.
    bystanders: Vec<String>,
}

struct Watched {
    name: String,
    /// `None` if there was nothing to watch.
    watch: Option<Watch>,
}

impl PredecessorWatches {
    /// To be called before each listing. What a watch saw until then, the listing will show.
    pub(super) fn forget_events(&mut self) {
        self.watched.retain_mut(|node| node.watch.as_mut().is_some_and(|watch| !watch.has_fired()));
    }

    pub(super) fn ignore(&mut self, name: String) {
        self.bystanders.push(name);
    }

    pub(super) fn ignores(&self, name: &String) -> bool {
        self.bystanders.contains(name)
    }

    /// Watches these children of `directory`, and no others.
    pub(super) async fn watch(&mut self, session: &Session, directory: &str, names: &[String]) -> Result<()> {
        self.watched.retain(|node| names.contains(&node.name));
        let unwatched = names.iter().filter(|&name| self.watched.iter().all(|node| node.name != *name));
        // Reading data, unlike `exists`, leaves no watch on a node that has gone since the listing.
        let reads = unwatched.map(|name| async move {
            existing(session.get_and_watch(&path::join(directory, name)).await).map(|read| (name, read))
        });
        for (name, read) in try_join_all(reads.collect::<Vec<_>>()).await? {
            match read {
                Some((_, stat, _)) if stat.ephemeral_owner == 0 => self.ignore(name.clone()),
                _ => {
                    self.watched.push(Watched { name: name.clone(), watch: read.map(|(_, _, watch)| watch) })
                }
            }
        }
        Ok(())
    }

    /// Waits for each of these watched nodes in turn. `false` at the first whose event is not its deletion.
    pub(super) async fn gone(&mut self, names: &[String]) -> bool {
        for name in names {
            let Some(node) = self.watched.iter_mut().find(|node| node.name == *name) else { return false };
            // A write to it, such as a revocation, is no grant.
            if let Some(watch) = &mut node.watch
                && watch.await.kind != EventKind::Deleted
            {
                return false;
            }
        }
        true
    }
}
