//! Who re-enters, and which other tasks do not.

use futures::{FutureExt, StreamExt, stream};
use zookeeper_recipes::{Error, InterProcessMutex};

use super::{Form, PATH, Section, assert_waits, mutex_of, setup};
use crate::support::stage::Waiter;
use crate::support::{Attempt, World};

on_every_runtime!(
    the_holding_task_reenters_through_any_handle_with_no_io,
    every_form_nests_in_a_body_or_an_acquire,
    the_same_task_waits_through_another_client,
    a_spawned_child_waits,
    a_blocking_child_is_refused,
    a_later_join_branch_reenters_an_acquire,
    a_stream_inside_with_lock_reenters_one_child_at_a_time,
    a_child_of_a_stream_reenters_its_own_hold,
    a_hold_is_reentered_from_the_body_of_another_lock,
    nobody_reenters_an_owned_guard,
    an_owned_guard_does_not_reenter,
    nobody_reenters_a_guard_even_one_that_is_nested,
    a_nested_guard_may_outlive_the_hold_around_it,
);

async fn the_holding_task_reenters_through_any_handle_with_no_io() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let mut mutex = mutex_of(&client);
    let bare = client.without_namespace();
    let by_full_path = InterProcessMutex::new(&bare, &client.full_path(PATH).unwrap()).unwrap();
    let mut handles = [mutex.clone(), mutex.clone().strict(), mutex_of(&client.clone()), by_full_path];
    mutex.acquire().await.unwrap();

    proxy.stall();
    for (count, handle) in (2..).zip(&mut handles) {
        handle.acquire().await.unwrap();
        assert_eq!((mutex.hold_count(), handle.hold_count()), (count, count));
    }
    for handle in handles.iter_mut().rev() {
        handle.release().await.unwrap();
    }
    assert_eq!(mutex.hold_count(), 1);
    assert_eq!(world.nodes(PATH).await.len(), 1);
}

async fn every_form_nests_in_a_body_or_an_acquire() {
    let (world, mutex) = setup().await;
    for (outer, inner) in Form::nestings() {
        let counts = outer.run(&mutex, async {
            let nested = inner.run(&mutex, async { mutex.hold_count() }).await;
            let tried = mutex.try_lock().await.map(|_guard| mutex.hold_count());
            (nested, tried, mutex.hold_count(), world.nodes(PATH).await.len())
        });
        assert_eq!(counts.await, (1 + inner.count(), Ok(1), 1, 1), "{inner:?} in {outer:?}");
        assert!(world.nodes(PATH).await.is_empty());
    }
}

async fn the_same_task_waits_through_another_client() {
    let (world, mutex) = setup().await;
    let mut other = mutex_of(&world.witness);
    let _guard = mutex.lock().await.unwrap();
    assert!(other.try_acquire().await.is_busy());
    assert!(!other.is_acquired_in_this_process());
    assert_waits(other.acquire()).await;
}

async fn a_spawned_child_waits() {
    let (_world, mutex) = setup().await;
    for form in Form::ALL {
        let (mut handle, (asked, has_asked)) = (mutex.clone(), tokio::sync::oneshot::channel());
        let child = async move {
            assert!(handle.is_acquired_in_this_process() && !handle.is_owned_by_current_task());
            assert!(handle.hold().is_none() && handle.try_acquire().await.is_busy());
            let mut request = Box::pin(handle.acquire());
            assert_waits(&mut request).await;
            asked.send(()).unwrap();
            request.await.unwrap();
            handle.hold_count()
        };
        let body = async { (tokio::spawn(child), has_asked.await) };
        let (child, _) = form.run(&mutex, body).await;
        assert_eq!(child.await.unwrap(), 1);
    }
}

async fn a_blocking_child_is_refused() {
    let (_world, mutex) = setup().await;
    for form in Form::ALL {
        let mut handle = mutex.clone();
        let child = move || futures::executor::block_on(handle.try_acquire());
        let got_in = form.run(&mutex, async { tokio::task::spawn_blocking(child).await }).await;
        assert!(got_in.unwrap().is_busy());
    }
}

async fn a_later_join_branch_reenters_an_acquire() {
    let (_world, mutex) = setup().await;
    for form in [Form::Acquire, Form::AcquireTimeout] {
        let (granted, is_granted) = tokio::sync::oneshot::channel();
        let (done, is_done) = tokio::sync::oneshot::channel();
        let (count, _) = tokio::join!(
            form.run(&mutex, async {
                granted.send(()).unwrap();
                is_done.await
            }),
            async {
                is_granted.await.unwrap();
                done.send(form.run(&mutex, async { mutex.hold_count() }).await)
            }
        );
        assert_eq!(count, Ok(2));
    }
}

async fn a_stream_inside_with_lock_reenters_one_child_at_a_time() {
    let (_world, mutex) = setup().await;
    let section = Section::default();
    let children =
        stream::iter(Form::ALL).for_each_concurrent(None, |form| section.visit_by(form, &mutex)).boxed();
    mutex.with_lock(|_| children).await.unwrap();
    assert_eq!(section.visits(), Form::ALL.len());
}

async fn a_child_of_a_stream_reenters_its_own_hold() {
    let (_world, mutex) = setup().await;
    let (mutex, section) = (&mutex, &Section::default());
    let child = |(outer, inner): (Form, Form)| outer.run(mutex, section.visit_by(inner, mutex));
    stream::iter(Form::nestings()).for_each_concurrent(None, child).await;
    assert_eq!(section.visits(), Form::nestings().len());
}

async fn a_hold_is_reentered_from_the_body_of_another_lock() {
    let (world, mutex) = setup().await;
    let other = InterProcessMutex::new(&world.witness, "/locks/other").unwrap();
    for form in Form::OPEN {
        let inner = other.with_lock(|_| Form::Acquire.run(&mutex, async { mutex.hold_count() }));
        assert_eq!(form.run(&mutex, inner).await, Ok(2));
    }
}

async fn nobody_reenters_an_owned_guard() {
    let (world, mut mutex) = setup().await;
    let guard = mutex.lock_owned().await.unwrap();
    assert!(mutex.is_acquired_in_this_process() && !mutex.is_owned_by_current_task());
    assert!(matches!(mutex.release().await, Err(Error::NotOwner { .. })));
    for form in Form::ALL {
        assert_waits(form.run(&mutex, async {})).await;
    }
    let bearer = tokio::spawn(async move {
        assert!(mutex.try_acquire().await.is_busy());
        drop(mutex);
        assert!(guard.is_held());
        guard.unlock().await
    });
    bearer.await.unwrap().unwrap();
    assert!(world.nodes(PATH).await.is_empty());
}

async fn an_owned_guard_does_not_reenter() {
    let (_world, mutex) = setup().await;
    for form in Form::ALL {
        form.run(&mutex, assert_waits(mutex.lock_owned())).await;
    }
}

async fn nobody_reenters_a_guard_even_one_that_is_nested() {
    let (_world, mutex) = setup().await;
    let under_a_guard = async || {
        let _guard = mutex.lock().await.unwrap();
        assert!(mutex.clone().try_acquire().await.is_busy());
        for form in Form::ALL {
            assert_waits(form.run(&mutex, async {})).await;
        }
    };
    under_a_guard().await;
    for outer in Form::OPEN {
        outer.run(&mutex, Box::pin(under_a_guard())).await;
    }
}

async fn a_nested_guard_may_outlive_the_hold_around_it() {
    let (world, mutex) = setup().await;
    let inner = mutex.with_lock(|_| mutex.lock()).await.unwrap().unwrap();
    assert!(inner.is_held() && inner.lost().now_or_never().is_none());
    assert!(mutex.try_lock().await.is_busy());
    assert!(mutex_of(&world.witness).try_acquire().await.is_busy());
    inner.unlock().await.unwrap();
    assert!(world.nodes(PATH).await.is_empty());
}

#[tokio::test]
async fn reentry_into_a_lost_hold_fails_even_when_another_task_has_the_lock() {
    let world = World::new().await;
    let mut outer = mutex_of(&world.client().await).strict();
    outer.acquire().await.unwrap();
    let (hold, other_task) = (outer.hold().unwrap(), Waiter::ask(&outer).await);
    world.await_nodes(PATH, 2).await;
    world.evict(0).await;
    let (_guard, ()) = tokio::join!(other_task.granted(), hold.lost());
    assert!(matches!(outer.clone().try_acquire().await, Err(Error::LockLost { .. })));
}
