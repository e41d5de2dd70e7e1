//! A double barrier: three workers of different speeds go through a computation in step.

use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;
use zookeeper_recipes::{Client, DistributedDoubleBarrier};

const WORKERS: usize = 3;

#[tokio::main]
async fn main() -> Result<()> {
    let hosts = examples::zookeeper().await;
    try_join_all((1..=WORKERS).map(|worker| work(&hosts, worker))).await?;
    Ok(())
}

async fn work(hosts: &str, worker: usize) -> Result<()> {
    let client = Client::builder(hosts).connect().await?;
    let mut barrier = DistributedDoubleBarrier::new(&client, "/barriers/step", WORKERS)?;
    for step in 1..=2 {
        barrier.enter().await?;
        println!("worker {worker} begins step {step}");
        tokio::time::sleep(Duration::from_millis(50 * worker as u64)).await;
        println!("worker {worker} has done step {step}");
        barrier.leave().await?;
    }
    client.close().await;
    Ok(())
}
