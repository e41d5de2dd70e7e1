//! Many users of one client, one handle or one directory.

use std::sync::Arc;
use std::thread;

use futures::future::try_join_all;
use tokio::task::{block_in_place, yield_now};
use zookeeper_testkit::eventually;

use crate::support::stage::{LOCK, Waiter, alone, cycle, mutex, mutex_at, take, work};
use crate::support::{Attempt, World, soon};

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn tasks_that_share_a_client_exclude_each_other_as_they_move_between_threads() {
    let world = World::new().await;
    let (mutex, section) = (mutex(&world.witness), Arc::new(tokio::sync::Mutex::new(())));
    let tasks = (0..32).map(|_| {
        let (mut mutex, section) = (mutex.clone(), section.clone());
        tokio::spawn(async move {
            mutex.acquire().await.unwrap();
            let inside = section.try_lock().expect("two are inside");
            let acquired_on = thread::current().id();
            while thread::current().id() == acquired_on {
                // This hands the thread's tasks to another thread.
                block_in_place(thread::yield_now);
                yield_now().await;
            }
            assert_eq!(mutex.hold_count(), 1);
            drop(inside);
            mutex.release().await.unwrap();
        })
    });
    soon(try_join_all(tasks)).await.unwrap();
    assert!(world.nodes(LOCK).await.is_empty());
}

#[tokio::test]
async fn a_task_re_enters_through_a_second_handle() {
    let world = World::new().await;
    let (mut first, mut second) = (mutex(&world.witness), mutex(&world.witness));
    first.acquire().await.unwrap();
    soon(second.acquire()).await.unwrap();
    assert_eq!((first.hold_count(), world.nodes(LOCK).await.len()), (2, 1));

    first.release().await.unwrap();
    assert!(second.is_owned_by_current_task());
    second.release().await.unwrap();
    assert!(world.nodes(LOCK).await.is_empty());
}

#[tokio::test]
async fn a_lock_and_one_below_it_do_not_block_each_other() {
    for below in ["/a/0", "/a/0000000000", "/a/lock-0000000000"] {
        let world = World::new().await;
        let other = world.client().await;
        let (outer, inner) = (mutex_at(&world.witness, "/a"), mutex_at(&other, below));

        let guard = take(&inner).await;
        cycle(&outer).await;
        let _outer = outer.try_lock().await.expect(below);
        guard.unlock().await.unwrap();
        cycle(&inner).await;
        assert!(mutex_at(&other, "/a").try_acquire().await.is_busy());
    }
}

#[tokio::test]
async fn a_handle_that_is_used_again_and_again_excludes_each_time() {
    let world = World::new().await;
    let mut mutexes = [mutex(&world.witness), mutex(&world.client().await)];
    for turn in [0, 0, 0, 1, 0, 1, 1, 1, 0, 0, 1, 0] {
        let guard = take(&mutexes[turn]).await;
        assert!(mutexes[1 - turn].try_acquire().await.is_busy());
        guard.unlock().await.unwrap();
    }
}

#[tokio::test]
async fn a_hand_over_costs_the_same_few_requests_with_a_thousand_waiters() {
    const WAITERS: usize = 1000;
    const HAND_OVERS: usize = 20;
    alone(async {
        let world = World::new().await;
        let mut guard = take(&mutex(&world.witness)).await;
        let (client, proxy) = world.proxied().await;
        let mutex = mutex(&client).strict();
        let mut waiters = Vec::new();
        while waiters.len() < WAITERS {
            for _ in 0..WAITERS / 10 {
                waiters.push(Waiter::ask(&mutex).await);
            }
            // Each client watches the holder's node, and each waiter its own.
            let all_watch = async || world.server.watch_count().await == 2 + waiters.len();
            eventually("all have queued", all_watch).await;
        }

        work(&proxy);
        let events = proxy.event_count();
        for waiter in waiters.drain(..HAND_OVERS) {
            guard.unlock().await.unwrap();
            guard = waiter.granted().await;
        }
        // A deletion, a listing and a watch; and the removal of a watch that is no longer needed.
        assert!(work(&proxy).len() <= 4 * HAND_OVERS);
        assert!(proxy.event_count() - events <= HAND_OVERS);
    })
    .await;
}
