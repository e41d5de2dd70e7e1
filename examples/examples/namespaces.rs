//! Namespaced locks: two applications use the same path on one ZooKeeper, and never meet.

use anyhow::{Result, ensure};
use zookeeper_recipes::{Client, Error, InterProcessMutex};

const LOCK: &str = "/locks/nightly";

#[tokio::main]
async fn main() -> Result<()> {
    let hosts = examples::zookeeper().await;
    let shop = Client::builder(&hosts).namespace("shop").connect().await?;
    let replica = Client::builder(&hosts).namespace("shop").connect().await?;
    // A view costs no I/O: it shares the session of the client that it comes from.
    let billing = replica.using_namespace("billing")?;

    let nightly = InterProcessMutex::new(&shop, LOCK)?;
    let guard = nightly.lock().await?;
    println!("the shop holds {LOCK}, which the server calls {}", shop.full_path(LOCK)?);

    for (name, client, is_free) in [("its replica", &replica, false), ("billing", &billing, true)] {
        let got_in = match InterProcessMutex::new(client, LOCK)?.try_with_lock(async |_| ()).await {
            Err(Error::Busy { .. }) => false,
            result => result.map(|()| true)?,
        };
        println!("{name} tries {}, and gets in: {got_in}", client.full_path(LOCK)?);
        ensure!(got_in == is_free);
    }

    for holder in nightly.participants().await? {
        println!("results come without the namespace: {}", holder.node);
    }
    if let Err(error) = InterProcessMutex::new(&billing, "/../shop/locks/nightly") {
        println!("and no path leads out of it: {error}");
    }

    guard.unlock().await?;
    shop.close().await;
    replica.close().await;
    Ok(())
}
