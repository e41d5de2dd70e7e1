//! A persistent node: a service's registration comes back after someone deletes it.

use anyhow::Result;
use zookeeper_recipes::{Client, PersistentNode};

const PATH: &str = "/services/search/replica-1";

#[tokio::main]
async fn main() -> Result<()> {
    let client = Client::builder(examples::zookeeper().await).connect().await?;
    let registration = PersistentNode::start(&client, PATH, b"starting")?;
    registration.created().await?;
    registration.set_data(b"10.0.0.7:8080").await?;

    client.delete(PATH).await?;
    println!("the node was deleted by mistake");
    while let (None, created) = client.exists_and_watch(PATH).await? {
        created.await;
    }
    println!("it is back, with {:?}", String::from_utf8_lossy(&client.get(PATH).await?.0));

    registration.close().await?;
    println!("it exists after closing: {}", client.exists(PATH).await?.is_some());
    client.close().await;
    Ok(())
}
