//! What follows a loss.

use std::time::{Duration, Instant};

use zookeeper_recipes::{Client, DeleteOptions, Error, Hold, InterProcessMutex, Result};
use zookeeper_testkit::{Proxy, eventually};

use super::{Cut, succeeds_after_warning};
use crate::support::stage::{LOCK, LONG_SLICE, Waiter, mutex, queue, take};
use crate::support::{World, soon};

/// Leaves seconds between the end of a lease and that of its session.
const T: Duration = Duration::from_secs(8);

fn assert_lost(result: Result<()>) {
    assert!(matches!(&result, Err(Error::LockLost { path, .. }) if path == LOCK), "{result:?}");
}

async fn mortal(world: &World) -> (Client, Proxy) {
    world.proxied_with(|builder| builder.session_timeout(T)).await
}

/// Makes the lease lapse, and lets the session live.
async fn lapse(proxy: &Proxy, hold: &Hold) {
    Cut::Reset.apply(proxy);
    soon(hold.lost()).await;
    proxy.heal();
}

/// The time is that of the quickest round, since a busy machine can only add to it.
#[tokio::test]
async fn a_holder_whose_new_node_is_deleted_is_told_within_a_second() {
    let world = World::new().await;
    let mutex = mutex(&world.client().await);
    let mut quickest = Duration::MAX;
    for _ in 0..5 {
        let guard = take(&mutex).await;
        world.evict(0).await;
        let deleted = Instant::now();
        soon(guard.lost()).await;
        quickest = quickest.min(deleted.elapsed());
        assert_lost(guard.unlock().await);
    }
    assert!(quickest < Duration::from_secs(1), "{quickest:?}");
}

#[tokio::test]
async fn a_holder_whose_node_is_deleted_during_an_outage_is_told_after_it() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let guard = take(&mutex(&client)).await;
    world.await_own_watch(&queue(&world.witness).await[0]).await;

    Cut::Reset.apply(&proxy);
    world.evict(0).await;
    proxy.heal();
    soon(guard.lost()).await;
    assert!(guard.unlock().await.unwrap_err().to_string().contains("deleted"));
}

#[tokio::test]
async fn with_lock_drops_its_body_when_its_node_is_deleted() {
    let world = World::new().await;
    let mutex = mutex(&world.client().await);
    let body = |_| async {
        world.evict(0).await;
        std::future::pending().await
    };
    assert_lost(soon(mutex.with_lock(body)).await);
}

#[tokio::test]
async fn a_waiter_whose_node_is_deleted_queues_again() {
    let world = World::new().await;
    let guard = take(&mutex(&world.witness)).await;
    let evicted = world.enqueue(&mutex(&world.client().await)).await;
    let other = world.enqueue(&mutex(&world.client().await)).await;

    world.evict(1).await;
    world.await_nodes(LOCK, 3).await;
    guard.unlock().await.unwrap();
    let guard = other.granted().await;
    evicted.stays_out().await;
    guard.unlock().await.unwrap();
    evicted.granted().await.unlock().await.unwrap();
}

#[tokio::test]
async fn a_loss_is_final_though_the_session_survives() {
    let world = World::new().await;
    let (client, proxy) = mortal(&world).await;
    let mut mutex = mutex(&client);
    mutex.acquire().await.unwrap();
    mutex.acquire().await.unwrap();
    let hold = mutex.hold().unwrap();

    lapse(&proxy, &hold).await;
    // A write starts a new lease.
    world.make_directory("/other").await;
    client.set("/other", b"").await.unwrap();
    assert_eq!(proxy.session_ids().len(), 1);

    assert!(!hold.is_held() && !mutex.is_acquired_in_this_process());
    assert_eq!(mutex.hold_count(), 0);
    assert_lost(mutex.acquire().await);
    assert_lost(mutex.release().await);
    assert_lost(mutex.release().await);
    world.await_nodes(LOCK, 0).await;
    assert!(!mutex.is_acquired_in_this_process());
}

#[tokio::test]
async fn a_task_that_was_given_lock_lost_can_acquire_afresh() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let mut mutex = mutex(&client);
    mutex.acquire().await.unwrap();
    let old = mutex.hold().unwrap();
    proxy.expire_sessions().await;
    soon(old.lost()).await;

    assert_lost(mutex.acquire().await);
    soon(mutex.acquire()).await.unwrap();
    assert_eq!(mutex.hold_count(), 1);
    assert!(mutex.hold().unwrap().token() > old.token() && !old.is_held());
    mutex.release().await.unwrap();
    assert!(world.nodes(LOCK).await.is_empty());
}

#[tokio::test]
async fn a_release_that_the_session_does_not_outlive_is_unconfirmed_however_late_its_caller_wakes() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let mutex = mutex(&client);
    let mut unlock = Box::pin(take(&mutex).await.unlock());
    Cut::Reset.apply(&proxy);
    eventually("the link is down", async || !client.state().is_connected()).await;
    assert!(futures::poll!(&mut unlock).is_pending());

    proxy.expire_sessions().await;
    proxy.heal();
    let _afresh = take(&mutex).await;
    let result = unlock.await;
    assert!(matches!(&result, Err(Error::ConnectionLoss { path, .. }) if path == LOCK), "{result:?}");
}

#[tokio::test]
async fn a_lost_hold_that_is_never_released_gives_way_to_another_process() {
    let world = World::new().await;
    never_released(&world, |_| mutex(&world.witness)).await;
}

#[tokio::test]
async fn a_lost_hold_that_is_never_released_gives_way_to_another_task() {
    never_released(&World::new().await, Clone::clone).await;
}

async fn never_released(world: &World, rival: impl FnOnce(&InterProcessMutex) -> InterProcessMutex) {
    let (client, proxy) = mortal(world).await;
    let mutex = mutex(&client).time_slice(LONG_SLICE);
    let guard = take(&mutex).await;
    let successor = Waiter::ask(&rival(&mutex)).await;
    // The node goes T/5 after the loss, and this task may hear of the loss late.
    tokio::join!(lapse(&proxy, &guard), succeeds_after_warning(&guard, successor, T / 20));
    assert_eq!(proxy.session_ids().len(), 1);
}

#[tokio::test]
async fn tokens_rise_across_tasks_clients_sessions_and_directories() {
    let world = World::new().await;
    world.make_directory(LOCK).await;
    let (client, proxy) = world.proxied().await;
    let (ours, theirs) = (mutex(&client).time_slice(LONG_SLICE), mutex(&world.witness));
    let mut tokens = Vec::new();
    for round in 0..4 {
        // Enough hand-overs for the count to gain a digit.
        let mut guard = take(&ours).await;
        for _ in 0..20 {
            let next = Waiter::ask(&ours).await;
            tokens.push(guard.token());
            drop(guard);
            guard = next.granted().await;
        }
        tokens.push(guard.token());
        guard.unlock().await.unwrap();
        tokens.push(theirs.with_lock(async |hold| hold.token()).await.unwrap());

        if round % 2 == 0 {
            proxy.expire_sessions().await;
            eventually("there is a new session", async || proxy.session_ids().len() > 1).await;
        } else {
            world.witness.delete_with(LOCK, DeleteOptions::new().recursive()).await.unwrap();
            world.make_directory(LOCK).await;
        }
    }
    assert!(tokens.is_sorted_by(|a, b| a < b && a.to_string() < b.to_string()), "{tokens:?}");
}

#[tokio::test]
async fn a_dropped_guard_does_not_use_up_the_news_of_a_loss() {
    let world = World::new().await;
    let mut mutex = mutex(&world.client().await);
    mutex.acquire().await.unwrap();
    let inner = mutex.lock().await.unwrap();
    world.evict(0).await;
    soon(inner.lost()).await;
    drop(inner);
    assert_lost(soon(mutex.acquire()).await);
}

#[tokio::test]
async fn a_waiter_that_gives_up_on_servers_too_slow_for_a_lease_leaves_the_queue() {
    let world = World::new().await;
    let (client, proxy) = mortal(&world).await;
    let holder = take(&mutex(&world.client().await)).await;
    let waiter = world.enqueue(&mutex(&client)).await;

    // At a round trip of T/5 it can have a lease for a while, but cannot keep it up.
    eventually("the client has asked for the tick", async || proxy.probe_count() > 0).await;
    tokio::time::sleep(T / 20).await;
    proxy.delay(T / 10);
    let sent = proxy.requests().len();
    eventually("heartbeats have been slow", async || proxy.requests().len() > sent + 3).await;
    holder.unlock().await.unwrap();
    // It has had one answer since its turn came, and needs three to give up by itself.
    tokio::time::sleep(T * 2 / 5).await;
    assert!(waiter.is_waiting());
    waiter.cancel().await;
    world.await_nodes(LOCK, 0).await;
}
