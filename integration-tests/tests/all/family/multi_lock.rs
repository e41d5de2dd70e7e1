//! Several locks as one.

use std::time::Duration;

use zookeeper_recipes::{
    Client, CreateMode, Error, InterProcessLock, InterProcessMultiLock, InterProcessMutex,
    InterProcessReadWriteLock, InterProcessSemaphore, OwnedLockGuard, Transaction,
};

use super::{GLANCE, Room, Waiter, delete_node, run_all};
use crate::support::{Attempt, World, soon};

fn open<const N: usize>(client: &Client, paths: [&str; N]) -> InterProcessMultiLock {
    InterProcessMultiLock::from_paths(client, paths).unwrap()
}

async fn hold(client: &Client, path: &str) -> OwnedLockGuard {
    soon(InterProcessMutex::new(client, path).unwrap().lock_owned()).await.unwrap()
}

#[tokio::test]
async fn opposite_orders_do_not_deadlock() {
    let world = World::new().await;
    let (clients, room) = ([world.client().await, world.client().await], Room::default());
    let orders = [["/a", "/b", "/c"], ["/c", "/b", "/a"], ["/b", "/c", "/a"]];
    let locks = clients.iter().flat_map(|client| orders.map(|paths| open(client, paths)));
    run_all(locks.map(|lock| {
        let room = room.clone();
        async move {
            for _ in 0..8 {
                lock.with_lock(|_| room.visit(1, 1)).await.unwrap();
            }
        }
    }))
    .await;
}

#[tokio::test]
async fn the_order_is_that_of_the_paths_on_the_server_whatever_the_namespace() {
    let world = World::new().await;
    let inner = world.witness.using_namespace(&format!("{}/z", world.namespace)).unwrap();
    let last = InterProcessMutex::new(&inner, "/a").unwrap();
    let first = InterProcessMutex::new(&world.witness, "/b").unwrap();
    let lock = InterProcessMultiLock::new([&last as &dyn InterProcessLock, &first]).unwrap();

    let guard = lock.lock().await.unwrap();
    let names = ["b", "z/a"].map(|path| format!("/{}/{path}", world.namespace));
    assert_eq!(guard.tokens().map(|(path, _)| path).collect::<Vec<_>>(), names);
    assert_eq!(world.nodes("/z/a").await.len(), 1);
}

#[tokio::test]
async fn a_busy_member_leaves_the_others_free_after_a_try_a_timeout_or_a_cancellation() {
    let world = World::new().await;
    let lock = open(&world.client().await, ["/a", "/b", "/c"]);
    let _busy = hold(&world.witness, "/b").await;

    assert!(lock.try_lock().await.is_busy());
    assert!(world.nodes("/a").await.is_empty());
    assert!(lock.lock_timeout(GLANCE).await.timed_out());
    drop(hold(&world.witness, "/a").await);
    let waiter = Waiter::ask(&lock).await;
    world.await_nodes("/b", 2).await;
    waiter.cancel().await;
    world.await_nodes("/a", 0).await;
    world.await_nodes("/b", 1).await;
    assert!(world.nodes("/c").await.is_empty());
}

#[tokio::test]
async fn one_deadline_covers_all_members() {
    const LIMIT: Duration = Duration::from_millis(600);
    let world = World::new().await;
    let paths = ["/a", "/b", "/c", "/d"];
    let lock = open(&world.client().await, paths);
    let mut holders = Vec::new();
    for path in paths {
        holders.push(hold(&world.witness, path).await);
    }
    // Each comes free well within the limit of the one before, and the last well after the limit.
    let release_in_turn = async {
        for holder in holders {
            tokio::time::sleep(LIMIT / 2).await;
            drop(holder);
        }
    };
    let (guard, ()) = tokio::join!(biased; lock.lock_timeout(LIMIT), release_in_turn);
    assert!(guard.timed_out());
}

#[tokio::test]
async fn a_member_that_is_lost_during_the_wait_for_the_next_is_taken_again() {
    let world = World::new().await;
    let client = world.client().await;
    let second = hold(&world.witness, "/b").await;
    let waiter = Waiter::ask(&open(&client, ["/a", "/b"])).await;
    world.await_nodes("/b", 2).await;

    delete_node(&world, "/a", 0).await;
    let thief = hold(&world.witness, "/a").await;
    let first = InterProcessMutex::new(&client, "/a").unwrap();
    zookeeper_testkit::eventually("the loss is seen", async || !first.is_acquired_in_this_process()).await;
    second.unlock().await.unwrap();

    // It must not keep the second lock while it waits for the first: that is the opposite order.
    world.await_nodes("/a", 2).await;
    hold(&world.witness, "/b").await.unlock().await.unwrap();
    waiter.stays_out().await;
    let stolen = thief.token();
    thief.unlock().await.unwrap();
    let guard = waiter.granted().await;
    assert!(guard.token() > stolen);
    guard.unlock().await.unwrap();
}

#[tokio::test]
async fn losing_any_member_loses_the_whole_and_the_release_still_frees_the_rest() {
    let world = World::new().await;
    let paths = ["/a", "/b", "/c"];
    let lock = open(&world.client().await, paths);
    for lost in paths {
        let guard = soon(lock.lock()).await.unwrap();
        delete_node(&world, lost, 0).await;
        soon(guard.lost()).await;
        assert!(!guard.is_held());
        assert!(matches!(guard.unlock().await, Err(Error::LockLost { path, .. }) if path == lost));
        for path in paths {
            world.await_nodes(path, 0).await;
        }
    }
}

#[tokio::test]
async fn members_may_be_of_any_kind_and_one_listed_twice_is_taken_once() {
    let world = World::new().await;
    let members = |client| {
        let pair = |path| InterProcessReadWriteLock::new(client, path).unwrap();
        (pair("/read"), pair("/both"), InterProcessSemaphore::new(client, "/pool", 2).unwrap())
    };
    let client = world.client().await;
    let (read, both, pool) = members(&client);
    let nested = open(&client, ["/mutex", "/mutex"]);
    let all: [&dyn InterProcessLock; 5] =
        [read.read_lock(), both.read_lock(), both.write_lock(), &pool, &nested];
    let guard = soon(InterProcessMultiLock::new(all).unwrap().lock_owned()).await.unwrap();
    assert_eq!(guard.tokens().count(), 4);

    let (read, both, pool) = members(&world.witness);
    assert!(read.write_lock().try_lock().await.is_busy());
    drop(read.read_lock().try_lock().await.unwrap());
    assert!(both.read_lock().try_lock().await.is_busy());
    assert!(pool.try_acquire(2).await.is_busy());
    drop(pool.try_acquire(1).await.unwrap());
}

#[tokio::test]
async fn a_member_that_the_task_already_holds_is_reentered_and_stays_held() {
    let world = World::new().await;
    let mut member = InterProcessMutex::new(&world.witness, "/b").unwrap();
    member.acquire().await.unwrap();
    let lock = open(&world.witness, ["/a", "/b"]);

    assert_eq!(soon(lock.with_lock(async |_| member.hold_count())).await.unwrap(), 2);
    assert!(world.nodes("/a").await.is_empty());
    member.release().await.unwrap();
}

#[tokio::test]
async fn a_member_that_fails_frees_those_before_it() {
    let world = World::new().await;
    let first = InterProcessMutex::new(&world.witness, "/a").unwrap();
    let pair = InterProcessReadWriteLock::new(&world.witness, "/b").unwrap();
    let lock = InterProcessMultiLock::new([&first as &dyn InterProcessLock, pair.write_lock()]);

    let _reading = pair.read_lock().lock().await.unwrap();
    assert!(matches!(soon(lock.unwrap().lock()).await, Err(Error::Upgrade { .. })));
    world.await_nodes("/a", 0).await;
}

#[tokio::test]
async fn join_branches_that_start_together_exclude_each_other_on_a_later_member() {
    let (world, room) = (World::new().await, Room::default());
    let client = world.client().await;
    let (early, late) = (open(&client, ["/a", "/shared"]), open(&client, ["/b", "/shared"]));
    let delays_the_late_one = hold(&world.witness, "/b").await;

    let first = async {
        let _guard = early.lock().await.unwrap();
        let _visit = room.enter(1, 1);
        world.await_nodes("/b", 2).await;
        delays_the_late_one.unlock().await.unwrap();
        tokio::time::sleep(GLANCE * 3).await;
    };
    let second = async {
        let _guard = late.lock().await.unwrap();
        room.visit(1, 1).await;
    };
    soon(async { tokio::join!(first, second) }).await;
}

#[tokio::test]
async fn no_locks_or_locks_of_two_clients_are_refused() {
    let world = World::new().await;
    let (here, there) = (open(&world.witness, ["/a"]), open(&world.client().await, ["/b"]));
    for locks in [vec![], vec![&here as &dyn InterProcessLock, &there]] {
        assert!(matches!(InterProcessMultiLock::new(locks), Err(Error::InvalidSetting { .. })));
    }
    let bad_path = InterProcessMultiLock::from_paths(&world.witness, ["/a", "b"]);
    assert!(matches!(bad_path, Err(Error::InvalidPath { path, .. }) if path == "b"));
}

#[tokio::test]
async fn across_namespaces_a_guarded_write_must_name_its_own() {
    let world = World::new().await;
    let view = |name| world.witness.using_namespace(&format!("{}/{name}", world.namespace)).unwrap();
    let (europe, asia) = (view("eu"), view("asia"));
    let members = [open(&europe, ["/lock"]), open(&asia, ["/lock"])];
    let both = InterProcessMultiLock::new([&members[0] as &dyn InterProcessLock, &members[1]]).unwrap();
    let write = || Transaction::new().create("/stock", b"", CreateMode::Persistent);

    let guard = both.lock().await.unwrap();
    let error = guard.commit(write()).await.unwrap_err();
    assert!(error.to_string().contains("commit_in"), "{error}");
    guard.commit_in(&europe, write()).await.unwrap();
    assert!(
        europe.exists("/stock").await.unwrap().is_some() && asia.exists("/stock").await.unwrap().is_none()
    );
}

#[tokio::test]
async fn a_request_that_is_not_polled_gives_back_the_locks_that_it_has() {
    let world = World::new().await;
    let lock = open(&world.client().await, ["/a", "/b"]);
    let second = hold(&world.witness, "/b").await;
    let mut parked = Box::pin(lock.lock());
    tokio::select! {
        _ = &mut parked => panic!("it got in"),
        () = world.await_nodes("/b", 2) => {}
    }
    let first = hold(&world.witness, "/a").await;

    second.unlock().await.unwrap();
    assert!(futures::poll!(&mut parked).is_pending());
    // It starts again from the first lock, and does not keep the second meanwhile.
    hold(&world.witness, "/b").await.unlock().await.unwrap();
    first.unlock().await.unwrap();
    assert_eq!(soon(parked).await.unwrap().tokens().count(), 2);
}

#[tokio::test]
async fn a_request_that_is_polled_keeps_its_locks_however_long_it_waits() {
    let world = World::new().await;
    let second = hold(&world.witness, "/b").await;
    let waiter = Waiter::ask(&open(&world.client().await, ["/a", "/b"])).await;
    world.await_nodes("/b", 2).await;
    let nodes = world.nodes("/a").await;

    tokio::time::sleep(Duration::from_secs(2)).await;
    second.unlock().await.unwrap();
    let _guard = waiter.granted().await;
    assert_eq!(world.nodes("/a").await, nodes);
}
