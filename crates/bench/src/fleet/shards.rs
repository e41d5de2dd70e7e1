//! How long a shard group takes to settle after a join or a leave.

use std::time::Instant;

use anyhow::{Result, ensure};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;
use zookeeper_recipes::{Hold, ShardGroup};

use super::connect;
use crate::cluster::Cluster;
use crate::{report, units};

const ROUNDS: usize = 7;

/// What the members' work has reported.
#[derive(Default)]
struct Tally {
    loads: Vec<usize>,
    holds: Vec<Option<Hold>>,
    starts: usize,
    has_overlap: bool,
}

struct Member {
    shutdown: oneshot::Sender<()>,
    task: JoinHandle<zookeeper_recipes::Result<()>>,
}

pub(super) async fn rebalance(cluster: &Cluster, shrink: usize) -> Result<()> {
    let header = ["Shards", "Members", "All start at once", "A leave", "Moved", "A join", "Moved"];
    let rows = [measure(cluster, 102, 3).await?, measure(cluster, 1024 / shrink, 32 / shrink).await?];
    report::print_table("A shard group, until every shard runs again and loads are even", &header, &rows);
    Ok(())
}

async fn measure(cluster: &Cluster, shards: usize, size: usize) -> Result<Vec<String>> {
    let path = cluster.directory(0).await?;
    let mut groups = Vec::new();
    for _ in 0..size {
        groups.push(ShardGroup::new(&connect(cluster).await?, &path, shards)?);
    }
    let tally =
        watch::Sender::new(Tally { loads: vec![0; size], holds: vec![None; shards], ..Tally::default() });

    let began = Instant::now();
    let mut members: Vec<_> = (0..size).map(|id| Member::join(&groups[id], id, tally.clone())).collect();
    let (start, _) = settle(&tally, size, began).await?;
    let (mut leaves, mut joins) = (Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        let began = Instant::now();
        members.remove(0).leave().await?;
        leaves.push(settle(&tally, size - 1, began).await?);
        let began = Instant::now();
        members.push(Member::join(&groups[round % size], round % size, tally.clone()));
        joins.push(settle(&tally, size, began).await?);
    }
    futures::future::try_join_all(members.into_iter().map(Member::leave)).await?;

    let mut row = vec![shards.to_string(), size.to_string(), units::nanos(start as f64)];
    for mut rounds in [leaves, joins] {
        rounds.sort_unstable();
        let (nanos, moved) = rounds[ROUNDS / 2];
        row.extend([units::nanos(nanos as f64), moved.to_string()]);
    }
    Ok(row)
}

/// Waits until `members` share all shards evenly. Gives the nanoseconds since `began`, and how many shards started.
async fn settle(tally: &watch::Sender<Tally>, members: usize, began: Instant) -> Result<(u128, usize)> {
    let is_settled = |Tally { loads, holds, .. }: &Tally| {
        let least = holds.len() / members;
        loads.iter().sum::<usize>() == holds.len()
            && loads.iter().filter(|load| (least..=least + 1).contains(load)).count() == members
    };
    ensure!(!tally.subscribe().wait_for(is_settled).await?.has_overlap, "a shard had two owners");
    let (nanos, mut starts) = (began.elapsed().as_nanos(), 0);
    tally.send_modify(|tally| starts = std::mem::take(&mut tally.starts));
    Ok((nanos, starts))
}

impl Member {
    fn join(group: &ShardGroup, id: usize, tally: watch::Sender<Tally>) -> Self {
        let (shutdown, asked) = oneshot::channel();
        let run = group.run_until(async { drop(asked.await) }, move |shard, hold: Hold| {
            let tally = tally.clone();
            async move {
                tally.send_modify(|tally| {
                    tally.has_overlap |=
                        tally.holds[shard].replace(hold.clone()).is_some_and(|last| last.is_held());
                    tally.loads[id] += 1;
                    tally.starts += 1;
                });
                hold.revoked().await;
                tally.send_modify(|tally| tally.loads[id] -= 1);
            }
        });
        Self { shutdown, task: tokio::spawn(run) }
    }

    async fn leave(self) -> Result<()> {
        drop(self.shutdown);
        Ok(self.task.await??)
    }
}
