//! Leading in turns: each replica compacts one segment while it leads, and then queues again.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use zookeeper_recipes::{Client, LeaderSelector, Result};

const SEGMENTS: usize = 5;

#[tokio::main]
async fn main() -> Result<()> {
    let compacted = AtomicUsize::new(0);
    tokio::try_join!(replica("replica-1", &compacted), replica("replica-2", &compacted))?;
    Ok(())
}

async fn replica(id: &str, compacted: &AtomicUsize) -> Result<()> {
    let client = Client::builder(examples::zookeeper().await).connect().await?;
    let selector = LeaderSelector::new(&client, "/leaders/compactor", id)?;
    let mut terms = 0;
    selector
        .lead_repeatedly(async |term| {
            terms += 1;
            let segment = compacted.load(Ordering::SeqCst);
            if segment == SEGMENTS {
                return ControlFlow::Break(());
            }
            println!("{id} compacts segment {segment} with token {}", term.token());
            tokio::time::sleep(Duration::from_millis(50)).await;
            compacted.store(segment + 1, Ordering::SeqCst);
            ControlFlow::Continue(())
        })
        .await?;
    println!("{id} has led {terms} times");
    client.close().await;
    Ok(())
}
