//! A barrier: replicas hold back until a migration has finished.

use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;
use zookeeper_recipes::{Client, DistributedBarrier};

#[tokio::main]
async fn main() -> Result<()> {
    let client = Client::builder(examples::zookeeper().await).connect().await?;
    let migration = DistributedBarrier::new(&client, "/barriers/migration")?;
    migration.set().await?;

    let replicas = (1..=3).map(async |replica| {
        migration.wait().await?;
        println!("replica {replica} starts to serve");
        Ok(())
    });
    let migrate = async {
        if let Err(error) = migration.wait_timeout(Duration::from_millis(100)).await {
            println!("a replica in a hurry gives up: {error}");
        }
        println!("the migration has finished");
        migration.remove().await
    };
    tokio::try_join!(try_join_all(replicas), migrate)?;
    client.close().await;
    Ok(())
}
