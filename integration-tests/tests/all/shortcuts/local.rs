//! The tasks of one client share a node.

use std::time::Duration;

use zookeeper_recipes::{InterProcessMutex, OwnedLockGuard};
use zookeeper_testkit::Proxy;

use super::untimed;
use crate::support::stage::{LOCK, LONG_SLICE, Waiter, mutex, take};
use crate::support::{Attempt, World, soon};

async fn holding(slice: Duration) -> (World, InterProcessMutex, OwnedLockGuard, Proxy) {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let mutex = mutex(&client).time_slice(slice);
    let guard = take(&mutex).await;
    proxy.take_requests();
    (world, mutex, guard, proxy)
}

#[tokio::test]
async fn nesting_takes_no_request() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let mut mutex = mutex(&client);
    mutex.acquire().await.unwrap();
    proxy.take_requests();

    mutex.acquire().await.unwrap();
    mutex.try_acquire().await.unwrap();
    assert_eq!(mutex.with_lock(async |_| mutex.hold_count()).await, Ok(4));
    mutex.lock().await.unwrap().unlock().await.unwrap();
    mutex.release().await.unwrap();
    mutex.release().await.unwrap();
    assert_eq!(untimed(&proxy), []);
}

#[tokio::test]
async fn a_try_beside_a_local_holder_takes_no_request() {
    let (_world, mut mutex, _guard, proxy) = holding(LONG_SLICE).await;
    assert!(mutex.try_acquire().await.is_busy());
    assert_eq!(untimed(&proxy), []);
}

#[tokio::test]
async fn a_thousand_local_waiters_are_served_in_order_on_one_node_with_no_request() {
    let (world, mutex, mut guard, proxy) = holding(LONG_SLICE).await;
    let mut waiters = Vec::new();
    for _ in 0..1000 {
        waiters.push(Waiter::ask(&mutex).await);
    }
    for waiter in waiters {
        let token = guard.token();
        assert!(waiter.is_waiting());
        guard.unlock().await.unwrap();
        guard = waiter.granted().await;
        assert!(guard.token() > token);
    }
    assert_eq!(untimed(&proxy), []);
    assert_eq!(world.nodes(LOCK).await.len(), 1);
}

#[tokio::test]
async fn local_waiters_keep_their_one_node_when_the_first_of_them_quits() {
    let world = World::new().await;
    let guard = take(&mutex(&world.witness)).await;
    let mutex = mutex(&world.client().await);
    let first = world.enqueue(&mutex).await;
    let nodes = world.nodes(LOCK).await;
    let second = Waiter::ask(&mutex).await;

    first.cancel().await;
    second.stays_out().await;
    assert_eq!(world.nodes(LOCK).await, nodes);
    guard.unlock().await.unwrap();
    assert!(second.granted().await.is_held());
}

#[tokio::test]
async fn a_local_waiter_that_cancels_just_as_the_lock_is_passed_to_it_passes_it_on() {
    let (_world, mutex, guard, proxy) = holding(LONG_SLICE).await;
    let mut quitter = Box::pin(mutex.lock_owned());
    assert!(futures::poll!(&mut quitter).is_pending());
    let next = Waiter::ask(&mutex).await;

    guard.unlock().await.unwrap();
    next.stays_out().await;
    drop(quitter);
    let _guard = next.granted().await;
    assert_eq!(untimed(&proxy), []);
}

#[tokio::test]
async fn the_last_local_waiter_that_cancels_just_as_the_lock_is_passed_to_it_frees_it() {
    let (world, ours, guard, _proxy) = holding(LONG_SLICE).await;
    let mut quitter = Box::pin(ours.lock_owned());
    assert!(futures::poll!(&mut quitter).is_pending());
    let rival = world.enqueue(&mutex(&world.witness)).await;

    guard.unlock().await.unwrap();
    drop(quitter);
    let _guard = rival.granted().await;
    assert!(!ours.is_acquired_in_this_process());
}

#[tokio::test]
async fn a_lock_that_is_lost_before_a_local_waiter_wakes_is_not_given_to_it() {
    let (world, ours, guard, _proxy) = holding(LONG_SLICE).await;
    let mut sleeper = Box::pin(ours.lock_owned());
    assert!(futures::poll!(&mut sleeper).is_pending());
    guard.unlock().await.unwrap();

    world.evict(0).await;
    let rival = take(&mutex(&world.witness)).await;
    zookeeper_testkit::eventually("the loss is seen", async || !ours.is_acquired_in_this_process()).await;
    assert!(futures::poll!(&mut sleeper).is_pending());
    let token = rival.token();
    rival.unlock().await.unwrap();
    assert!(soon(sleeper).await.unwrap().token() > token);
}

/// Releases `guard` with a local waiter in line, which asked before another client did.
async fn goes_to_the_back(world: &World, ours: &InterProcessMutex, guard: OwnedLockGuard) {
    let local = Waiter::ask(ours).await;
    let rival = world.enqueue(&mutex(&world.witness)).await;
    guard.unlock().await.unwrap();
    local.stays_out().await;
    rival.granted().await.unlock().await.unwrap();
    assert!(local.granted().await.is_held());
}

#[tokio::test]
async fn a_client_goes_to_the_back_once_its_slice_is_used_up() {
    let slice = Duration::from_millis(10);
    let (world, mutex, guard, _proxy) = holding(slice).await;
    tokio::time::sleep(slice).await;
    goes_to_the_back(&world, &mutex, guard).await;
}

#[tokio::test]
async fn a_client_goes_to_the_back_once_it_has_been_revoked() {
    let (world, mutex, guard, _proxy) = holding(LONG_SLICE).await;
    mutex.revoke().await.unwrap();
    soon(guard.revoked()).await;
    goes_to_the_back(&world, &mutex, guard).await;
}
