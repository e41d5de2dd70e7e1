//! Sessions that end under a holder or a waiter.

use std::fs;
use std::path::{Path, PathBuf};

use zookeeper_recipes::{ConnectionState, CreateMode, FencingToken};
use zookeeper_testkit::{Proxy, Server, eventually};

use crate::loss::pauses::{await_pause, child_client, resume, start_child};
use crate::loss::{Cut, short_lived};
use crate::support::stage::{LOCK, Waiter, joins_queue, mutex, queue, take};
use crate::support::{World, builder};

#[tokio::test]
async fn a_partitioned_holder_is_told_before_its_successor_is_granted() {
    Cut::Partition.warns_the_holder_in_time().await;
}

/// Writes to a store that remembers the greatest token, and says whether it was accepted.
fn store(file: &Path, token: FencingToken) -> bool {
    let is_current = fs::read_to_string(file).unwrap() <= token.to_string();
    is_current && fs::write(file, token.to_string()).is_ok()
}

#[tokio::test]
async fn a_holder_stopped_past_its_session_sees_the_loss_at_once_and_is_fenced() {
    if let Some(client) = child_client().await {
        let file = PathBuf::from(String::from_utf8(client.get("/store").await.unwrap().0).unwrap());
        let mutex = mutex(&client);
        let guard = take(&mutex).await;
        assert!(store(&file, guard.token()));
        await_pause();
        assert!(!guard.is_held() && !mutex.is_acquired_in_this_process());
        return assert!(!store(&file, guard.token()));
    }
    let (world, file) = (World::new().await, tempfile::NamedTempFile::new().unwrap());
    let name = file.path().to_str().unwrap().as_bytes();
    world.witness.create("/store", name, CreateMode::Persistent).await.unwrap();
    let mut child = start_child(&world);
    child.expect("ready").await;

    child.signal("STOP");
    let successor = take(&mutex(&world.witness)).await;
    assert!(store(file.path(), successor.token()));
    resume(&mut child).await;
    child.passes().await;
}

#[tokio::test]
async fn a_waiter_whose_session_expired_gets_no_grant_on_its_dead_node() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let guard = take(&mutex(&world.witness)).await;
    let expired = world.enqueue(&mutex(&client)).await;
    let third = world.enqueue(&mutex(&world.client().await)).await;

    proxy.refuse();
    proxy.expire_sessions().await;
    guard.unlock().await.unwrap();
    let guard = third.granted().await;
    proxy.heal();
    world.await_nodes(LOCK, 2).await;
    expired.stays_out().await;

    guard.unlock().await.unwrap();
    let _guard = expired.granted().await;
    assert_eq!(queue(&world.witness).await[0].session_id, proxy.session_ids()[1]);
}

/// A restarted server gives every session a full timeout more, so the node outlives the client's patience.
#[tokio::test]
async fn a_new_session_never_adopts_the_node_of_the_old_one() {
    let server = Server::start().await;
    let proxy = Proxy::start(server.address()).await;
    let witness = builder(server.connect_string()).connect().await.unwrap();
    let client = short_lived(builder(proxy.connect_string())).connect().await.unwrap();
    witness.create(LOCK, b"", CreateMode::Persistent.with_parents()).await.unwrap();

    proxy.refuse();
    let trap = proxy.lose_reply(joins_queue);
    let waiter = Waiter::ask(&mutex(&client)).await;
    trap.sprung().await;
    let old = queue(&witness).await.remove(0);
    server.stop().await;
    eventually("the session is given up", async || client.state() == ConnectionState::Lost).await;
    server.restart().await;
    proxy.heal();

    let _guard = waiter.granted().await;
    let [new] = &queue(&witness).await[..] else { panic!("the old node is still there") };
    assert!(new.node != old.node && new.session_id != old.session_id);
}
