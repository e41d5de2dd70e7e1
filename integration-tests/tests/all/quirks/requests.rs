//! Requests that `zookeeper-client` would send late, wait on for ever, or send though they are doomed.

use zookeeper_recipes::{
    ConnectionState, CreateMode, Error, InterProcessMutex, MAX_REQUEST_BYTES, Transaction,
};
use zookeeper_testkit::{Op, Proxy, eventually};

use crate::loss::{Cut, short_lived};
use crate::support::stage::{A_WHILE, LOCK, mutex, take, work};
use crate::support::{World, builder, soon};

#[tokio::test]
async fn a_write_that_is_given_up_during_an_outage_is_not_sent_after_it() {
    let world = World::new().await;
    world.make_directory("/node").await;
    let (client, proxy) = world.proxied().await;
    Cut::Reset.apply(&proxy);
    eventually("the cut is noticed", async || client.state() == ConnectionState::Suspended).await;

    assert!(tokio::time::timeout(A_WHILE, client.set("/node", b"late")).await.is_err());
    proxy.heal();
    assert_eq!(soon(client.get("/node")).await.unwrap().0, b"");
}

#[tokio::test]
async fn a_request_that_is_never_answered_is_made_again_on_another_connection() {
    let world = World::new().await;
    world.make_directory("/node").await;
    let (client, proxy) = world.proxied_with(short_lived).await;
    let _trap = proxy.hold_reply(|request| request.has(Op::GetData));
    assert_eq!(soon(client.get("/node")).await.unwrap().0, b"");
    assert!(proxy.connection_count() > 1);
}

#[tokio::test]
async fn a_close_and_a_reset_alike_leave_a_write_in_doubt_and_have_a_read_retried() {
    for end in [Proxy::disconnect, Proxy::reset] {
        let world = World::new().await;
        world.make_directory("/node").await;
        let (client, proxy) = world.proxied().await;
        let trap = proxy.hold_reply(|request| request.has(Op::SetData));
        let write = client.commit(Transaction::new().set("/node", b"once"));
        let read = async {
            trap.sprung().await;
            client.get("/node").await
        };
        let cut = async {
            let is_sent = async || proxy.requests().iter().any(|request| request.has(Op::GetData));
            eventually("the read is in flight", is_sent).await;
            end(&proxy);
        };
        let (written, read, ()) = tokio::join!(write, read, cut);
        assert!(matches!(written, Err(Error::OutcomeUnknown { .. })), "{written:?}");
        assert_eq!(read.unwrap().1.version, 1);
    }
}

#[tokio::test]
async fn paths_that_only_the_server_would_refuse_are_refused_before_they_are_sent() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    work(&proxy);
    for path in ["/a/.", "/a/..", "/a/\u{1F512}"] {
        let created = client.create(path, b"", CreateMode::Persistent).await;
        assert!(matches!(created, Err(Error::InvalidPath { .. })), "{created:?}");
        assert!(matches!(InterProcessMutex::new(&client, path), Err(Error::InvalidPath { .. })));
    }
    assert_eq!(work(&proxy), []);
}

#[tokio::test]
async fn no_request_is_large_enough_to_close_the_connection() {
    let world = World::new().await;
    world.make_directory("/node").await;
    let (client, proxy) = world.proxied().await;
    let guard = take(&mutex(&client)).await;
    let data = vec![0; 1 << 20];

    client.set("/node", &data[..MAX_REQUEST_BYTES - 100]).await.unwrap();
    let halves = Transaction::new().set("/node", &data[1 << 19..]).set("/node", &data[1 << 19..]);
    let long_path = format!("/{}", "a".repeat(1 << 20));
    let refusals = [
        client.set("/node", &data).await.map(drop),
        client.create("/other", &data, CreateMode::Persistent).await.map(drop),
        guard.commit(halves).await.map(drop),
        soon(async { InterProcessMutex::new(&client, &long_path)?.acquire().await }).await,
    ];
    for refusal in refusals {
        assert!(matches!(refusal, Err(Error::TooLarge { .. } | Error::InvalidPath { .. })));
    }
    assert_eq!(proxy.handshake_count(), 1);
}

#[tokio::test]
async fn a_chroot_is_created_on_demand() {
    let world = World::new().await;
    let hosts = format!("{}/{}/chroot", world.server.connect_string(), world.namespace);
    let client = builder(hosts).connect().await.unwrap();
    let _guard = take(&mutex(&client)).await;
    assert_eq!(world.nodes(&format!("/chroot{LOCK}")).await.len(), 1);
}
