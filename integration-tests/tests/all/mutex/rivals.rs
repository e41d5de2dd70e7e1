//! Futures of one task that must wait for each other.

use std::future::pending;
use std::pin::pin;

use futures::stream::{self, FuturesUnordered};
use futures::{FutureExt, StreamExt};
use tokio::sync::Notify;
use zookeeper_recipes::{Error, InterProcessMutex};
use zookeeper_testkit::eventually;

use super::{Form, Section, assert_waits, setup};
use crate::support::{World, logs};

on_every_runtime!(
    join_branches_that_ask_together_take_turns,
    of_two_tries_in_a_join_one_wins,
    a_select_branch_that_asked_before_the_grant_waits,
    children_of_streams_take_turns_however_late_they_ask,
    a_child_does_not_inherit_the_hold_of_a_finished_child,
    a_child_cannot_release_its_siblings_hold,
    a_stream_and_the_code_around_it_are_rivals_outside_with_lock,
    all_that_is_outside_the_body_of_with_lock_waits,
    nested_holds_wait_for_a_with_lock_beside_them,
    a_with_lock_that_is_cancelled_admits_the_one_beside_it,
);

async fn join_branches_that_ask_together_take_turns() {
    let (_world, mutex) = setup().await;
    let section = Section::default();
    for mutex in [mutex.clone(), mutex.strict()] {
        for (left, right) in Form::pairs() {
            tokio::join!(section.visit_by(left, &mutex), section.visit_by(right, &mutex));
        }
    }
    assert_eq!(section.visits(), 4 * Form::pairs().len());
}

async fn of_two_tries_in_a_join_one_wins() {
    let (_world, mutex) = setup().await;
    let (left, right) = tokio::join!(mutex.try_lock(), mutex.try_lock());
    assert_ne!(left.unwrap().is_some(), right.unwrap().is_some());
}

async fn a_select_branch_that_asked_before_the_grant_waits() {
    let (_world, mutex) = setup().await;
    let (mut first, mut second) = (pin!(mutex.lock()), pin!(mutex.lock()));
    let guard = tokio::select! {
        biased;
        guard = &mut first => guard.unwrap(),
        _ = &mut second => panic!("the second to ask was served first"),
    };
    assert_waits(&mut second).await;
    let token = guard.token();
    drop(guard);
    assert!(second.await.unwrap().token() > token);
}

async fn children_of_streams_take_turns_however_late_they_ask() {
    let (_world, mutex) = setup().await;
    let (mutex, section) = (&mutex, &Section::default());
    // The second request of each child comes while a sibling holds.
    let child = |form| async move {
        section.visit_by(form, mutex).await;
        tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        section.visit_by(form, mutex).await;
    };
    FuturesUnordered::from_iter(Form::ALL.map(child)).count().await;
    stream::iter(Form::ALL).map(child).buffer_unordered(3).count().await;
    stream::iter(Form::ALL).map(child).buffered(3).count().await;
    stream::iter(Form::ALL).for_each_concurrent(3, child).await;
    assert_eq!(section.visits(), 4 * 2 * Form::ALL.len());
}

/// A later child could be given the memory, and so the waker address, of the one that has finished.
async fn a_child_does_not_inherit_the_hold_of_a_finished_child() {
    let (_world, mutex) = setup().await;
    let mut children = FuturesUnordered::new();
    for expected in [true, false, false, false] {
        children.push(mutex.try_acquire());
        assert_eq!(children.next().await, Some(Ok(expected)));
    }
    mutex.release().await.unwrap();
}

async fn a_child_cannot_release_its_siblings_hold() {
    let (_world, mutex) = setup().await;
    let mut children = FuturesUnordered::new();
    children.push(mutex.acquire().boxed());
    children.next().await.unwrap().unwrap();
    children.push(mutex.release().boxed());
    assert!(matches!(children.next().await, Some(Err(Error::NotOwner { .. }))));
    assert!(mutex.is_acquired_in_this_process());
}

/// Nothing tells a task's own waker from that of a child of some other stream.
async fn a_stream_and_the_code_around_it_are_rivals_outside_with_lock() {
    let (_world, mutex) = setup().await;
    let in_a_stream = || FuturesUnordered::from_iter([mutex.try_lock().boxed()]);
    let around = mutex.lock().await.unwrap();
    assert!(matches!(in_a_stream().next().await, Some(Ok(None))));
    drop(around);
    let _within = in_a_stream().next().await.unwrap().unwrap().unwrap();
    assert!(mutex.try_lock().await.unwrap().is_none());
}

/// Runs `outside` in this task, once a `with_lock` beside it is in its body, and then cancels that.
async fn beside_a_with_lock<T>(mutex: &InterProcessMutex, outside: impl Future<Output = T>) -> T {
    let entered = Notify::new();
    let body = async {
        mutex.acquire().await.unwrap();
        mutex.release().await.unwrap();
        entered.notify_one();
        pending::<()>().await;
    };
    tokio::select! {
        ended = mutex.with_lock(|_| body) => panic!("the body ended with {ended:?}"),
        value = entered.notified().then(|()| outside) => value,
    }
}

async fn all_that_is_outside_the_body_of_with_lock_waits() {
    let (_world, mutex) = setup().await;
    let outside = async {
        assert!(mutex.is_acquired_in_this_process() && !mutex.is_owned_by_current_task());
        assert!(!mutex.try_acquire().await.unwrap());
        assert!(matches!(mutex.release().await, Err(Error::NotOwner { .. })));
        for form in Form::ALL {
            assert_waits(form.run(&mutex, async {})).await;
        }
    };
    beside_a_with_lock(&mutex, outside).await;
}

async fn nested_holds_wait_for_a_with_lock_beside_them() {
    let (_world, mutex) = setup().await;
    let (mutex, section) = (&mutex, &Section::default());
    for (outer, last) in Form::pairs() {
        let nested = || Form::WithLock.run(mutex, section.visit_by(Form::Acquire, mutex));
        // Any other hold admits its whole task, so it comes last, and `join3` polls in order.
        let branches = futures::future::join3(nested(), nested(), section.visit_by(last, mutex));
        outer.run(mutex, Box::pin(branches)).await;
    }
    assert_eq!(section.visits(), 3 * Form::pairs().len());
}

async fn a_with_lock_that_is_cancelled_admits_the_one_beside_it() {
    let (_world, mutex) = setup().await;
    let outer = async {
        let mut second = pin!(mutex.with_lock(|_| async { mutex.hold_count() }));
        beside_a_with_lock(&mutex, assert_waits(&mut second)).await;
        second.await
    };
    assert_eq!(mutex.with_lock(|_| outer).await, Ok(Ok(2)));
}

#[tokio::test]
async fn only_a_lasting_wait_on_ones_own_task_is_logged_with_its_path() {
    logs();
    let world = World::new().await;
    let lock = |name| InterProcessMutex::new(&world.witness, &format!("/own-wait/{name}")).unwrap();
    let (innocent, queued, nested) = (lock("innocent"), lock("queued"), lock("nested"));
    let is_logged = |mutex: &InterProcessMutex| {
        logs().lines().any(|line| line.contains(mutex.path()) && line.contains("same task"))
    };

    let _guard = innocent.lock().await.unwrap();
    let handle = innocent.clone();
    let _other_task = tokio::spawn(async move { handle.acquire().await });
    tokio::select! {
        _ = beside_a_with_lock(&queued, queued.acquire()) => panic!("it got in"),
        _ = nested.with_lock(|_| beside_a_with_lock(&nested, nested.acquire())) => panic!("it got in"),
        () = eventually("both are logged", async || is_logged(&queued) && is_logged(&nested)) => {}
    }
    assert!(!is_logged(&innocent));
}
