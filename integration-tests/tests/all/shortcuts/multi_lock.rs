//! A multi-lock takes its free locks in one request, and waits for the others in order.

use zookeeper_recipes::{Client, InterProcessLock, InterProcessMultiLock};
use zookeeper_testkit::{Op, Proxy};

use super::untimed;
use crate::support::stage::{Waiter, mutex_at, take};
use crate::support::{Attempt, World, soon};

fn open(client: &Client, count: usize) -> InterProcessMultiLock {
    InterProcessMultiLock::from_paths(client, (0..count).map(|index| format!("/locks/{index:03}"))).unwrap()
}

async fn requests_to_lock(lock: &InterProcessMultiLock, proxy: &Proxy) -> usize {
    proxy.take_requests();
    let guard = soon(lock.lock()).await.unwrap();
    let requests = untimed(proxy).len();
    guard.unlock().await.unwrap();
    requests
}

#[tokio::test]
async fn free_locks_take_one_request_when_they_are_new_and_when_they_are_taken_again() {
    for count in [2, 100] {
        let world = World::new().await;
        world.make_directory("/locks").await;
        let (client, proxy) = world.proxied().await;
        let lock = open(&client, count);
        assert_eq!(requests_to_lock(&lock, &proxy).await, 1, "{count} new locks");
        // As for one lock, the second time earns the watch that later repeats rest on.
        assert_eq!(requests_to_lock(&lock, &proxy).await, 1 + count, "one create, and a listing of each");
        for _ in 0..3 {
            assert_eq!(requests_to_lock(&lock, &proxy).await, 1, "{count} locks again");
        }
        assert!(world.nodes("/locks/000").await.is_empty());
    }
}

#[tokio::test]
async fn a_missing_parent_takes_one_request_more() {
    let world = World::new().await;
    world.make_directory("/elsewhere").await;
    let (client, proxy) = world.proxied().await;
    assert_eq!(requests_to_lock(&open(&client, 100), &proxy).await, 2);
}

#[tokio::test]
async fn a_repeat_waits_for_a_holder_that_came_in_between_and_holds_no_later_lock_meanwhile() {
    let world = World::new().await;
    let lock = open(&world.client().await, 3);
    let mut earlier = None;
    for _ in 0..4 {
        let token = lock.with_lock(async |hold| hold.token()).await.unwrap();
        assert!(earlier.replace(token) < Some(token));
    }
    let rival = take(&mutex_at(&world.witness, "/locks/001")).await;
    assert!(Some(rival.token()) > earlier);

    let waiter = Waiter::ask(&lock).await;
    waiter.stays_out().await;
    take(&mutex_at(&world.witness, "/locks/002")).await.unlock().await.unwrap();
    assert!(mutex_at(&world.witness, "/locks/000").try_lock().await.is_busy());
    let token = rival.token();
    drop(rival);
    assert!(waiter.granted().await.tokens().nth(1).unwrap().1 > token);
}

#[tokio::test]
async fn a_lost_reply_costs_neither_a_lock_nor_a_node() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let lock = open(&client, 3);
    for _ in 0..4 {
        let trap = proxy.lose_reply(|request| request.has_on(Op::Create, "-lock-"));
        let guard = soon(lock.lock()).await.unwrap();
        assert!(trap.has_sprung());
        for path in ["/locks/000", "/locks/001", "/locks/002"] {
            world.await_nodes(path, 1).await;
        }
        guard.unlock().await.unwrap();
    }
}
