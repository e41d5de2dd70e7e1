//! A shared value: two replicas see the same state, and only one gets to change it.

use anyhow::Result;
use zookeeper_recipes::{Client, SharedValue};

#[tokio::main]
async fn main() -> Result<()> {
    let hosts = examples::zookeeper().await;
    let (east, west) = (Client::builder(&hosts).connect().await?, Client::builder(&hosts).connect().await?);
    let in_east = SharedValue::open(&east, "/config/primary", b"nobody").await?;
    let in_west = SharedValue::open(&west, "/config/primary", b"nobody").await?;

    let (seen_in_east, seen_in_west) = (in_east.get()?, in_west.get()?);
    println!("east took over: {}", in_east.try_set(&seen_in_east, b"east").await?);
    println!("west took over: {}", in_west.try_set(&seen_in_west, b"west").await?);
    println!("west knows that the primary is {}", String::from_utf8_lossy(&in_west.get()?.value));

    tokio::join!(east.close(), west.close());
    Ok(())
}
