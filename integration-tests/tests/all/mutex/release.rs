//! What ends a hold, and what does not.

use std::future::pending;
use std::pin::pin;
use std::time::Duration;

use futures::poll;
use zookeeper_recipes::Error;
use zookeeper_testkit::Op;

use super::{AGES, Form, PATH, assert_waits, await_queue, mutex_of, setup};
use crate::framework::impatient;
use crate::support::World;

on_every_runtime!(
    dropping_a_handle_ends_the_holds_taken_through_it_and_no_others,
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
    let (outer, inner) = (mutex.clone(), mutex.clone());
    for handle in [&outer, &inner, &outer] {
        handle.acquire().await.unwrap();
    }
    drop(outer.clone());
    assert_eq!(mutex.hold_count(), 3);
    drop(outer);
    assert_eq!(mutex.hold_count(), 1);
    assert!(!mutex_of(&world.witness).try_acquire().await.unwrap());
    drop(inner);
    assert!(!mutex.is_acquired_in_this_process());
    await_queue(&world, 0).await;
}

async fn an_aborted_task_frees_its_lock() {
    let (world, mutex) = setup().await;
    for form in Form::ALL {
        let (handle, (held, is_held)) = (mutex.clone(), tokio::sync::oneshot::channel());
        let body = async move {
            held.send(()).unwrap();
            pending::<()>().await;
        };
        let task = tokio::spawn(async move { form.run(&handle, form.run(&handle, body)).await });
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
    let (world, mutex) = setup().await;
    let not_owner = Err(Error::NotOwner { path: PATH.into() });
    assert_eq!(mutex.release().await, not_owner);

    let mutex = std::sync::Arc::new(mutex);
    mutex.acquire().await.unwrap();
    let same_handle = mutex.clone();
    assert_eq!(tokio::spawn(async move { same_handle.release().await }).await.unwrap(), not_owner);
    assert_eq!(mutex_of(&world.witness).release().await, not_owner);
    assert_eq!((mutex.hold_count(), world.nodes(PATH).await.len()), (1, 1));

    mutex.release().await.unwrap();
    assert_eq!(mutex.release().await, not_owner);
    assert!(mutex.release().await.unwrap_err().to_string().contains(PATH));
}

async fn release_does_not_end_a_guard_or_a_with_lock() {
    let (_world, mutex) = setup().await;
    for form in [Form::Lock, Form::WithLock] {
        let seen = form.run(&mutex, async { (mutex.release().await, mutex.hold_count()) }).await;
        assert_eq!(seen, (Err(Error::NotOwner { path: PATH.into() }), 1));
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
    let mutex = mutex.time_slice(AGES);
    mutex.acquire().await.unwrap();
    let nodes = world.nodes(PATH).await;
    let mut waiter = pin!(mutex.lock_owned());
    assert!(poll!(&mut waiter).is_pending());
    mutex.release().await.unwrap();
    assert_eq!(mutex.hold_count(), 0);
    let _guard = waiter.await.unwrap();
    assert_eq!(world.nodes(PATH).await, nodes);
}

async fn a_release_that_reaches_no_server_ends_the_hold_and_deletes_later() {
    let world = World::new().await;
    let (client, proxy) = impatient(&world).await;
    let mutex = mutex_of(&client);
    mutex.acquire().await.unwrap();
    proxy.refuse();
    proxy.reset();
    assert!(matches!(mutex.release().await, Err(Error::ConnectionLoss { .. })));
    assert!(!mutex.is_acquired_in_this_process());
    assert_eq!(world.nodes(PATH).await.len(), 1);

    proxy.heal();
    let rival = mutex_of(&world.witness);
    assert!(rival.acquire_timeout(Duration::from_secs(30)).await.unwrap(), "left to expire");
}
