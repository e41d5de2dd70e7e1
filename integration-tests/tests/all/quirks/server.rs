//! What the servers do that a client must allow for.

use std::time::Duration;

use zookeeper_recipes::{CreateMode, Error};
use zookeeper_testkit::{Ensemble, Proxy, Server, eventually};

use crate::loss::{Cut, T};
use crate::support::stage::{A_WHILE, LOCK, Waiter, joins_queue, mutex, queue, take};
use crate::support::{World, builder, soon};

#[tokio::test]
async fn a_create_that_reaches_one_server_after_the_move_to_another_leaves_no_node() {
    let ensemble = Ensemble::start().await;
    let followers = ensemble.followers().await;
    let old = Proxy::start(ensemble.server(followers[0]).address()).await;
    let new = Proxy::start(ensemble.server(followers[1]).address()).await;
    new.refuse();
    let hosts = format!("{},{}", old.connect_string(), new.connect_string());
    let client = builder(hosts).session_timeout(2 * T).connect().await.unwrap();
    client.create(LOCK, b"", CreateMode::Persistent.with_parents()).await.unwrap();

    let trap = old.hold_request(joins_queue);
    let waiter = Waiter::ask(&mutex(&client)).await;
    trap.sprung().await;
    old.refuse();
    new.heal();
    let guard = waiter.granted().await;

    trap.release();
    tokio::time::sleep(A_WHILE).await;
    guard.unlock().await.unwrap();
    assert!(queue(&client).await.is_empty());
}

/// Servers before 3.8.2 give no stat for a create inside a transaction.
#[tokio::test]
async fn the_token_of_a_node_made_with_its_directory_has_the_node_s_zxid() {
    let world = World::new().await;
    let guard = take(&mutex(&world.witness)).await;
    let (_, stat) = world.witness.get(&queue(&world.witness).await[0].node).await.unwrap();
    assert_eq!(u128::from(guard.token()) >> 64, stat.czxid as u128);
}

#[tokio::test]
async fn a_lock_works_on_while_the_server_reaps_its_directories() {
    let server = Server::builder().property("znode.container.checkIntervalMs", 20).start().await;
    let client = builder(server.connect_string()).connect().await.unwrap();
    let mutex = mutex(&client);
    let mut latest = None;
    for round in 0..100 {
        let guard = take(&mutex).await;
        assert!(latest.replace(guard.token()) < Some(guard.token()));
        guard.unlock().await.unwrap();
        if round % 10 == 0 {
            eventually("all is reaped", async || client.exists("/locks").await == Ok(None)).await;
        }
    }
}

#[tokio::test]
async fn the_lease_follows_the_timeout_that_the_server_grants() {
    let server = Server::builder().tick(T / 20).stock_session_limits().start().await;
    let proxy = Proxy::start(server.address()).await;
    let client = builder(proxy.connect_string()).connect().await.unwrap();
    assert_eq!(client.session_timeout(), Some(T));

    let guard = take(&mutex(&client)).await;
    Cut::Partition.apply(&proxy);
    tokio::time::sleep(T * 4 / 5).await;
    assert!(!guard.is_held());
}

#[tokio::test]
async fn a_ttl_node_on_a_stock_server_gets_an_error_that_names_the_setting() {
    let world = World::new().await;
    let mode = CreateMode::Ttl(Duration::from_secs(1));
    let error = soon(world.witness.create("/node", b"", mode)).await.unwrap_err();
    assert!(matches!(error, Error::Refused { .. }), "{error}");
    assert!(error.to_string().contains("extendedTypesEnabled"), "{error}");
}
