//! Reading many nodes in few requests.
//!
//! A server builds the whole reply to a multi-read in its memory, however large, and a node's size is unknown
//! until it is read. So nodes are read in a random order, which makes those that have been read a fair sample of
//! the rest, and at most three times as many are in flight. Wherever the large nodes are in the list, the
//! chance that `k` of them are in flight before one has been seen is then below `0.75^k`.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::listing_size;
use crate::connection::{Link, Load, first_blind_reads};
use crate::path::NodePath;
use crate::platform::zk::{self, MultiReadResult};
use crate::{Client, Error, Result, Stat};

/// One request reads at most this many nodes, and aims at this many bytes each way.
const CHUNK_NODES: usize = 500;
const CHUNK_BYTES: usize = 128 * 1024;
const CHUNKS_IN_FLIGHT: usize = 4;
/// The first request, of which nothing is known, reads at most this many.
const FIRST_CHUNK_NODES: usize = 8;

/// What a request takes for each node besides its path, and a reply besides its data.
const REQUEST_OVERHEAD: usize = 16;
const REPLY_OVERHEAD: usize = 81;

type Add = fn(&mut zk::MultiReader<'_>, &str) -> Result<(), zk::Error>;

impl Client {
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

    fn resolve_all(&self, paths: &[String]) -> Result<Vec<NodePath>> {
        paths.iter().map(|path| self.resolve(path)).collect()
    }

    async fn read_many<T>(
        &self,
        paths: &[NodePath],
        add: Add,
        pick: fn(MultiReadResult) -> Result<T, MultiReadResult>,
    ) -> Result<Vec<Result<T>>> {
        let settings = &self.connection().settings;
        let longest = paths.iter().map(|path| path.full().len()).max().unwrap_or_default();
        let mut pacing = Pacing {
            first: first_blind_reads(self.session_timeout().unwrap_or(settings.session_timeout))
                .min(FIRST_CHUNK_NODES),
            most: CHUNK_NODES
                .min(CHUNK_BYTES.min(settings.jute_maxbuffer / 2) / (longest + REQUEST_OVERHEAD)),
            ..Pacing::default()
        };
        let mut order: Vec<_> = (0..paths.len()).collect();
        fastrand::shuffle(&mut order);
        let (mut unread, mut chunks) = (&order[..], FuturesUnordered::new());
        let mut results: Vec<_> = paths.iter().map(|_| None).collect();
        loop {
            while chunks.len() < CHUNKS_IN_FLIGHT
                && let Some((nodes, reply)) = pacing.next_chunk(unread.len())
            {
                let chunk;
                (chunk, unread) = unread.split_at(nodes);
                chunks.push(async move { (chunk, self.read_chunk(paths, chunk, reply, add).await) });
            }
            let Some((chunk, replies)) = chunks.next().await else { break };
            let replies = replies?;
            pacing.learn(chunk.len(), reply_size(&replies));
            for (&index, reply) in chunk.iter().zip(replies) {
                results[index] = Some(pick(reply).map_err(|other| refusal(Some(other), &paths[index])));
            }
        }
        let results = results.into_iter().zip(paths);
        Ok(results.map(|(result, path)| result.unwrap_or_else(|| Err(refusal(None, path)))).collect())
    }

    /// Reads those of `paths` that `chunk` numbers, whose reply is expected to have `reply` bytes.
    async fn read_chunk(
        &self,
        paths: &[NodePath],
        chunk: &[usize],
        reply: Option<usize>,
        add: Add,
    ) -> Result<Vec<MultiReadResult>> {
        let request = chunk.iter().map(|&index| paths[index].full().len() + REQUEST_OVERHEAD).sum();
        let load = Load::Fetch { request, nodes: chunk.len(), reply };
        let first = &paths[chunk.iter().copied().min().unwrap_or_default()];
        self.read(first, |link: Arc<Link>| async move {
            let request = |zk: Arc<zk::Client>| async move {
                let mut reader = zk.new_multi_reader();
                chunk.iter().try_for_each(|&index| add(&mut reader, paths[index].full()))?;
                reader.commit().await
            };
            link.fetch(first, load, |replies: &Vec<_>| reply_size(replies), request).await
        })
        .await
    }
}

/// Sizes each request of one call by the replies so far.
#[derive(Default)]
struct Pacing {
    /// The nodes in the first request, and the most in any.
    first: usize,
    most: usize,
    in_flight: usize,
    seen: usize,
    seen_bytes: usize,
}

impl Pacing {
    /// How many of the `unread` nodes to ask for now, if any, and the bytes that their reply should have.
    fn next_chunk(&mut self, unread: usize) -> Option<(usize, Option<usize>)> {
        let mean = self.seen_bytes.checked_div(self.seen);
        let fitting = mean.map_or(self.first, |mean| CHUNK_BYTES / mean.max(1)).min(self.most).max(1);
        let allowed = self.first.max(3 * self.seen).saturating_sub(self.in_flight);
        let nodes = fitting.min(allowed).min(unread);
        self.in_flight += nodes;
        (nodes > 0).then(|| (nodes, mean.map(|mean| mean * nodes)))
    }

    fn learn(&mut self, nodes: usize, bytes: usize) {
        self.in_flight -= nodes;
        self.seen += nodes;
        self.seen_bytes += bytes;
    }
}

fn reply_size(replies: &[MultiReadResult]) -> usize {
    let size = |reply: &MultiReadResult| match reply {
        MultiReadResult::Data { data, .. } => data.len(),
        MultiReadResult::Children { children } => listing_size(children),
        _ => 0,
    };
    replies.iter().map(|reply| REPLY_OVERHEAD + size(reply)).sum()
}

fn refusal(result: Option<MultiReadResult>, path: &NodePath) -> Error {
    match result {
        Some(MultiReadResult::Error { err }) => Link::verdict(err, path),
        _ => Error::Refused { path: path.local().into(), cause: "it answered another question".into() },
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn few_large_nodes_are_ever_in_flight(small in 0..5000_usize, large in 0..1000_usize, seed: u64) {
            let mut sizes = [vec![100; small], vec![1_000_000; large]].concat();
            fastrand::Rng::with_seed(seed).shuffle(&mut sizes);
            let mut pacing = Pacing { first: FIRST_CHUNK_NODES, most: CHUNK_NODES, ..Pacing::default() };
            let mut chunks = VecDeque::new();
            loop {
                while chunks.len() < CHUNKS_IN_FLIGHT && let Some((nodes, _)) = pacing.next_chunk(sizes.len()) {
                    chunks.push_back((nodes, sizes.drain(..nodes).sum::<usize>()));
                }
                prop_assert!(chunks.iter().map(|(_, bytes)| bytes).sum::<usize>() < 40_000_000);
                let Some((nodes, bytes)) = chunks.pop_front() else { break };
                pacing.learn(nodes, bytes);
            }
            prop_assert_eq!(pacing.seen, small + large);
        }
    }
}
