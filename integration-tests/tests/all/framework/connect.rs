//! Connecting and closing.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures::poll;
use zookeeper_recipes::{
    Client, ConnectionState, CreateMode, DeleteOptions, Error, RetryPolicy, Transaction,
};
use zookeeper_testkit::{Op, Port, Proxy, Server, eventually};

use super::{look, put};
use crate::support::{World, builder, soon};

/// An address that takes connections and never answers.
async fn silent(server: &Server) -> Proxy {
    let proxy = Proxy::start(server.address()).await;
    proxy.stall();
    proxy
}

#[tokio::test]
async fn every_option_has_a_default() {
    let client = Client::builder(Server::shared().await.connect_string()).connect().await.unwrap();
    assert_eq!(client.state(), ConnectionState::Connected);
    assert_eq!((client.namespace(), client.session_timeout()), ("", Some(Duration::from_secs(30))));
    assert!(client.exists("/zookeeper").await.unwrap().is_some());
}

#[tokio::test]
async fn the_session_timeout_is_the_one_that_the_server_grants() {
    let asking = builder(Server::shared().await.connect_string());
    let client = asking.session_timeout(Duration::from_secs(3600)).connect().await.unwrap();
    assert_eq!(client.session_timeout(), Some(Duration::from_secs(60)));
}

#[tokio::test]
async fn the_one_live_host_is_found_among_dead_and_silent_ones() {
    let server = Server::shared().await;
    let (dead, silent) = (Port::reserve(), silent(server).await);
    let hosts = format!(" {}, {} ,{},\r\n", dead.address(), silent.address(), server.address());
    // Hosts are tried in a random order, so some of these meet the bad ones first.
    let clients =
        (0..12).map(|_| builder(hosts.clone()).connection_timeout(Duration::from_secs(6)).connect());
    for client in futures::future::try_join_all(clients).await.unwrap() {
        client.sync().await.unwrap();
    }
}

#[tokio::test]
async fn connect_gives_up_after_its_timeout_and_names_the_addresses() {
    let (dead, silent) = (Port::reserve(), silent(Server::shared().await).await);
    let (hosts, timeout) = ([dead.address(), silent.address()], Duration::from_millis(300));
    let started = Instant::now();
    let connect = builder(format!("{},{}", hosts[0], hosts[1])).connection_timeout(timeout);
    let error = soon(connect.connect()).await.unwrap_err();
    assert!(started.elapsed() >= timeout);
    assert_eq!(error, Error::Unreachable { hosts: format!("{}, {}", hosts[0], hosts[1]), timeout });
    assert!(hosts.iter().all(|host| error.to_string().contains(&host.to_string())), "{error}");
}

#[tokio::test]
async fn a_service_starts_before_its_server_and_waits_for_it() {
    let server = Server::start().await;
    server.stop().await;
    let client = builder(server.connect_string())
        .connection_timeout(Duration::from_millis(500))
        .retry_policy(RetryPolicy::forever(Duration::from_millis(10)))
        .start()
        .unwrap();
    let mut states = client.state_changes();
    let mut early = pin!(client.exists("/zookeeper"));
    assert!(poll!(&mut early).is_pending() && poll!(pin!(client.connected())).is_pending());
    assert_eq!(client.session_timeout(), None);

    server.restart().await;
    soon(client.connected()).await.unwrap();
    assert!(soon(early).await.unwrap().is_some());
    assert_eq!(states.next().await, Some(ConnectionState::Connecting));
    assert_eq!(states.next().await, Some(ConnectionState::Connected));
}

#[tokio::test]
async fn a_chroot_is_created_on_demand_and_comes_before_the_namespace() {
    let world = World::new().await;
    let hosts = format!("{}/{}/apps/", world.server.connect_string(), world.namespace);
    let client = builder(hosts).namespace("shop").connect().await.unwrap();
    assert_eq!(client.create("/a", b"1", CreateMode::Persistent).await.unwrap(), "/a");
    assert_eq!(look(&world.witness, "/apps/shop/a").await, Some(("1".into(), 0)));
    assert_eq!(client.namespace(), "shop");
    assert_eq!(client.without_namespace().children("/").await.unwrap(), ["shop"]);
}

#[tokio::test]
async fn close_ends_the_session_for_every_clone_and_view() {
    let world = World::new().await;
    let client = world.client().await;
    let view = client.using_namespace("other").unwrap();
    client.create("/mine", b"", CreateMode::Ephemeral).await.unwrap();
    view.close().await;
    assert_eq!(look(&world.witness, "/mine").await, None);
    assert_eq!((client.state(), client.session_timeout()), (ConnectionState::Closed, None));
    soon(client.close()).await;
}

#[tokio::test]
async fn every_operation_of_a_closed_client_says_so() {
    let client = World::new().await.client().await;
    put(&client, "/a", "").await;
    client.close().await;
    let results = [
        client.get("/a").await.map(drop),
        client.get_many(&["/a".into()]).await.map(drop),
        client.set("/a", b"").await.map(drop),
        client.create("/a", b"", CreateMode::Ephemeral).await.map(drop),
        client.create("/a", b"", CreateMode::Ephemeral.protected()).await.map(drop),
        client.delete("/a").await,
        client.delete_with("/a", DeleteOptions::new().guaranteed()).await,
        client.commit(Transaction::new().delete("/a")).await.map(drop),
        client.exists_and_watch("/a").await.map(drop),
        client.watch_tree("/a").await.map(drop),
        client.connected().await,
    ];
    assert!(results.iter().all(|each| matches!(each, Err(Error::Closed { .. }))), "{results:#?}");
}

#[tokio::test]
async fn dropping_the_last_clone_ends_the_session() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let view = client.using_namespace(&world.namespace).unwrap();
    drop(client);
    view.create("/mine", b"", CreateMode::Ephemeral).await.unwrap();
    drop(view);
    let said_goodbye = async || proxy.requests().iter().any(|each| each.op == Op::CloseSession);
    eventually("the session is closed", said_goodbye).await;
    world.await_nodes("/", 0).await;
}

#[tokio::test]
async fn close_ends_the_wait_for_a_server_that_never_comes() {
    let dead = Port::reserve();
    let client = builder(dead.address().to_string()).start().unwrap();
    let (read, connected, ()) =
        soon(futures::future::join3(client.get("/a"), client.connected(), client.close())).await;
    assert_eq!(read, Err(Error::Closed { path: "/a".into() }));
    assert!(matches!(connected, Err(Error::Closed { .. })));
}

#[tokio::test]
async fn close_returns_when_the_server_has_gone_silent() {
    let (client, proxy) = super::impatient(&World::new().await).await;
    proxy.stall();
    let (read, ()) = soon(futures::future::join(client.get("/a"), client.close())).await;
    assert!(matches!(read, Err(Error::Closed { .. } | Error::ConnectionLoss { .. })), "{read:?}");
}
