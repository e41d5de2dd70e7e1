//! Nested acquire and release: a helper takes the lock that its caller already holds.

use zookeeper_recipes::{Client, InterProcessMutex, Result};

#[tokio::main]
async fn main() -> Result<()> {
    let client = Client::builder(examples::zookeeper().await).connect().await?;
    let stock = InterProcessMutex::new(&client, "/locks/stock")?;

    stock.acquire().await?;
    println!("the order holds the lock {} time", stock.hold_count());
    reserve(&stock).await?;

    let other = stock.clone();
    let got_in =
        tokio::spawn(async move { other.try_acquire().await }).await.expect("the task does not panic")?;
    println!("another task got in: {got_in}");

    stock.release().await?;
    println!("still held in this process: {}", stock.is_acquired_in_this_process());
    client.close().await;
    Ok(())
}

/// Safe to call with or without the lock.
async fn reserve(stock: &InterProcessMutex) -> Result<()> {
    stock.acquire().await?;
    println!("the helper holds it {} times, and asked no server", stock.hold_count());
    stock.release().await
}
