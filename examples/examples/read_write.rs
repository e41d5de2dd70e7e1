//! Many readers or one writer: a writer publishes a catalog, and downgrades to go on reading it.

use zookeeper_recipes::{Client, Error, InterProcessMutex, InterProcessReadWriteLock, Result};

#[tokio::main]
async fn main() -> Result<()> {
    let (editor, shop) = (replica().await?, replica().await?);

    let writing = editor.write_lock().lock().await?;
    println!("while the editor writes, the shop can read: {}", is_free(shop.read_lock()).await?);

    let reading = writing.downgrade().await?;
    println!("after the downgrade, the shop can read: {}", is_free(shop.read_lock()).await?);
    println!("and it can write: {}", is_free(shop.write_lock()).await?);

    if let Err(error) = editor.write_lock().lock().await {
        println!("there is no way back up: {error}");
    }
    reading.unlock().await
}

/// The lock as a process with a session of its own sees it.
async fn replica() -> Result<InterProcessReadWriteLock> {
    let client = Client::builder(examples::zookeeper().await).connect().await?;
    InterProcessReadWriteLock::new(&client, "/locks/catalog")
}

async fn is_free(side: &InterProcessMutex) -> Result<bool> {
    match side.try_with_lock(async |_| true).await {
        Err(Error::Busy { .. }) => Ok(false),
        result => result,
    }
}
