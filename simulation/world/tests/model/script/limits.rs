//! What random operations do not reach.

use std::time::Duration;

use super::zk::{self, CreateMode};
use super::{close, connect, open};

pub async fn limits(address: &str) -> Vec<String> {
    let (client, mut transcript) = (connect(address).await, Vec::new());

    for asked in [15, 50, 3600].map(Duration::from_secs) {
        let other = zk::Client::connector().with_session_timeout(asked).connect(address).await.unwrap();
        transcript.push(format!("asked for {asked:?}, granted {:?}", other.session_timeout()));
        let session = other.session().clone();
        close(other, &client).await;
        let again =
            zk::Client::connector().with_session_timeout(asked).with_session(session).connect(address).await;
        transcript.push(format!("a closed session: {:?}", again.err()));
    }

    let ttl = open(CreateMode::Persistent).with_ttl(Duration::from_secs(1));
    transcript.push(format!("a TTL node: {:?}", client.create("/ttl", &[], &ttl).await.err()));

    client.create("/unused", &[], &open(CreateMode::Container)).await.unwrap();
    for _ in 0..2 {
        client.create("/used", &[], &open(CreateMode::Container)).await.unwrap();
        let (_, number) = client.create("/used/", &[], &open(CreateMode::EphemeralSequential)).await.unwrap();
        let (_, watcher) = client.check_and_watch_stat("/used").await.unwrap();
        client.delete(&format!("/used/{:010}", number.into_i64()), None).await.unwrap();
        transcript.push(format!(
            "after child {}: {:?}",
            number.into_i64(),
            watcher.changed().await.event_type
        ));
    }
    transcript.push(format!(
        "an unused container stays: {}",
        client.check_stat("/unused").await.unwrap().is_some()
    ));

    for bytes in [1_000_000, 1 << 20] {
        let (data, options) = (vec![0; bytes], open(CreateMode::PersistentSequential));
        let (large, neighbour) = (client.create("/large", &data, &options), client.sync("/"));
        transcript.push(format!("{bytes} bytes: {}, then {}", large.await.is_ok(), neighbour.await.is_ok()));
    }
    transcript
}
