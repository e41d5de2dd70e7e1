//! A limit across processes: exports share three database connections, and a large one takes two.

use std::time::Duration;

use zookeeper_recipes::{Client, InterProcessSemaphore, Result};

#[tokio::main]
async fn main() -> Result<()> {
    let client = Client::builder(examples::zookeeper().await).connect().await?;
    let connections = InterProcessSemaphore::new(&client, "/limits/database", 3)?;

    tokio::try_join!(
        export(&connections, "orders", 2),
        export(&connections, "prices", 1),
        export(&connections, "history", 2),
        export(&connections, "stock", 1),
    )?;
    client.close().await;
    Ok(())
}

async fn export(connections: &InterProcessSemaphore, table: &str, needs: usize) -> Result<()> {
    let permits = connections.acquire(needs).await?;
    println!("{table} takes {needs}");
    tokio::time::sleep(Duration::from_millis(500)).await;
    println!("{table} gives back {needs}");
    permits.unlock().await
}
