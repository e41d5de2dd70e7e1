use zookeeper_client::SessionState;
use zookeeper_testkit::{Op, eventually};

use crate::{EPHEMERAL, PERSISTENT, Scene, connect, exists, scene};

#[tokio::test]
async fn lost_reply_was_applied_and_lost_request_was_not() {
    let Scene { proxy, client, witness } = scene().await;
    let request = proxy.lose_request(|request| request.has_on(Op::Create, "lost-request"));
    let reply = proxy.lose_reply(|request| request.has(Op::Create));

    client.create("/lost-reply", b"", &PERSISTENT).await.unwrap_err();
    assert_eq!(reply.sprung().await.paths, ["/lost-reply"]);
    assert!(exists(&witness, "/lost-reply").await);
    assert!(!request.has_sprung());

    client.create("/lost-request", b"", &PERSISTENT).await.unwrap_err();
    request.sprung().await;
    client.create("/lost-request", b"", &PERSISTENT).await.expect("neither applied nor lost again");
}

#[tokio::test]
async fn held_request_is_applied_only_when_released() {
    let Scene { proxy, client, witness } = scene().await;
    let trap = proxy.hold_request(|request| request.has(Op::Create));
    let create = client.create("/held-request", b"", &PERSISTENT);
    trap.sprung().await;
    witness.sync("/").await.unwrap();
    assert!(!exists(&witness, "/held-request").await);
    trap.release();
    create.await.unwrap();
}

#[tokio::test]
async fn held_reply_keeps_later_events_behind_it_until_the_trap_is_dropped() {
    let Scene { proxy, client, witness } = scene().await;
    let trap = proxy.hold_reply(|request| request.watch);
    let watching = client.check_and_watch_stat("/held-reply");
    trap.sprung().await;
    witness.create("/held-reply", b"", &PERSISTENT).await.unwrap();
    witness.sync("/").await.unwrap();
    assert_eq!(proxy.event_count(), 0);

    drop(trap);
    let (stat, watcher) = watching.await.unwrap();
    assert_eq!(stat, None);
    watcher.changed().await;
    assert_eq!(proxy.event_count(), 1);
}

#[tokio::test]
async fn every_session_expires_every_time() {
    let Scene { proxy, client, witness } = scene().await;
    let mut clients = vec![client];
    for _ in 0..10 {
        let client = connect(&proxy.connect_string()).await;
        client.create("/expiring", b"", &EPHEMERAL).await.unwrap();
        clients.push(client);
        proxy.expire_sessions().await;
        assert!(!exists(&witness, "/expiring").await);
    }
    let expired = async || clients.iter().all(|client| client.state() == SessionState::Expired);
    eventually("the clients are told", expired).await;
    let ids: Vec<_> = clients.iter().map(|client| client.session_id().0).collect();
    assert_eq!(proxy.session_ids(), ids);
}
