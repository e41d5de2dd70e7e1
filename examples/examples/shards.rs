//! Sharing out standing work: a second replica joins, takes over half of the shards, and hands them back.

use std::time::Duration;

use tokio::time::sleep;
use zookeeper_recipes::{Client, Result, ShardGroup};

#[tokio::main]
async fn main() -> Result<()> {
    let hosts = examples::zookeeper().await;
    let latecomer = async {
        sleep(Duration::from_millis(500)).await;
        replica(&hosts, "replica-2", Duration::from_millis(500)).await
    };
    tokio::try_join!(replica(&hosts, "replica-1", Duration::from_millis(1500)), latecomer)?;
    Ok(())
}

async fn replica(hosts: &str, id: &str, lifetime: Duration) -> Result<()> {
    let client = Client::builder(hosts).connect().await?;
    ShardGroup::new(&client, "/shards/orders", 4)?
        .run_until(sleep(lifetime), |shard, hold| async move {
            println!("{id} consumes shard {shard} with token {}", hold.token());
            hold.revoked().await;
            println!("{id} saves its place in shard {shard}, and lets go");
        })
        .await?;
    client.close().await;
    Ok(())
}
