//! Futures of one task that must wait for each other.

use std::future::pending;
use std::pin::pin;

use futures::stream::{self, FuturesUnordered};
use futures::{FutureExt, StreamExt};
use tokio::sync::Notify;
use zookeeper_recipes::{Error, InterProcessMutex};
use zookeeper_testkit::eventually;

use super::{Form, Section, assert_waits, setup};
use crate::support::stage::{Waiter, look_on};
use crate::support::{Attempt, World, logs, soon};

on_every_runtime!(
    join_branches_that_ask_together_take_turns,
    of_two_tries_in_a_join_one_wins,
    a_select_branch_that_asked_before_the_grant_waits,
    children_of_streams_take_turns_however_late_they_ask,
    a_child_does_not_inherit_the_hold_of_a_finished_child,
    the_code_around_a_stream_does_not_reenter_a_childs_acquire,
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
    assert_ne!(left.is_busy(), right.is_busy());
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
    let mut finished = Vec::new();
    for is_busy in [false, true, true, true] {
        let mut handle = mutex.clone();
        children.push(async move { (handle.try_acquire().await.is_busy(), handle) });
        finished.extend(children.next().await);
        assert_eq!(finished.last().unwrap().0, is_busy);
    }
    finished[0].1.release().await.unwrap();
}

async fn the_code_around_a_stream_does_not_reenter_a_childs_acquire() {
    let (_world, mutex) = setup().await;
    let mut handle = mutex.clone();
    FuturesUnordered::from_iter([handle.acquire()]).next().await.unwrap().unwrap();
    assert!(mutex.try_lock().await.is_busy());
    handle.try_acquire().await.expect("the child's own handle can only come from the child");
}

/// Runs `outside` in this task, once a `with_lock` beside it is in its body, and then cancels that.
async fn beside_a_with_lock<T>(mutex: &InterProcessMutex, outside: impl Future<Output = T>) -> T {
    let entered = Notify::new();
    let body = async {
        let mut mutex = mutex.clone();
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
        assert!(mutex.clone().try_acquire().await.is_busy());
        assert!(matches!(mutex.clone().release().await, Err(Error::NotOwner { .. })));
        for form in Form::ALL {
            assert_waits(form.run(&mutex, async {})).await;
        }
    };
    beside_a_with_lock(&mutex, outside).await;
}

async fn nested_holds_wait_for_a_with_lock_beside_them() {
    let (_world, mutex) = setup().await;
    let (mutex, section) = (&mutex, &Section::default());
    for (outer, last) in Form::nestings() {
        let nested = || Form::WithLock.run(mutex, section.visit_by(Form::Acquire, mutex));
        // Any other hold admits its whole task, so it comes last, and `join3` polls in order.
        let branches = futures::future::join3(nested(), nested(), section.visit_by(last, mutex));
        outer.run(mutex, Box::pin(branches)).await;
    }
    assert_eq!(section.visits(), 3 * Form::nestings().len());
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

fn is_logged(mutex: &InterProcessMutex, words: &str) -> bool {
    logs().lines().any(|line| line.contains(mutex.path()) && line.contains(words))
}

#[tokio::test]
async fn a_long_wait_fails_only_if_it_is_for_the_tasks_own_guard_or_acquire() {
    logs();
    let world = World::new().await;
    let lock = |name| InterProcessMutex::new(&world.witness, &format!("/own-wait/{name}")).unwrap();
    let [other_task, sibling, body, joined, nested, owned] =
        ["other-task", "sibling", "body", "joined", "nested", "owned"].map(lock);

    let _guard = other_task.lock().await.unwrap();
    let waiter = Waiter::ask(&other_task).await;
    let mut siblings = FuturesUnordered::from_iter([sibling.lock()]);
    let _first = siblings.next().await.unwrap().unwrap();
    siblings.push(sibling.lock());
    let deadlocks = async {
        let guard_in_guard = Form::Lock.run(&nested, nested.lock());
        let (a, b) = tokio::join!(
            Form::WithLock.run(&nested, guard_in_guard),
            Form::Acquire.run(&owned, owned.lock_owned())
        );
        assert!(matches!((a, b), (Err(Error::Deadlock { .. }), Err(Error::Deadlock { .. }))));
        let all_logged = || [&sibling, &body, &joined].iter().all(|mutex| is_logged(mutex, "same task"));
        eventually("the waits that may be fair are logged", async || all_logged()).await;
        look_on().await;
    };
    tokio::select! {
        ended = siblings.next() => panic!("a sibling's wait ended with {ended:?}"),
        ended = beside_a_with_lock(&body, body.lock()) => panic!("a wait for a body ended with {ended:?}"),
        ended = futures::future::try_join(joined.lock(), joined.lock()) => panic!("a rival's ended with {ended:?}"),
        () = soon(deadlocks) => {}
    }
    assert!(waiter.is_waiting() && !is_logged(&other_task, "same task"));
}

#[tokio::test]
async fn acquires_that_end_out_of_order_are_logged() {
    logs();
    let world = World::new().await;
    for (name, is_in_order) in [("/order/kept", true), ("/order/broken", false)] {
        let mut first = InterProcessMutex::new(&world.witness, name).unwrap();
        let mut second = first.clone();
        first.acquire().await.unwrap();
        second.acquire().await.unwrap();
        for handle in if is_in_order { [&mut second, &mut first] } else { [&mut first, &mut second] } {
            handle.release().await.unwrap();
        }
        assert_eq!(is_logged(&first, "updates may be lost"), !is_in_order);
    }
}
