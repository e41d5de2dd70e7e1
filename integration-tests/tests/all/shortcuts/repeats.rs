//! The node that follows our last one has nobody ahead.

use zookeeper_recipes::{InterProcessMutex, OwnedLockGuard};
use zookeeper_testkit::Proxy;

use super::{CYCLES, costs_two_requests_each};
use crate::loss::Cut;
use crate::support::stage::{LOCK, Waiter, cycle, joins_queue, mutex, take};
use crate::support::{Attempt, World};

/// How many cycles a client needs to earn the shortcut.
const WARM_UP: usize = 2;

async fn habit() -> (World, InterProcessMutex, Proxy) {
    let world = World::new().await;
    world.make_directory(LOCK).await;
    let (client, proxy) = world.proxied().await;
    let mutex = mutex(&client);
    for _ in 0..WARM_UP {
        cycle(&mutex).await;
    }
    (world, mutex, proxy)
}

/// Makes the directory anew, and holds the lock with the number that the habit last had.
async fn usurp(world: &World) -> OwnedLockGuard {
    world.witness.delete(LOCK).await.unwrap();
    world.make_directory(LOCK).await;
    let mutex = mutex(&world.witness);
    for _ in 1..WARM_UP {
        cycle(&mutex).await;
    }
    take(&mutex).await
}

async fn waits_for(guard: OwnedLockGuard, waiter: Waiter, world: &World) {
    world.await_nodes(LOCK, 2).await;
    waiter.stays_out().await;
    guard.unlock().await.unwrap();
    waiter.granted().await.unlock().await.unwrap();
}

#[tokio::test]
async fn the_same_lock_again_takes_two_requests_a_cycle() {
    let (_world, mutex, proxy) = habit().await;
    costs_two_requests_each(&proxy, &vec![mutex; CYCLES]).await;
}

#[tokio::test]
async fn a_repeat_waits_for_whoever_came_in_between() {
    let (world, ours, _proxy) = habit().await;
    let guard = take(&mutex(&world.witness)).await;
    waits_for(guard, Waiter::ask(&ours).await, &world).await;
}

#[tokio::test]
async fn a_repeat_does_not_follow_on_from_a_try_that_failed() {
    let (world, mut ours, _proxy) = habit().await;
    let _guard = take(&mutex(&world.witness)).await;
    for _ in 0..4 {
        assert!(ours.try_acquire().await.is_busy());
    }
}

#[tokio::test]
async fn a_repeat_waits_in_a_re_created_directory_with_the_same_count() {
    let (world, ours, _proxy) = habit().await;
    let guard = usurp(&world).await;
    waits_for(guard, Waiter::ask(&ours).await, &world).await;
}

#[tokio::test]
async fn a_repeat_waits_in_a_directory_that_is_re_created_under_its_request() {
    let (world, ours, proxy) = habit().await;
    let trap = proxy.hold_request(joins_queue);
    let waiter = Waiter::ask(&ours).await;
    trap.sprung().await;
    let guard = usurp(&world).await;
    trap.release();
    waits_for(guard, waiter, &world).await;
}

#[tokio::test]
async fn a_repeat_waits_in_a_directory_that_was_re_created_during_an_outage() {
    let (world, ours, proxy) = habit().await;
    Cut::Reset.apply(&proxy);
    let guard = usurp(&world).await;
    proxy.heal();
    waits_for(guard, Waiter::ask(&ours).await, &world).await;
}

/// The watch that would vouch for the old directory is set on the new one.
#[tokio::test]
async fn a_repeat_waits_in_a_directory_that_was_re_created_before_it_was_watched() {
    let world = World::new().await;
    world.make_directory(LOCK).await;
    let (client, proxy) = world.proxied().await;
    let ours = mutex(&client);
    for _ in 1..WARM_UP {
        cycle(&ours).await;
    }
    let trap = proxy.hold_request(|request| request.watch && request.paths[0].ends_with(LOCK));
    drop(take(&ours).await);
    trap.sprung().await;

    world.evict(0).await;
    let guard = usurp(&world).await;
    trap.release();
    waits_for(guard, Waiter::ask(&ours).await, &world).await;
}
