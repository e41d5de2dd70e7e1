//! Many readers or one writer: a writer publishes a catalog, and downgrades to go on reading it.

use zookeeper_recipes::{Client, InterProcessReadWriteLock, Result};

#[tokio::main]
async fn main() -> Result<()> {
    let (editor, shop) = (replica().await?, replica().await?);

    let writing = editor.write_lock().lock().await?;
    println!("while the editor writes, the shop can read: {}", can_read(&shop).await?);

    let reading = editor.read_lock().lock().await?;
    writing.unlock().await?;
    println!("after the downgrade, the shop can read: {}", can_read(&shop).await?);
    println!("and it can write: {}", shop.write_lock().try_lock().await?.is_some());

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

async fn can_read(catalog: &InterProcessReadWriteLock) -> Result<bool> {
    Ok(catalog.read_lock().try_lock().await?.is_some())
}
