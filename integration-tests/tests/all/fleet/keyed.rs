//! Keyed read-write locks and semaphores.

use std::time::Duration;

use zookeeper_recipes::{Error, KeyedMutex, KeyedReadWriteLock, KeyedSemaphore};

use crate::support::stage::{Waiter, cycle, take};
use crate::support::{Attempt, World};

#[tokio::test]
async fn each_key_has_its_own_read_write_lock() {
    let world = World::new().await;
    let [ours, theirs] = [&world.witness, &world.client().await]
        .map(|client| KeyedReadWriteLock::new(client, "/files").unwrap());
    let _reading = take(ours.get("a/b").unwrap().read_lock()).await;
    let [same, other] = ["a/b", "a"].map(|key| theirs.get(key).unwrap());
    assert!(same.write_lock().try_lock().await.is_busy());
    assert!(!same.read_lock().try_lock().await.is_busy());
    assert!(!other.write_lock().try_lock().await.is_busy());
}

#[tokio::test]
async fn each_key_has_its_own_permits() {
    let world = World::new().await;
    let [ours, theirs] = [&world.witness, &world.client().await]
        .map(|client| KeyedSemaphore::new(client, "/exports", 2).unwrap());
    let _permits = ours.get("leases").unwrap().acquire(2).await.unwrap();
    assert!(theirs.get("leases").unwrap().try_acquire(1).await.is_busy());
    assert!(!theirs.get("locks").unwrap().try_acquire(2).await.is_busy());
    assert!(matches!(KeyedSemaphore::new(&world.witness, "/exports", 0), Err(Error::InvalidSetting { .. })));
}

#[tokio::test]
async fn every_lock_is_configured() {
    let world = World::new().await;
    let orders = KeyedMutex::new(&world.witness, "/orders").unwrap().configure(|lock| lock.strict());
    let order = || orders.get("7").unwrap();
    let _held = take(&order()).await;
    let _waiters = (Waiter::ask(&order()).await, Waiter::ask(&order()).await);
    world.await_nodes("/orders/7", 3).await;
}

#[tokio::test]
async fn a_kept_node_serves_the_next_handle_to_its_key() {
    let (world, hour) = (World::new().await, Duration::from_secs(3600));
    let carts = KeyedMutex::new(&world.witness, "/carts").unwrap().keep_for(hour);
    let files = KeyedReadWriteLock::new(&world.witness, "/files").unwrap().keep_for(hour);
    let mut nodes = Vec::new();
    for _ in 0..2 {
        cycle(&carts.get("ann").unwrap()).await;
        cycle(files.get("ann").unwrap().read_lock()).await;
        nodes.push([world.nodes("/carts/ann").await, world.nodes("/files/ann").await].concat());
    }
    assert!(nodes[0].len() == 2 && nodes[0] == nodes[1], "{nodes:?}");
}
