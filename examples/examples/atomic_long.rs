//! An atomic long: many tasks draw invoice numbers at once, and share a few writes.

use std::collections::BTreeSet;

use anyhow::Result;
use futures::future::try_join_all;
use zookeeper_recipes::{Client, DistributedAtomicLong};

#[tokio::main]
async fn main() -> Result<()> {
    let client = Client::builder(examples::zookeeper().await).connect().await?;
    let invoices = DistributedAtomicLong::new(&client, "/counters/invoices")?;

    let changes = try_join_all((0..1000).map(|_| invoices.increment())).await?;
    let numbers: BTreeSet<_> = changes.iter().map(|change| change.after).collect();
    println!("{} different numbers were drawn, up to {}", numbers.len(), invoices.get().await?);

    let (_, stat) = client.get(invoices.path()).await?;
    println!("writes to the server: {}", stat.version);
    client.close().await;
    Ok(())
}
