//! Dropped futures, tries and timeouts leave nothing behind.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use futures::poll;
use zookeeper_recipes::Hold;
use zookeeper_testkit::Op;

use super::{Form, PATH, assert_waits, await_queue, mutex_of, setup};
use crate::support::{Attempt, World};

on_every_runtime!(
    a_future_dropped_at_any_await_leaves_no_node,
    a_request_dropped_with_its_create_in_flight_leaves_no_node,
    a_dropped_waiter_lets_the_one_behind_it_move,
    a_waiter_dropped_just_as_the_lock_passes_to_it_passes_it_on,
    a_cancelled_body_is_dropped_before_the_lock_is_released,
    a_refused_try_leaves_no_node,
    a_try_is_not_refused_by_the_callers_own_last_hold,
    a_waiter_that_times_out_leaves_no_node,
    a_timeout_bounds_the_call_when_no_server_answers,
);

const BRIEFLY: Duration = Duration::from_millis(20);

/// Drops `future` when it has been woken `awaits` times, and tells whether it finished before that.
async fn finishes_within(mut awaits: usize, future: impl Future) -> bool {
    let mut future = pin!(future);
    poll_fn(|cx| match awaits.checked_sub(1) {
        Some(left) => {
            awaits = left;
            future.as_mut().poll(cx).map(|_| true)
        }
        None => Poll::Ready(false),
    })
    .await
}

async fn a_future_dropped_at_any_await_leaves_no_node() {
    let (world, mutex) = setup().await;
    let rival = mutex_of(&world.witness);
    for form in Form::ALL {
        let mut awaits = 1;
        while !finishes_within(awaits, form.run(&mutex, tokio::task::yield_now())).await {
            assert!(!mutex.is_acquired_in_this_process(), "{form:?} after {awaits}");
            rival.with_lock(|_| async {}).await.unwrap();
            await_queue(&world, 0).await;
            awaits += 1;
        }
        assert!(awaits > 2, "{form:?} was dropped neither while asking nor while holding");
    }
}

async fn a_request_dropped_with_its_create_in_flight_leaves_no_node() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let (mut mutex, rival) = (mutex_of(&client), mutex_of(&world.witness));
    let _guard = rival.lock().await.unwrap();
    // From here on the client knows that the directory exists, so its first create succeeds.
    assert!(mutex.try_acquire().await.is_busy());
    for form in Form::ALL {
        let trap = proxy.hold_reply(|request| request.has_on(Op::Create, "lock-"));
        tokio::select! {
            () = form.run(&mutex, async {}) => panic!("granted without a reply"),
            _ = trap.sprung() => {}
        }
        assert_eq!(world.nodes(PATH).await.len(), 2);
        trap.release();
        await_queue(&world, 1).await;
    }
}

async fn a_dropped_waiter_lets_the_one_behind_it_move() {
    let (world, holder) = setup().await;
    let (quitter, last) = (mutex_of(&world.client().await), mutex_of(&world.witness));
    let guard = holder.lock().await.unwrap();
    let (mut quitting, mut waiting) = (Box::pin(quitter.lock()), pin!(last.lock()));
    assert!(poll!(&mut quitting).is_pending());
    await_queue(&world, 2).await;
    assert!(poll!(&mut waiting).is_pending());
    await_queue(&world, 3).await;

    drop(quitting);
    await_queue(&world, 2).await;
    assert_waits(&mut waiting).await;
    drop(guard);
    assert!(waiting.await.unwrap().is_held());
}

async fn a_waiter_dropped_just_as_the_lock_passes_to_it_passes_it_on() {
    let (world, mutex) = setup().await;
    let mutex = mutex.time_slice(super::AGES);
    let guard = mutex.lock_owned().await.unwrap();
    let (mut first, mut second) = (Box::pin(mutex.lock()), Box::pin(mutex.lock()));
    assert!(poll!(&mut first).is_pending() && poll!(&mut second).is_pending());
    guard.unlock().await.unwrap();
    drop(first);
    second.await.unwrap().unlock().await.unwrap();
    assert!(world.nodes(PATH).await.is_empty());
}

async fn a_cancelled_body_is_dropped_before_the_lock_is_released() {
    struct CleansUp(Hold);
    impl Drop for CleansUp {
        fn drop(&mut self) {
            assert!(self.0.is_held());
        }
    }
    let (world, mutex) = setup().await;
    let (entered, has_entered) = tokio::sync::oneshot::channel();
    let body = |hold| async {
        let _cleans_up = CleansUp(hold);
        entered.send(()).unwrap();
        pending::<()>().await;
    };
    tokio::select! {
        ended = mutex.with_lock(body) => panic!("the body ended with {ended:?}"),
        _ = has_entered => {}
    }
    await_queue(&world, 0).await;
}

async fn a_refused_try_leaves_no_node() {
    let (world, holder) = setup().await;
    let _guard = holder.lock_owned().await.unwrap();
    let nodes = world.nodes(PATH).await;
    for mut mutex in [mutex_of(&world.witness), holder.clone(), holder.clone().strict()] {
        assert!(mutex.try_acquire().await.is_busy());
        assert_eq!(world.nodes(PATH).await, nodes);
        assert!(mutex.try_lock().await.is_busy());
        assert_eq!(world.nodes(PATH).await, nodes);
    }
}

async fn a_try_is_not_refused_by_the_callers_own_last_hold() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    proxy.delay(Duration::from_millis(2));
    // Each of these ends its hold without waiting for the node to go.
    for _ in 0..5 {
        drop(mutex_of(&client).try_lock().await.expect("after a dropped request"));
        mutex_of(&client).try_acquire().await.expect("after a dropped guard");
        mutex_of(&client).strict().try_acquire().await.expect("after a dropped handle");
        assert!(poll!(pin!(mutex_of(&client).acquire())).is_pending());
    }

    // Here the old node outlives its hold by a reconnect.
    let mut mutex = mutex_of(&client);
    let guard = mutex.lock().await.unwrap();
    let trap = proxy.lose_request(|request| request.has_on(Op::Delete, "lock-"));
    drop(guard);
    mutex.try_acquire().await.expect("after a lost delete");
    assert!(trap.has_sprung());
}

async fn a_waiter_that_times_out_leaves_no_node() {
    let (world, holder) = setup().await;
    let _guard = holder.lock_owned().await.unwrap();
    for mut mutex in [mutex_of(&world.witness), holder.clone(), holder.clone().strict()] {
        let started = std::time::Instant::now();
        assert!(mutex.acquire_timeout(BRIEFLY).await.timed_out());
        assert!(started.elapsed() >= BRIEFLY);
        assert!(mutex.lock_timeout(Duration::ZERO).await.timed_out());
        await_queue(&world, 1).await;
    }
}

async fn a_timeout_bounds_the_call_when_no_server_answers() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let mut mutex = mutex_of(&client);
    proxy.stall();
    assert!(mutex.acquire_timeout(BRIEFLY).await.timed_out());
    assert!(client.state().is_connected(), "it waited for the connection to fail");
    proxy.refuse();
    proxy.reset();
    assert!(mutex.lock_timeout(BRIEFLY).await.timed_out());

    proxy.heal();
    mutex.lock_timeout(Duration::MAX).await.unwrap().unlock().await.unwrap();
    assert!(world.nodes(PATH).await.is_empty());
}
