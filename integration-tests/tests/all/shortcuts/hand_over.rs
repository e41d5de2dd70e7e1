//! The deletion of the last nodes ahead is the grant.

use std::time::Duration;

use zookeeper_recipes::{Client, OwnedLockGuard};
use zookeeper_testkit::{Direction, Op, Proxy, Request, eventually};

use crate::loss::Cut;
use crate::support::stage::{LOCK, Waiter, mutex, queue, take, work};
use crate::support::{World, soon};

/// A holder, and then each waiter on a client and a proxy of its own.
async fn line_up<const N: usize>(world: &World) -> (OwnedLockGuard, [(Waiter, Client, Proxy); N]) {
    let guard = take(&mutex(&world.witness)).await;
    let mut waiters = Vec::new();
    for _ in 0..N {
        let (client, proxy) = world.proxied().await;
        waiters.push((world.enqueue(&mutex(&client)).await, client, proxy));
    }
    (guard, waiters.try_into().ok().unwrap())
}

/// Releases `guard` while none of the waiter's requests reach the server.
pub(super) async fn pass_in_silence(guard: OwnedLockGuard, (waiter, client, proxy): (Waiter, Client, Proxy)) {
    // However long the queue took to form, the lease is now fresh.
    soon(client.set("/", b"")).await.unwrap();
    proxy.swallow(Direction::Requests);
    work(&proxy);
    guard.unlock().await.unwrap();
    let _guard = waiter.granted().await;
    assert_eq!(work(&proxy), []);
}

/// Asserts that the waiter stays out, and does not spin meanwhile.
async fn rests(waiter: &Waiter, proxy: &Proxy) {
    eventually("the waiter falls silent", async || {
        work(proxy);
        waiter.stays_out().await;
        work(proxy).is_empty()
    })
    .await;
}

#[tokio::test]
async fn no_request_comes_between_the_predecessor_s_deletion_and_the_grant() {
    let world = World::new().await;
    let (guard, [next]) = line_up(&world).await;
    pass_in_silence(guard, next).await;
}

#[tokio::test]
async fn the_second_waiter_needs_no_request_for_either_hand_over() {
    let world = World::new().await;
    let (guard, [first, second]) = line_up(&world).await;
    work(&second.2);
    guard.unlock().await.unwrap();
    let guard = first.0.granted().await;
    second.0.stays_out().await;
    assert_eq!(work(&second.2), []);
    pass_in_silence(guard, second).await;
}

#[tokio::test]
async fn a_waiter_further_back_makes_one_request_one_hand_over_early() {
    let world = World::new().await;
    let (mut guard, [first, second, third]) = line_up(&world).await;
    work(&third.2);
    for waiter in [first.0, second.0] {
        guard.unlock().await.unwrap();
        guard = waiter.granted().await;
    }
    third.0.stays_out().await;
    assert!(matches!(&work(&third.2)[..], [listing] if listing.op == Op::GetChildren));
    pass_in_silence(guard, third).await;
}

#[tokio::test]
async fn a_predecessor_that_quits_during_the_early_listing_lets_nobody_past_the_holder() {
    let world = World::new().await;
    let (guard, [first, second, (third, _client, proxy)]) = line_up(&world).await;
    let listing = proxy.hold_reply(|request| request.op == Op::GetChildren);
    first.0.cancel().await;
    listing.sprung().await;
    second.0.cancel().await;
    world.await_nodes(LOCK, 2).await;
    listing.release();
    third.stays_out().await;

    guard.unlock().await.unwrap();
    assert!(third.granted().await.is_held());
}

#[tokio::test]
async fn a_release_wakes_two_waiters_however_many_there_are() {
    let world = World::new().await;
    let (guard, waiters) = line_up::<6>(&world).await;
    guard.unlock().await.unwrap();
    let mut events = Vec::new();
    for (_, client, proxy) in &waiters {
        client.sync().await.unwrap();
        events.push(proxy.event_count());
    }
    assert_eq!(events, [1, 1, 0, 0, 0, 0]);
}

#[tokio::test]
async fn only_waiters_near_the_front_keep_their_lease_fresh() {
    let world = World::new().await;
    let _guard = take(&mutex(&world.witness)).await;
    let mut line = Vec::new();
    for _ in 0..3 {
        let (client, proxy) =
            world.proxied_with(|builder| builder.session_timeout(Duration::from_secs(15))).await;
        line.push((world.enqueue(&mutex(&client)).await, proxy));
    }
    let count =
        |place: usize, op| line[place].1.requests().iter().filter(|r| r.is_heartbeat() && r.has(op)).count();
    eventually("the first renews", async || count(0, Op::Check) > 0).await;
    eventually("the third only keeps in touch", async || count(2, Op::Sync) > 0).await;
    assert_eq!(count(2, Op::Check), 0);
}

#[tokio::test]
async fn a_quitter_in_mid_queue_lets_nobody_past_the_holder() {
    for quitters in [&[0][..], &[1], &[0, 0], &[1, 0], &[2, 1, 0]] {
        let world = World::new().await;
        let (mut guard, waiters) = line_up::<4>(&world).await;
        let (mut waiters, _proxies): (Vec<_>, Vec<_>) =
            waiters.into_iter().map(|(waiter, _, proxy)| (waiter, proxy)).unzip();
        for &place in quitters {
            waiters.remove(place).cancel().await;
            world.await_nodes(LOCK, 1 + waiters.len()).await;
        }
        waiters[0].stays_out().await;

        while !waiters.is_empty() {
            assert!(waiters.iter().all(Waiter::is_waiting), "after {quitters:?} quit");
            guard.unlock().await.unwrap();
            guard = waiters.remove(0).granted().await;
        }
    }
}

#[tokio::test]
async fn a_revocation_written_to_the_predecessor_is_no_grant() {
    let world = World::new().await;
    let (guard, [next]) = line_up(&world).await;
    assert_eq!(mutex(&world.witness).revoke().await, Ok(1));
    soon(guard.revoked()).await;
    rests(&next.0, &next.2).await;

    guard.unlock().await.unwrap();
    assert!(next.0.granted().await.is_held());
}

#[tokio::test]
async fn a_revocation_written_to_a_predecessor_that_is_still_waiting_is_no_grant() {
    let world = World::new().await;
    let (guard, [first, second]) = line_up(&world).await;
    world.witness.set(&queue(&world.witness).await[1].node, b"__REVOKE__").await.unwrap();
    guard.unlock().await.unwrap();
    let guard = first.0.granted().await;
    rests(&second.0, &second.2).await;

    guard.unlock().await.unwrap();
    assert!(second.0.granted().await.is_held());
}

#[tokio::test]
async fn a_dropped_connection_is_no_grant() {
    let world = World::new().await;
    let (guard, [(waiter, _client, proxy)]) = line_up(&world).await;
    proxy.reset();
    rests(&waiter, &proxy).await;

    Cut::Reset.apply(&proxy);
    guard.unlock().await.unwrap();
    proxy.heal();
    assert!(waiter.granted().await.is_held());
}

#[tokio::test]
async fn a_connection_that_drops_between_the_last_two_hand_overs_is_no_grant() {
    let world = World::new().await;
    let (guard, [first, (second, client, proxy)]) = line_up(&world).await;
    guard.unlock().await.unwrap();
    let guard = first.0.granted().await;
    client.sync().await.unwrap();
    assert_eq!(proxy.event_count(), 1);
    proxy.reset();
    rests(&second, &proxy).await;

    guard.unlock().await.unwrap();
    assert!(second.granted().await.is_held());
}

#[tokio::test]
async fn a_waiter_whose_node_is_deleted_just_before_its_predecessor_s_is_not_granted() {
    // Both events reach the waiter together, so which it looks at first is left to chance.
    for _ in 0..8 {
        let world = World::new().await;
        let (guard, [(evicted, _client, proxy), other]) = line_up(&world).await;
        proxy.stall();
        world.evict(1).await;
        guard.unlock().await.unwrap();
        let guard = other.0.granted().await;
        proxy.heal();
        queues_again(&world, evicted, guard).await;
    }
}

#[tokio::test]
async fn a_waiter_whose_node_is_deleted_before_it_has_set_its_watches_is_not_granted() {
    let world = World::new().await;
    let rival = mutex(&world.witness);
    let guard = take(&rival).await;
    let (client, proxy) = world.proxied().await;
    let trap = proxy.hold_request(|request: &Request| request.watch);
    let evicted = Waiter::ask(&mutex(&client)).await;
    trap.sprung().await;

    world.evict(1).await;
    guard.unlock().await.unwrap();
    let guard = take(&rival).await;
    trap.release();
    queues_again(&world, evicted, guard).await;
}

async fn queues_again(world: &World, evicted: Waiter, guard: OwnedLockGuard) {
    eventually("the waiter has a new node", async || {
        assert!(evicted.is_waiting(), "granted beside the holder");
        queue(&world.witness).await.len() == 2
    })
    .await;
    guard.unlock().await.unwrap();
    assert!(evicted.granted().await.is_held());
}
