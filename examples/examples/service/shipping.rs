//! Shipping the orders. They are split into shards, and each replica ships those of the shards that it owns.

use std::time::Duration;

use tokio::time::timeout;
use zookeeper_recipes::{Cache, Client, CreateMode, Error, Hold, Result, ShardGroup, Transaction, path};

use crate::shop::STOCK;

const SHARDS: usize = 8;
const PAUSE: Duration = Duration::from_millis(200);

/// Ships in the name of `replica` until `shutdown`, and then hands its shards to the others.
pub(crate) async fn run(client: &Client, replica: &str, shutdown: impl Future<Output = ()>) -> Result<()> {
    let orders = Cache::of_tree(client, STOCK)?;
    let group = ShardGroup::new(client, "/shards/shipping", SHARDS)?;
    group.run_until(shutdown, |shard, hold| ship(&orders, replica, shard, hold)).await
}

/// If this fails, the group logs the error and starts it again.
async fn ship(orders: &Cache, replica: &str, shard: usize, hold: Hold) -> Result<()> {
    while timeout(PAUSE, hold.revoked()).await.is_err() {
        for order in orders.children(STOCK).iter().filter(|order| shard_of(&order.path) == shard) {
            let label = path::join(&order.path, "shipped");
            if orders.get(&label).is_none() {
                let write = Transaction::new().create(&label, replica.as_bytes(), CreateMode::Persistent);
                match hold.commit(write).await {
                    // The cache may be a little behind.
                    Ok(_) | Err(Error::NodeExists { .. }) => {}
                    Err(error) => return Err(error),
                }
            }
        }
    }
    Ok(())
}

/// Every replica must agree on this, in every release, so it does not use the standard library's hasher.
fn shard_of(order: &str) -> usize {
    order.bytes().map(usize::from).sum::<usize>() % SHARDS
}
