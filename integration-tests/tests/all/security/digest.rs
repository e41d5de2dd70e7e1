use zookeeper_recipes::{
    Client, Config, CreateMode, Credentials, DeleteOptions, Error, InterProcessMutex, Result, path,
};
use zookeeper_testkit::Proxy;

use super::{PASSWORD, keeps_its_identity, logged_by, reconnect, shows_password};
use crate::support::{Attempt, World, builder};

async fn log_in(world: &World, user: &str, password: &str) -> Client {
    let builder = builder(world.server.connect_string()).namespace(&world.namespace);
    builder.credentials(Credentials::digest(user, password)).connect().await.unwrap()
}

#[track_caller]
fn assert_denied<T>(result: Result<T>) {
    let error = result.err();
    assert!(matches!(error, Some(Error::NoAuth { .. })), "{error:?}");
}

#[tokio::test]
async fn digest_lasts_through_a_reconnect_and_a_new_session() {
    let world = World::new().await;
    let proxy = Proxy::start(world.server.address()).await;
    let ann = builder(proxy.connect_string()).credentials(Credentials::digest("ann", PASSWORD));
    keeps_its_identity(ann, &proxy, "digest:ann:<secret>", &world.witness).await;
}

#[tokio::test]
async fn a_stranger_can_neither_take_nor_break_nor_revoke_the_lock() {
    let world = World::new().await;
    let mutex = InterProcessMutex::new(&log_in(&world, "ann", PASSWORD).await, "/a/lock").unwrap();
    let guard = mutex.lock().await.unwrap();
    let node = path::join("/a/lock", path::split(&mutex.participants().await.unwrap()[0].node).1);

    let strangers =
        [world.client().await, log_in(&world, "bob", PASSWORD).await, log_in(&world, "ann", "wrong").await];
    for stranger in &strangers {
        let theirs = InterProcessMutex::new(stranger, "/a/lock").unwrap();
        assert_denied(theirs.try_lock().await);
        assert_denied(theirs.lock().await);
        assert_denied(theirs.revoke().await);
        assert_denied(stranger.set(&node, b"__REVOKE__").await);
        assert_denied(stranger.delete(&node).await);
        assert_denied(stranger.delete_with("/a", DeleteOptions::new().recursive()).await);
        assert_denied(stranger.create("/a/lock/first", b"", CreateMode::Ephemeral).await);
    }
    let participants = mutex.participants().await.unwrap();
    assert!(guard.is_held() && participants.len() == 1 && !participants[0].is_revoked());

    guard.unlock().await.unwrap();
    for stranger in &strangers {
        assert_denied(InterProcessMutex::new(stranger, "/a/lock").unwrap().lock().await);
        assert_denied(InterProcessMutex::new(stranger, "/unused").unwrap().lock().await);
    }
}

#[tokio::test]
async fn a_replica_with_the_password_in_a_file_shares_the_lock() {
    let world = World::new().await;
    let saved = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&saved, format!("\u{feff}{PASSWORD}\r\n")).unwrap();
    let config = Config::from_vars([
        ("ZOOKEEPER_HOSTS", &*world.server.connect_string()),
        ("ZOOKEEPER_NAMESPACE", &world.namespace),
        ("ZOOKEEPER_USER", "ann"),
        ("ZOOKEEPER_PASSWORD_FILE", saved.path().to_str().unwrap()),
    ]);
    let replica = config.unwrap().builder().unwrap().start().unwrap();
    let second = InterProcessMutex::new(&replica, "/lock").unwrap();
    let first = InterProcessMutex::new(&log_in(&world, "ann", PASSWORD).await, "/lock").unwrap();

    let guard = first.lock().await.unwrap();
    assert!(second.try_lock().await.is_busy());
    guard.unlock().await.unwrap();
    drop(second.try_lock().await.unwrap());
}

#[tokio::test]
async fn the_password_reaches_no_log() {
    let work = async {
        let world = World::new().await;
        let credentials = Credentials::digest("ann", PASSWORD);
        let (client, proxy) = world.proxied_with(|builder| builder.credentials(credentials)).await;
        reconnect(&client, &proxy).await;
        client.close().await;
    };
    if let Some(log) = logged_by(work).await {
        assert!(!shows_password(&log), "{log}");
    }
}
