//! A cache: a service reads its settings locally, and hears when they change.

use anyhow::Result;
use zookeeper_recipes::{Cache, CacheEvent, CachedNode, Client, CreateMode};

#[tokio::main]
async fn main() -> Result<()> {
    let client = Client::builder(examples::zookeeper().await).connect().await?;
    client.create("/config/currency", b"EUR", CreateMode::Persistent.with_parents()).await?;

    let config = Cache::of_tree(&client, "/config")?;
    config.loaded().await?;
    let mut events = config.events();
    config.children("/config").iter().for_each(|node| println!("loaded {}", show(node)));

    client.create("/config/vat", b"19", CreateMode::Persistent).await?;
    report(events.next().await);
    client.set("/config/currency", b"CHF").await?;
    report(events.next().await);
    client.delete("/config/vat").await?;
    report(events.next().await);

    client.close().await;
    Ok(())
}

fn report(event: Option<CacheEvent>) {
    match event {
        Some(CacheEvent::Created(node)) => println!("created {}", show(&node)),
        Some(CacheEvent::Changed { old, new }) => println!("{} became {}", show(&old), show(&new)),
        Some(CacheEvent::Deleted(node)) => println!("deleted {}", show(&node)),
        // Such as `Lagged`, for a reader that was too slow.
        Some(_) => println!("start again from the cache's nodes"),
        None => println!("the cache has stopped"),
    }
}

fn show(node: &CachedNode) -> String {
    format!("{} = {:?}", node.path, String::from_utf8_lossy(&node.data))
}
