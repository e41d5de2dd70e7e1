//! A group: a replica sees another come and go.

use anyhow::Result;
use zookeeper_recipes::{Client, GroupMember};

#[tokio::main]
async fn main() -> Result<()> {
    let hosts = examples::zookeeper().await;
    let client = Client::builder(&hosts).connect().await?;
    let mut first = GroupMember::join(&client, "/groups/search", "replica-1", b"10.0.0.7:8080")?;
    first.joined().await?;
    println!("the group is {:?}", first.next().await?.keys());

    let other = Client::builder(&hosts).connect().await?;
    let _second = GroupMember::join(&other, "/groups/search", "replica-2", b"10.0.0.8:8080")?;
    println!("the group is {:?}", first.next().await?.keys());

    // The member goes with its session, as it would in a crash.
    other.close().await;
    println!("the group is {:?}", first.next().await?.keys());

    first.leave().await?;
    client.close().await;
    Ok(())
}
