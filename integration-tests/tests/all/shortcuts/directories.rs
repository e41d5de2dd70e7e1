//! A new directory is made along with its first node, and tidied away later.

use zookeeper_recipes::{Client, CreateMode, Error};
use zookeeper_testkit::{Op, Proxy, eventually};

use super::{CYCLES, costs_two_requests_each, untimed};
use crate::support::stage::{LOCK, cycle, mutex, mutex_at, take};
use crate::support::{Attempt, World};

async fn setting() -> (World, Client, Proxy) {
    let world = World::new().await;
    world.make_directory("/locks").await;
    let (client, proxy) = world.proxied().await;
    (world, client, proxy)
}

fn deletes(proxy: &Proxy, directory: &str) -> bool {
    let mut ops = proxy.requests().into_iter().flat_map(|request| request.ops);
    ops.any(|op| op.op == Op::Delete && op.paths[0].ends_with(directory))
}

/// Waits until the client has tidied what it was done with before the call.
async fn await_tidying(client: &Client, proxy: &Proxy) {
    cycle(&mutex_at(client, "/locks/last")).await;
    eventually("a later directory is tidied", async || deletes(proxy, "/locks/last")).await;
    client.sync().await.unwrap();
}

#[tokio::test]
async fn a_new_path_takes_two_requests_a_cycle() {
    let (_world, client, proxy) = setting().await;
    let mutexes = Vec::from_iter((0..CYCLES).map(|n| mutex_at(&client, &format!("/locks/{n}"))));
    costs_two_requests_each(&proxy, &mutexes).await;
}

#[tokio::test]
async fn a_client_that_finds_directories_in_place_stops_trying_to_make_them() {
    let (world, client, proxy) = setting().await;
    for n in 0..CYCLES {
        let path = format!("/locks/{n}");
        world.make_directory(&path).await;
        cycle(&mutex_at(&client, &path)).await;
    }
    assert_eq!(untimed(&proxy).iter().filter(|r| r.has(Op::CreateContainer)).count(), 1);
}

#[tokio::test]
async fn a_client_that_loses_the_race_to_make_the_directory_waits() {
    let (world, client, proxy) = setting().await;
    let trap = proxy.hold_request(|request| request.has(Op::CreateContainer));
    let mut ours = mutex(&client);
    let (tried, _guard) = tokio::join!(ours.try_acquire(), async {
        trap.sprung().await;
        let guard = take(&mutex(&world.witness)).await;
        trap.release();
        guard
    });
    assert!(tried.is_busy());
}

#[tokio::test]
async fn the_directories_that_a_client_made_are_tidied_but_not_on_release() {
    let (world, client, proxy) = setting().await;
    let mutex = mutex_at(&client, "/locks/orders/7");
    cycle(&mutex).await;
    assert!(!deletes(&proxy, "/locks/orders/7"));

    drop(mutex);
    eventually("both levels are deleted", async || deletes(&proxy, "/locks/orders")).await;
    world.await_nodes("/locks", 0).await;
}

#[tokio::test]
async fn a_directory_that_is_in_use_survives_tidying() {
    let (world, client, proxy) = setting().await;
    cycle(&mutex(&client)).await;
    let guard = take(&mutex(&world.witness)).await;
    await_tidying(&client, &proxy).await;
    assert!(mutex(&client).try_acquire().await.is_busy());
    guard.unlock().await.unwrap();
}

#[tokio::test]
async fn a_directory_that_someone_else_made_is_neither_written_nor_deleted() {
    let (world, client, proxy) = setting().await;
    world.make_directory(LOCK).await;
    let before = world.witness.set(LOCK, b"theirs").await.unwrap();
    cycle(&mutex(&client)).await;
    await_tidying(&client, &proxy).await;

    let (data, after) = world.witness.get(LOCK).await.unwrap();
    assert_eq!((&data[..], after.mzxid), (&b"theirs"[..], before.mzxid));
}

/// The server reaps our directory while the handle lives on, and someone else puts a node in its place.
async fn replaced_and_written(times: usize) {
    let (world, client, proxy) = setting().await;
    let mutex = mutex(&client);
    cycle(&mutex).await;
    assert!(matches!(world.witness.delete(LOCK).await, Ok(()) | Err(Error::NoNode { .. })));
    world.witness.create(LOCK, b"theirs", CreateMode::Persistent).await.unwrap();
    for _ in 0..times {
        world.witness.set(LOCK, b"theirs").await.unwrap();
    }

    drop(mutex);
    await_tidying(&client, &proxy).await;
    assert_eq!(world.witness.get(LOCK).await.unwrap().0, b"theirs");
}

#[tokio::test]
async fn a_directory_that_someone_else_re_created_is_not_deleted() {
    replaced_and_written(0).await;
}

#[tokio::test]
async fn a_directory_that_someone_else_re_created_and_wrote_to_is_not_deleted() {
    replaced_and_written(1).await;
}
