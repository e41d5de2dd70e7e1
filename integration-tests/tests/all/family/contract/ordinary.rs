//! Code as Rust engineers usually write it gets neither two holders nor a stuck lock.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use futures::future::try_join_all;
use futures::poll;
use tokio::sync::{Notify, oneshot};
use zookeeper_recipes::{CreateMode, Error, InterProcessLock, Transaction};

use super::{Subject, for_every_lock};
use crate::family::{GLANCE, Room, Waiter, leave_an_opening};
use crate::support::{Attempt, World, soon};

for_every_lock!(
    branches_that_lock_at_different_times_lose_no_update,
    guards_that_are_moved_into_workers_exclude_each_other,
    a_task_that_waits_for_its_own_guard_gets_an_error,
    a_request_that_is_kept_and_not_polled_blocks_nobody,
    the_blocking_form_keeps_the_lock_when_its_caller_is_cancelled,
    the_blocking_form_frees_the_lock_when_its_caller_is_not_polled,
    a_body_that_is_not_let_in_does_not_run,
    a_limit_on_the_wait_does_not_cut_the_body_short,
    a_limit_of_zero_is_a_try,
    the_errors_of_a_body_and_of_its_lock_are_merged,
    a_nested_hold_commits_in_the_namespace_of_its_own_handle,
);

async fn branches_that_lock_at_different_times_lose_no_update<S: Subject>(world: &World) {
    let (lock, stock) = (&S::rival(&world.client().await), &AtomicUsize::new(100));
    let first_is_in = &tokio::sync::watch::Sender::new(false);
    let sell = |branch| async move {
        // Each lookup but the first ends while another branch has the lock.
        first_is_in.subscribe().wait_for(|&is_in| is_in || branch == 0).await.unwrap();
        let _guard = lock.lock().await?;
        first_is_in.send_replace(true);
        let left = stock.load(SeqCst);
        leave_an_opening().await;
        stock.store(left - 1, SeqCst);
        Ok::<_, Error>(())
    };
    soon(try_join_all((0..10).map(sell))).await.unwrap();
    assert_eq!(stock.load(SeqCst), 90);
}

async fn guards_that_are_moved_into_workers_exclude_each_other<S: Subject>(world: &World) {
    let lock: &'static _ = Box::leak(Box::new(S::rival(&world.client().await)));
    let (room, mut workers) = (Room::default(), Vec::new());
    for _ in 0..3 {
        let (guard, room) = (soon(lock.lock()).await.unwrap(), room.clone());
        workers.push(tokio::spawn(async move {
            room.visit(1, 1).await;
            drop(guard);
        }));
    }
    try_join_all(workers).await.unwrap();
}

async fn a_task_that_waits_for_its_own_guard_gets_an_error<S: Subject>(world: &World) {
    let client = world.client().await;
    let (outer, inner) = (S::rival(&client), S::open(&client));
    let (guard, started) = (outer.lock().await.unwrap(), Instant::now());

    let error = soon(inner.lock()).await.unwrap_err();
    assert!(matches!(error, Error::Deadlock { .. }) && error.to_string().contains("with_lock"), "{error}");
    assert!(started.elapsed() >= Duration::from_secs(10));
    guard.unlock().await.expect("the guard is unharmed");
    S::await_node_count(world, 0).await;
}

async fn a_request_that_is_kept_and_not_polled_blocks_nobody<S: Subject>(world: &World) {
    let (lock, rival) = (S::open(&world.client().await), S::rival(&world.witness));
    for limit in [GLANCE, Duration::MAX] {
        let holder = rival.lock_owned().await.unwrap();
        let mut parked = pin!(lock.lock_timeout(limit));
        assert!(poll!(&mut parked).is_pending());
        world.await_nodes(S::QUEUE, 2).await;
        holder.unlock().await.unwrap();

        let holder = soon(rival.lock_owned()).await.unwrap();
        let resumed = poll!(&mut parked);
        if limit == GLANCE {
            assert!(matches!(resumed, std::task::Poll::Ready(Err(Error::Timeout { .. }))), "{resumed:?}");
        } else {
            assert!(resumed.is_pending(), "it took up a turn that had been passed on");
            let token = holder.token();
            holder.unlock().await.unwrap();
            assert!(soon(parked).await.unwrap().token() > token);
        }
    }
    S::await_node_count(world, 0).await;
}

async fn the_blocking_form_keeps_the_lock_when_its_caller_is_cancelled<S: Subject>(world: &World) {
    let client = world.client().await;
    let ((entered, has_entered), (finish, may_finish)) = (oneshot::channel(), oneshot::channel());
    let (lock, nested) = (S::open(&client), S::open(&client));
    let code = move |_| {
        let reenters = !futures::executor::block_on(nested.try_lock()).is_busy();
        entered.send(reenters).unwrap();
        may_finish.blocking_recv().unwrap()
    };
    tokio::select! {
        ended = lock.with_lock_blocking::<()>(code) => panic!("it ended with {ended:?}"),
        reenters = has_entered => assert_eq!(reenters, Ok(S::REENTERS)),
    }
    assert!(S::rival(&client).try_lock().await.is_busy());
    let next = Waiter::ask(&S::rival(&world.witness)).await;
    next.stays_out().await;
    finish.send(()).unwrap();
    next.granted().await.unlock().await.unwrap();
    assert_eq!(lock.with_lock_blocking(|hold| hold.is_held()).await, Ok(true));
}

async fn the_blocking_form_frees_the_lock_when_its_caller_is_not_polled<S: Subject>(world: &World) {
    let ((entered, has_entered), (finish, may_finish)) = (oneshot::channel(), oneshot::channel());
    let lock = S::open(&world.client().await);
    let mut parked = lock.with_lock_blocking(move |_| entered.send(()).map(|()| may_finish.blocking_recv()));
    soon(futures::future::select(&mut parked, has_entered)).await;
    finish.send(()).unwrap();
    soon(S::rival(&world.witness).with_lock(async |_| ())).await.unwrap();
    assert_eq!(parked.await, Ok(Ok(Ok(()))));
}

async fn a_body_that_is_not_let_in_does_not_run<S: Subject>(world: &World) {
    let lock = S::open(&world.client().await);
    let holder = S::rival(&world.witness).lock_owned().await.unwrap();
    let intrude = async |_| -> () { panic!("it ran without the lock") };
    assert!(lock.try_with_lock(intrude).await.is_busy());
    assert!(lock.with_lock_timeout(GLANCE, intrude).await.timed_out());
    assert!(lock.try_lock_owned().await.is_busy());
    assert!(lock.lock_owned_timeout(GLANCE).await.timed_out());

    holder.unlock().await.unwrap();
    assert_eq!(lock.try_with_lock(async |hold| hold.is_held()).await, Ok(true));
}

async fn a_limit_on_the_wait_does_not_cut_the_body_short<S: Subject>(world: &World) {
    const LIMIT: Duration = Duration::from_millis(200);
    let lock = S::open(&world.client().await);
    let (entered, finished) = (&AtomicUsize::new(0), &AtomicUsize::new(0));
    let body = |_| async move {
        entered.fetch_add(1, SeqCst);
        tokio::time::sleep(2 * LIMIT).await;
        finished.fetch_add(1, SeqCst);
    };
    // On a busy machine the wait itself may take too long.
    soon(async { while lock.with_lock_timeout(LIMIT, body).await.timed_out() {} }).await;
    assert_eq!((entered.load(SeqCst), finished.load(SeqCst)), (1, 1));
}

async fn a_limit_of_zero_is_a_try<S: Subject>(world: &World) {
    let (lock, rival) = (S::open(&world.client().await), S::rival(&world.witness));
    let guard = lock.lock_timeout(Duration::ZERO).await.expect("it is free");
    assert!(soon(rival.lock_timeout(Duration::ZERO)).await.timed_out());
    guard.unlock().await.unwrap();
    S::await_node_count(world, 0).await;
}

async fn the_errors_of_a_body_and_of_its_lock_are_merged<S: Subject>(world: &World) {
    type Failure = Box<dyn std::error::Error + Send + Sync>;
    let client = world.client().await;
    let lock = S::open(&client);
    let sold_out = lock.with_lock_result(async |_| Err::<(), Failure>("sold out".into())).await;
    assert_eq!(sold_out.unwrap_err().to_string(), "sold out");
    assert_eq!(S::node_count(world).await, 0);

    client.close().await;
    let closed = lock.with_lock_result(|_| pending::<Result<(), Failure>>()).await.unwrap_err();
    assert!(matches!(closed.downcast_ref(), Some(Error::Closed { .. })));
}

async fn a_nested_hold_commits_in_the_namespace_of_its_own_handle<S: Subject>(world: &World) {
    let shop = world.client().await;
    let europe = shop.using_namespace(&format!("{}/eu", world.namespace)).unwrap();
    let (outer, inner) = (S::open_under(&shop, "/eu"), S::open(&europe));
    let write = Transaction::new().create("/stock", b"", CreateMode::Persistent);
    let commit = || inner.with_lock_result(|hold| async move { hold.commit(write).await });
    if S::REENTERS {
        soon(outer.with_lock_result(|_| commit())).await.unwrap();
    } else {
        // It cannot nest, but it can be passed the node that the other view made.
        let passed = Arc::new(Notify::new());
        soon(async {
            tokio::try_join!(outer.with_lock(|_| passed.notified()), async {
                passed.notify_one();
                commit().await
            })
        })
        .await
        .unwrap();
    }
    assert!(world.witness.exists("/eu/stock").await.unwrap().is_some());
    assert!(world.witness.exists("/stock").await.unwrap().is_none());
}
