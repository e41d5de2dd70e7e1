//! Deletes the directories that we made and no longer use, many in a request.

use std::time::Duration;

use futures_util::future::join_all;

use super::Extension;
use crate::background::Gathering;
use crate::op::{Action, Op};
use crate::path::NodePath;
use crate::{Client, Result};

/// How long directories are gathered before they are deleted together.
const GATHER: Duration = Duration::from_millis(100);

/// The data version of a directory that we made. Those of Curator and the others stay at 0.
const OURS: i32 = 1;

/// `levels` containers, from `path` upwards, that the transaction `zxid` created.
#[derive(Debug)]
pub(super) struct Made {
    pub(super) path: NodePath,
    pub(super) levels: usize,
    pub(super) zxid: i64,
}

#[derive(Default)]
struct Untidy(Gathering<Made>);

impl Extension for Untidy {}

pub(super) fn later(client: &Client, made: Made) {
    let tidier = client.clone();
    // Whatever is left, for want of a connection or because it is in use, is the server's to reap.
    client.extensions().get::<Untidy>().0.add(made, GATHER, async move |untidy| tidy(&tidier, untidy).await);
}

async fn tidy(client: &Client, mut untidy: Vec<Made>) -> Result<()> {
    while let Some(link) = client.connection().link().filter(|_| !untidy.is_empty()) {
        // The server may have reaped ours since, and someone else put another node in its place.
        let paths: Vec<_> = untidy.iter().map(|made| made.path.clone()).collect();
        let reads = untidy.into_iter().zip(client.get_resolved(&paths).await?);
        let idle = reads.filter_map(|(made, read)| {
            read.is_ok_and(|(_, stat)| stat.czxid == made.zxid && stat.num_children == 0).then_some(made)
        });
        let link = &link;
        let parents = join_all(idle.map(|Made { path, levels, zxid }| async move {
            let parent = (levels > 1).then(|| Made { path: path.parent(), levels: levels - 1, zxid });
            link.commit_in_batch(vec![Op { path, action: Action::Delete(Some(OURS)) }]).await.ok().and(parent)
        }));
        untidy = parents.await.into_iter().flatten().collect();
    }
    Ok(())
}
