//! Nested acquire and release: a helper takes the lock that its caller already holds.

use zookeeper_recipes::{Client, InterProcessMutex, Result};

#[tokio::main]
async fn main() -> Result<()> {
    let client = Client::builder(examples::zookeeper().await).connect().await?;
    let mut stock = InterProcessMutex::new(&client, "/locks/stock")?;

    stock.acquire().await?;
    println!("the order holds the lock {} time", stock.hold_count());
    reserve(&stock).await?;

    let mut other = stock.clone();
    if let Err(error) =
        tokio::spawn(async move { other.try_acquire().await }).await.expect("it does not panic")
    {
        println!("another task stays out: {error}");
    }

    stock.release().await?;
    println!("still held in this process: {}", stock.is_acquired_in_this_process());
    client.close().await;
    Ok(())
}

/// Safe to call with or without the lock.
async fn reserve(stock: &InterProcessMutex) -> Result<()> {
    // A handle of this call's own. Whichever way the call ends, dropping it undoes the `acquire`.
    let mut stock = stock.clone();
    stock.acquire().await?;
    println!("the helper holds it {} times, and asked no server", stock.hold_count());
    stock.release().await
}
