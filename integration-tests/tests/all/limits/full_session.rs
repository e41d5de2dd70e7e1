//! The servers survive the end of a session that has all the ephemeral nodes that it is allowed.

use futures::future::join_all;
use zookeeper_recipes::{Client, CreateMode, Error, InterProcessMutex, OwnedLockGuard};
use zookeeper_testkit::{Ensemble, Proxy, Server, eventually};

use crate::support::builder;
use crate::support::stage::alone;

/// Asks for all the locks at once, and gives those that were not refused.
async fn lock_all(client: &Client, keys: impl Iterator<Item = String>) -> Vec<OwnedLockGuard> {
    let locks = keys.map(|key| InterProcessMutex::new(client, &format!("/locks/{key}")).unwrap());
    let results = join_all(locks.map(|lock| tokio::spawn(async move { lock.lock_owned().await }))).await;
    let granted = |result| match result {
        Err(Error::SessionFull { .. }) => None,
        result => Some(result.unwrap()),
    };
    results.into_iter().map(Result::unwrap).filter_map(granted).collect()
}

/// Uses up what is left of the budget, to within one short path.
async fn top_up(client: &Client) {
    for length in [10_000, 1000, 100, 1] {
        let path = format!("/{}", "n".repeat(length));
        loop {
            match client.create(&path, b"", CreateMode::EphemeralSequential).await {
                Ok(_) => {}
                Err(Error::SessionFull { .. } | Error::TooLarge { .. }) => break,
                Err(error) => panic!("{error}"),
            }
        }
    }
}

/// Ends the session as the death of its process would, with all its nodes in place.
async fn expire(proxy: &Proxy, servers: &[Server]) {
    proxy.refuse();
    proxy.expire_sessions().await;
    for server in servers {
        eventually("the nodes are gone", async || server.ephemeral_count().await == 0).await;
    }
}

async fn connect(server: &Server, jute_maxbuffer: Option<usize>) -> (Client, Proxy) {
    let proxy = Proxy::start(server.address()).await;
    proxy.keep_requests(0);
    let client = builder(proxy.connect_string()).namespace("shop");
    let client = jute_maxbuffer.into_iter().fold(client, |client, bytes| client.jute_maxbuffer(bytes));
    (client.connect().await.unwrap(), proxy)
}

#[tokio::test]
async fn an_ensemble_outlives_sessions_full_of_many_locks_or_long_ones() {
    alone(async {
        let ensemble = Ensemble::builder().direct_links().setting("syncLimit", 300).start().await;
        let long_keys = (0..40).map(|index| format!("{index}{}", "k".repeat(60_000))).collect();
        let uuids: Vec<_> = (0..20_000).map(|_| uuid::Uuid::new_v4().to_string()).collect();
        for (keys, fitting) in [(long_keys, 25..40), (uuids, 15_000..20_000)] {
            let (client, proxy) = connect(ensemble.server(0), None).await;
            let guards = lock_all(&client, keys.into_iter()).await;
            let granted = guards.len();
            top_up(&client).await;
            expire(&proxy, ensemble.servers()).await;
            assert!(fitting.contains(&granted), "{granted} locks were granted");
        }
        join_all(ensemble.servers().iter().map(Server::stop)).await;
        join_all(ensemble.servers().iter().map(Server::restart)).await;
        ensemble.wait_until_serving().await;
        for server in ensemble.servers() {
            assert_eq!(server.ephemeral_count().await, 0);
            assert!(!server.output().contains("Unreasonable length"), "{}", server.output());
        }
    })
    .await;
}

#[tokio::test]
async fn the_limits_follow_a_small_jute_maxbuffer() {
    let server = Server::builder().property("jute.maxbuffer", 8192).start().await;
    let (client, proxy) = connect(&server, Some(8192)).await;
    let Err(Error::TooLarge { limit, .. }) = client.set("/", &[0; 8192]).await else { panic!("it was sent") };
    let largest = vec![0; limit - "/shop/largest".len()];
    client.create("/largest", &largest, CreateMode::Persistent).await.unwrap();

    let long = lock_all(&client, ["k".repeat(3000)].into_iter()).await;
    let short = lock_all(&client, (0..500).map(|index| index.to_string())).await;
    assert!(long.len() == 1 && (100..200).contains(&short.len()), "{} locks", short.len());
    top_up(&client).await;
    assert_eq!(proxy.handshake_count(), 1);
    expire(&proxy, std::slice::from_ref(&server)).await;
    server.restart().await;
    assert_eq!(server.ephemeral_count().await, 0);
}

#[tokio::test]
async fn the_limits_follow_a_large_jute_maxbuffer() {
    let server = Server::builder().property("jute.maxbuffer", 2 << 20).start().await;
    let (client, proxy) = connect(&server, Some(2 << 20)).await;
    client.create("/large", &vec![0; 3 << 19], CreateMode::Persistent).await.unwrap();
    top_up(&client).await;
    let nodes = server.ephemeral_count().await;
    assert!(nodes > 300, "{nodes} nodes");
    expire(&proxy, std::slice::from_ref(&server)).await;
    server.restart().await;
    assert_eq!(server.ephemeral_count().await, 0);
}
