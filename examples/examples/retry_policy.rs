//! Retry policies: the pauses that each makes, and how two of them fare in an outage.

use std::time::Duration;

use anyhow::{Result, bail};
use zookeeper_recipes::{Client, Error, InterProcessMutex, RetryPolicy};
use zookeeper_testkit::Proxy;

const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

#[tokio::main]
async fn main() -> Result<()> {
    for (name, policy) in [
        ("exponential", RetryPolicy::exponential_backoff(ms(100), 5)),
        ("capped", RetryPolicy::exponential_backoff(ms(100), 5).with_cap(ms(500)).with_jitter(0.0)),
        ("fixed", RetryPolicy::fixed(ms(200), 3)),
        ("until elapsed", RetryPolicy::until_elapsed(ms(250), ms(1000))),
        ("for ever", RetryPolicy::forever(ms(500))),
        ("never", RetryPolicy::never()),
        ("your own", RetryPolicy::custom(|done, _| (done < 3).then(|| ms(50) * (done + 1)))),
    ] {
        let pauses: Vec<_> = policy.pauses().take(8).map(|pause| pause.as_millis()).collect();
        println!("{name:>13}: first pauses in ms {pauses:?}");
    }

    // The proxy stands in for a network that can fail.
    let network = Proxy::start(examples::zookeeper().await.parse()?).await;
    let hasty = connect(&network, RetryPolicy::fixed(ms(50), 1)).await?;
    let patient = connect(&network, RetryPolicy::forever(ms(50))).await?;
    network.refuse();
    network.reset();
    println!("\nthe network is down");

    let outage = async {
        match take_lock(&hasty).await {
            Err(error @ Error::ConnectionLoss { .. }) => println!("one retry gives up: {error}"),
            other => bail!("expected to give up, and got {other:?}"),
        }
        network.heal();
        println!("the network is back");
        Ok(())
    };
    tokio::try_join!(outage, async { Ok(take_lock(&patient).await?) })?;
    println!("retrying for ever got the lock, and saw no error");

    hasty.close().await;
    patient.close().await;
    Ok(())
}

async fn connect(network: &Proxy, policy: RetryPolicy) -> Result<Client> {
    let client = Client::builder(network.connect_string())
        .connection_timeout(ms(500)) // how long each attempt waits for a connection
        .retry_policy(policy)
        .start()?;
    client.connected().await?;
    Ok(client)
}

async fn take_lock(client: &Client) -> Result<(), Error> {
    InterProcessMutex::new(client, "/locks/report")?.lock().await?.unlock().await
}
