//! What ends a hold, and what does not.

use std::future::pending;
use std::pin::pin;
use std::time::Duration;

use futures::poll;
use zookeeper_recipes::Error;
use zookeeper_testkit::Op;

use super::{AGES, Form, PATH, assert_waits, await_queue, mutex_of, setup};
use crate::framework::impatient;
use crate::support::{Attempt, World};

on_every_runtime!(
    dropping_a_handle_ends_the_holds_taken_through_it_and_no_others,
    an_early_return_frees_the_lock_of_shared_state,
    a_branch_that_timed_out_cannot_release_the_hold_of_another,
    an_aborted_task_frees_its_lock,
    a_panicking_task_frees_its_lock,
    a_release_by_a_task_that_holds_nothing_changes_nothing,
    release_does_not_end_a_guard_or_a_with_lock,
    release_returns_only_once_the_node_is_gone,
    release_may_pass_the_node_to_a_waiter_in_this_process,
    a_release_that_reaches_no_server_ends_the_hold_and_deletes_later,
);

async fn dropping_a_handle_ends_the_holds_taken_through_it_and_no_others() {
    let (world, mutex) = setup().await;
    let (mut outer, mut inner) = (mutex.clone(), mutex.clone());
    outer.acquire().await.unwrap();
    inner.acquire().await.unwrap();
    outer.acquire().await.unwrap();
    drop(outer.clone());
    assert_eq!(mutex.hold_count(), 3);
    drop(outer);
    assert_eq!(mutex.hold_count(), 1);
    assert!(mutex_of(&world.witness).try_acquire().await.is_busy());
    drop(inner);
    assert!(!mutex.is_acquired_in_this_process());
    await_queue(&world, 0).await;
}

async fn an_early_return_frees_the_lock_of_shared_state() {
    let (world, mutex) = setup().await;
    let state = std::sync::Arc::new(mutex);
    let handler = async {
        let mut stock = (*state).clone();
        stock.acquire().await?;
        world.witness.get("/no-such-item").await?;
        stock.release().await
    };
    assert!(matches!(handler.await, Err(Error::NoNode { .. })));
    mutex_of(&world.witness).with_lock(|_| async {}).await.unwrap();
    assert!(!state.is_acquired_in_this_process());
}

async fn a_branch_that_timed_out_cannot_release_the_hold_of_another() {
    let (world, mut a) = setup().await;
    let mut b = a.clone();
    let (held, ()) = tokio::join!(biased; a.acquire(), async {
        assert!(b.acquire_timeout(Duration::from_millis(20)).await.timed_out());
        while !b.is_owned_by_current_task() {
            tokio::task::yield_now().await;
        }
        assert!(b.is_acquired_in_this_process());
        assert!(matches!(b.release().await, Err(Error::NotOwner { .. })));
    });
    held.unwrap();
    assert!(mutex_of(&world.witness).try_acquire().await.is_busy());
}

async fn an_aborted_task_frees_its_lock() {
    let (world, mutex) = setup().await;
    for form in Form::ALL {
        let (handle, (held, is_held)) = (mutex.clone(), tokio::sync::oneshot::channel());
        let body = async move {
            held.send(()).unwrap();
            pending::<()>().await;
        };
        let task = tokio::spawn(async move { Form::Acquire.run(&handle, form.run(&handle, body)).await });
        is_held.await.unwrap();
        task.abort();
        mutex_of(&world.witness).with_lock(|_| async {}).await.unwrap();
    }
    assert!(world.nodes(PATH).await.is_empty());
}

async fn a_panicking_task_frees_its_lock() {
    let (world, mutex) = setup().await;
    for form in Form::ALL {
        let handle = mutex.clone();
        let body = async { std::panic::resume_unwind(Box::new("in the body")) };
        let task = tokio::spawn(async move { form.run::<()>(&handle, body).await });
        assert_eq!(task.await.unwrap_err().into_panic().downcast_ref(), Some(&"in the body"));
        assert!(!mutex.is_acquired_in_this_process());
        await_queue(&world, 0).await;
    }
}

async fn a_release_by_a_task_that_holds_nothing_changes_nothing() {
    let (world, mut mutex) = setup().await;
    let not_owner = Err(Error::NotOwner { path: PATH.into() });
    assert_eq!(mutex.release().await, not_owner);

    mutex.acquire().await.unwrap();
    assert_eq!(mutex.clone().release().await, not_owner);
    let (released, mut mutex) = tokio::spawn(async move { (mutex.release().await, mutex) }).await.unwrap();
    assert_eq!(released, not_owner);
    assert_eq!(mutex_of(&world.witness).release().await, not_owner);
    assert_eq!((mutex.hold_count(), world.nodes(PATH).await.len()), (1, 1));

    mutex.release().await.unwrap();
    assert_eq!(mutex.release().await, not_owner);
    let message = mutex.release().await.unwrap_err().to_string();
    assert!(message.contains(PATH) && message.contains("temporary"), "{message}");
}

async fn release_does_not_end_a_guard_or_a_with_lock() {
    let (_world, mutex) = setup().await;
    for form in [Form::Lock, Form::WithLock] {
        let seen = form
            .run(&mutex, async { (mutex.clone().release().await, mutex.is_acquired_in_this_process()) })
            .await;
        assert_eq!(seen, (Err(Error::NotOwner { path: PATH.into() }), true));
    }
}

async fn release_returns_only_once_the_node_is_gone() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let mutex = mutex_of(&client);
    for form in Form::ALL {
        let trap = proxy.hold_request(|request| request.has_on(Op::Delete, "lock-"));
        let mut cycle = pin!(form.run(&mutex, async {}));
        tokio::select! {
            () = &mut cycle => panic!("{form:?} returned before its delete was delivered"),
            _ = trap.sprung() => {}
        }
        assert_waits(&mut cycle).await;
        assert!(!mutex.is_acquired_in_this_process());
        trap.release();
        cycle.await;
        assert!(world.nodes(PATH).await.is_empty());
    }
}

async fn release_may_pass_the_node_to_a_waiter_in_this_process() {
    let (world, mutex) = setup().await;
    let mut mutex = mutex.time_slice(AGES);
    mutex.acquire().await.unwrap();
    let nodes = world.nodes(PATH).await;
    let other = mutex.clone();
    let mut waiter = pin!(other.lock_owned());
    assert!(poll!(&mut waiter).is_pending());
    mutex.release().await.unwrap();
    assert_eq!(mutex.hold_count(), 0);
    let _guard = waiter.await.unwrap();
    assert_eq!(world.nodes(PATH).await, nodes);
}

async fn a_release_that_reaches_no_server_ends_the_hold_and_deletes_later() {
    let world = World::new().await;
    let (client, proxy) = impatient(&world).await;
    let mut mutex = mutex_of(&client);
    mutex.acquire().await.unwrap();
    proxy.refuse();
    proxy.reset();
    assert!(matches!(mutex.release().await, Err(Error::ConnectionLoss { .. })));
    assert!(!mutex.is_acquired_in_this_process());
    assert_eq!(world.nodes(PATH).await.len(), 1);

    proxy.heal();
    let mut rival = mutex_of(&world.witness);
    rival.acquire_timeout(Duration::from_secs(30)).await.expect("left to expire");
}
