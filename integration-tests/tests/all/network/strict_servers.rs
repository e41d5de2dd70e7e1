//! Servers with limits and audits.

use std::cell::Cell;
use std::time::Duration;

use futures::future::join_all;
use zookeeper_client::Acls;
use zookeeper_recipes::{Cache, ConnectionState, CreateMode, Error, GroupMember};
use zookeeper_testkit::{Op, Proxy, Server, eventually};

use super::count;
use crate::loss::short_lived;
use crate::support::stage::{mutex, take};
use crate::support::{builder, soon};

#[tokio::test]
async fn a_group_says_that_its_second_session_is_refused_and_joins_once_there_is_room() {
    let server = Server::builder().setting("maxClientCnxns", 2).start().await;
    let hog = builder(server.connect_string()).connect().await.unwrap();
    let client = builder(server.connect_string()).connection_timeout(Duration::from_secs(1)).start().unwrap();
    soon(client.connected()).await.unwrap();

    let member = GroupMember::join(&client, "/group", "ann", b"").unwrap();
    let cache = Cache::of_tree(&client, "/group").unwrap();
    let error = soon(member.joined()).await.unwrap_err();
    assert!(error.to_string().contains("maxClientCnxns"), "{error}");
    assert_eq!(soon(cache.loaded()).await, Err(Error::TooManyConnections { path: "/group".into() }));
    assert_eq!(client.state(), ConnectionState::Connected);

    hog.close().await;
    eventually("the member joins", async || member.joined().await.is_ok()).await;
}

#[tokio::test]
async fn renewals_put_no_failure_in_the_audit_log_when_the_root_is_closed() {
    let server = Server::builder().property("zookeeper.audit.enable", true).start().await;
    let proxy = Proxy::start(server.address()).await;
    let client = short_lived(builder(proxy.connect_string())).namespace("shop").connect().await.unwrap();
    client.create("/open", b"", CreateMode::Persistent).await.unwrap();
    let admin = zookeeper_client::Client::connect(&server.connect_string()).await.unwrap();
    admin.auth("digest", b"admin:secret").await.unwrap();
    admin.set_acl("/", &Acls::creator_all(), None).await.unwrap();

    let guard = take(&mutex(&client)).await;
    let failures = || server.output().matches("result=failure").count();
    let before = failures();
    proxy.take_requests();
    let renewals = || proxy.requests().iter().filter(|request| request.has(Op::Check)).count();
    eventually("the lease is renewed", async || renewals() > 2).await;
    assert!(guard.is_held());
    assert_eq!(failures(), before);

    // The log does show this client's failures.
    client.without_namespace().create("/closed", b"", CreateMode::Persistent).await.unwrap_err();
    eventually("the failure is logged", async || failures() > before).await;
}

#[tokio::test]
async fn a_heartbeat_that_an_overloaded_server_turns_away_does_not_drop_the_connection() {
    let server = Server::builder()
        .property("zookeeper.request_throttle_max_requests", 1)
        .property("zookeeper.throttled_op_wait_time", 1)
        .start()
        .await;
    let proxy = Proxy::start(server.address()).await;
    let client =
        builder(proxy.connect_string()).session_timeout(Duration::from_secs(8)).connect().await.unwrap();
    let crowd = zookeeper_client::Client::connect(&server.connect_string()).await.unwrap();
    let throttled = Cell::new(0);
    let flood = async || {
        loop {
            let answer = crowd.check_stat("/").await;
            throttled.set(throttled.get() + usize::from(answer == Err(zookeeper_client::Error::Throttled)));
        }
    };
    tokio::select! {
        _ = join_all((0..500).map(|_| flood())) => {}
        () = eventually("heartbeats are sent", async || count(&proxy, Op::Sync) > 4) => {}
    }
    assert!(throttled.get() > 0);
    assert_eq!((client.state(), count(&proxy, Op::Connect)), (ConnectionState::Connected, 1));
}
