//! Locks for each entity: a read-write lock for each file, and two exports at a time for each tenant.

use zookeeper_recipes::{Client, KeyedReadWriteLock, KeyedSemaphore, Result};

#[tokio::main]
async fn main() -> Result<()> {
    let client = Client::builder(examples::zookeeper().await).connect().await?;

    let files = KeyedReadWriteLock::new(&client, "/locks/files")?;
    let file = files.get("reports/2024.csv")?;
    file.read_lock().with_lock(async |_| println!("reading under {}", file.read_lock().path())).await?;

    let exports = KeyedSemaphore::new(&client, "/limits/exports", 2)?;
    let mut running = Vec::new();
    for tenant in ["acme", "acme", "acme", "globex"] {
        match exports.get(tenant)?.try_acquire(1).await {
            Ok(permit) => running.push(permit),
            Err(error) => println!("{tenant} must wait: {error}"),
        }
    }
    println!("{} exports are running", running.len());

    drop(running);
    client.close().await;
    Ok(())
}
