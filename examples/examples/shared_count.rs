//! A shared count: a service resizes its pool whenever an operator changes the number.

use anyhow::Result;
use zookeeper_recipes::{Client, SharedCount};

#[tokio::main]
async fn main() -> Result<()> {
    let hosts = examples::zookeeper().await;
    let service = Client::builder(&hosts).connect().await?;
    let mut workers = SharedCount::open(&service, "/config/workers", 4).await?;
    println!("the service starts with {} workers", workers.next().await?.value);

    let operator = Client::builder(&hosts).connect().await?;
    let dial = SharedCount::open(&operator, "/config/workers", 4).await?;
    for wanted in [16, 2] {
        dial.set(wanted).await?;
        println!("the service now runs {} workers", workers.next().await?.value);
    }
    tokio::join!(service.close(), operator.close());
    Ok(())
}
