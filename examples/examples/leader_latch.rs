//! A standing leader: one replica leads until it resigns, while an observer follows the election.

use zookeeper_recipes::{Client, LeaderLatch, LeaderObserver, Result};

const ELECTION: &str = "/leaders/scheduler";

#[tokio::main]
async fn main() -> Result<()> {
    let client = Client::builder(examples::zookeeper().await).connect().await?;
    let mut observer = LeaderObserver::new(&client, ELECTION)?;

    let first = LeaderLatch::join(&client, ELECTION, "replica-1")?;
    let term = first.await_leadership().await?;
    let second = LeaderLatch::join(&client, ELECTION, "replica-2")?;
    println!("replica-1 leads with token {}", term.token());
    report(&mut observer).await?;

    first.resign().await?;
    println!("replica-1 has resigned, and its term goes on: {}", term.is_held());
    println!("replica-2 leads with token {}", second.await_leadership().await?.token());
    report(&mut observer).await?;

    second.resign().await?;
    report(&mut observer).await?;
    client.close().await;
    Ok(())
}

async fn report(observer: &mut LeaderObserver) -> Result<()> {
    match observer.next().await? {
        Some(leader) => println!("  the observer sees {:?}", leader.id),
        None => println!("  the observer sees no leader"),
    }
    Ok(())
}
