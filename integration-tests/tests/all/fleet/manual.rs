//! The test with which docs/testing.md opens.

use std::time::Duration;

use zookeeper_recipes::{Client, Error, InterProcessMutex};
use zookeeper_testkit::{Proxy, Server};

#[tokio::test]
async fn my_work_stops_when_my_lock_is_lost() -> Result<(), Error> {
    let proxy = Proxy::start(Server::shared().await.address()).await;
    let client =
        Client::builder(proxy.connect_string()).session_timeout(Duration::from_secs(4)).connect().await?;
    let lock = InterProcessMutex::new(&client, "/my-work-stops")?;

    let outcome = lock
        .with_lock(async |_| {
            proxy.stall(); // The network fails in the middle of the work.
            std::future::pending::<()>().await;
        })
        .await;
    assert!(matches!(outcome, Err(Error::LockLost { .. })));
    Ok(())
}
