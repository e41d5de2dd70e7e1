//! Asking a holder to let go: a long job stops between two batches for an urgent one.

use std::time::Duration;

use zookeeper_recipes::{Client, Hold, InterProcessMutex, Result};

#[tokio::main]
async fn main() -> Result<()> {
    let (background, urgent) = (replica().await?, replica().await?);
    let guard = background.lock().await?;

    let long_job = async {
        reindex(&guard).await;
        guard.unlock().await
    };
    let urgent_job = async {
        println!("asked {} holder to let go", urgent.revoke().await?);
        urgent.with_lock(|_| async { println!("the urgent job has the lock") }).await
    };
    tokio::try_join!(long_job, urgent_job)?;
    Ok(())
}

/// The lock as a process with a session of its own sees it.
async fn replica() -> Result<InterProcessMutex> {
    let client = Client::builder(examples::zookeeper().await).connect().await?;
    InterProcessMutex::new(&client, "/locks/index")
}

async fn reindex(hold: &Hold) {
    for batch in 1.. {
        println!("reindexed batch {batch}");
        tokio::select! {
            () = hold.revoked() => return println!("stopping, as asked"),
            () = hold.lost() => return println!("stopping, as the lock is lost"),
            () = tokio::time::sleep(Duration::from_millis(50)) => {}
        }
    }
}
