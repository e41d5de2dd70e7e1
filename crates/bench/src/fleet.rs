//! What a fleet needs around its locks, through the public calls, each beside the plain call that it is built on.

mod calls;
mod shards;

use anyhow::Result;
use zookeeper_recipes::Client;

use crate::cluster::Cluster;

pub(crate) const TABLE: &str = "fleet";

/// The name and title of each row.
pub(crate) const ROWS: [(&str, &str); 5] = [
    ("shards", "A join and a leave among 1024 shards and 32 members, and a tenth of that"),
    ("period", "AtMostEvery beside try_with_lock"),
    ("blocking", "The blocking with_lock beside the async one"),
    ("keyed", "Keyed read-write locks and semaphores beside plain ones"),
    ("json", "SharedJson beside SharedValue and Curator's"),
];

/// Prints the table of `row`, with its large sizes divided by `shrink`.
pub(crate) async fn run(cluster: &Cluster, row: &str, shrink: usize) -> Result<()> {
    let calls = calls::Calls { cluster, client: connect(cluster).await?, count: 2000 / shrink };
    let result = match row {
        "shards" => shards::rebalance(cluster, shrink.min(4)).await,
        "period" => calls.period().await,
        "blocking" => calls.blocking().await,
        "keyed" => calls.keyed().await,
        _ => calls.json().await,
    };
    calls.client.close().await;
    result
}

async fn connect(cluster: &Cluster) -> Result<Client> {
    Ok(Client::builder(cluster.connect_string(false)).connect().await?)
}
