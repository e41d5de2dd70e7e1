//! Many futures of one task, under one hold.

use futures::future::{join, join_all};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt, poll};
use zookeeper_recipes::Error;

use super::{Form, PATH, Section, setup};
use crate::support::{Attempt, soon};

on_every_runtime!(
    children_reenter_an_acquire_one_at_a_time_at_any_width,
    guards_and_bodies_in_a_narrow_join_all_take_turns,
    a_child_that_fans_out_through_its_own_handle_is_reentered,
    a_child_that_always_asks_again_starves_no_sibling,
    a_nested_request_that_is_not_polled_blocks_no_sibling,
    a_child_that_is_waiting_to_reenter_is_told_of_a_loss,
);

/// Above 30, `join_all` gives each future a waker of its own.
async fn children_reenter_an_acquire_one_at_a_time_at_any_width() {
    let (world, mutex) = setup().await;
    for (outer, width) in [(Form::Acquire, 31), (Form::Acquire, 300), (Form::WithLock, 31)] {
        let section = Section::default();
        let helpers = Form::ALL.into_iter().cycle().take(width).map(|form| section.visit_by(form, &mutex));
        outer.run(&mutex, join_all(helpers)).await;
        assert_eq!(section.visits(), width);
        assert!(world.nodes(PATH).await.is_empty());
    }
}

async fn guards_and_bodies_in_a_narrow_join_all_take_turns() {
    let (_world, mutex) = setup().await;
    let section = Section::default();
    let helpers =
        [Form::Lock, Form::WithLock].repeat(15).into_iter().map(|form| section.visit_by(form, &mutex));
    Form::Acquire.run(&mutex, join_all(helpers)).await;
    assert_eq!(section.visits(), 30);
}

/// Its children have the same kind of waker as its siblings, so only the handle tells them apart.
async fn a_child_that_fans_out_through_its_own_handle_is_reentered() {
    let (_world, mutex) = setup().await;
    let section = &Section::default();
    let child = |mut handle: zookeeper_recipes::InterProcessMutex| async move {
        handle.acquire().await.unwrap();
        let grandchild = || handle.with_lock(|_| section.visit()).map(Result::unwrap).boxed();
        FuturesUnordered::from_iter([grandchild(), grandchild()]).count().await;
        handle.release().await.unwrap();
    };
    FuturesUnordered::from_iter([child(mutex.clone()).boxed(), child(mutex).boxed()]).count().await;
    assert_eq!(section.visits(), 4);
}

async fn a_child_that_always_asks_again_starves_no_sibling() {
    let (_world, mutex) = setup().await;
    let (greedy, modest) = (Section::default(), Section::default());
    let again_and_again = async {
        while modest.visits() == 0 {
            greedy.visit_by(Form::WithLock, &mutex).await;
        }
    };
    Form::Acquire.run(&mutex, join(again_and_again, modest.visit_by(Form::WithLock, &mutex))).await;
    assert_eq!(greedy.visits(), 2);
}

async fn a_nested_request_that_is_not_polled_blocks_no_sibling() {
    let (_world, mutex) = setup().await;
    let body = async {
        let guard = mutex.lock().await.unwrap();
        let mut parked = Box::pin(mutex.lock());
        assert!(poll!(&mut parked).is_pending());
        drop(guard);
        assert!(mutex.try_lock().await.is_busy(), "its turn is kept for a moment");
        let guard = soon(mutex.lock()).await.unwrap();
        assert!(poll!(&mut parked).is_pending());
        drop(guard);
        assert!(parked.await.unwrap().is_held());
    };
    Form::WithLock.run(&mutex, body).await;
}

/// A child that started afresh would run beside the one that is still inside.
async fn a_child_that_is_waiting_to_reenter_is_told_of_a_loss() {
    let (world, mut outer) = setup().await;
    let mutex = outer.clone();
    outer.acquire().await.unwrap();
    let _inside = mutex.lock().await.unwrap();
    let (results, ()) = tokio::join!(join_all((0..3).map(|_| mutex.lock())), world.evict(0));
    assert!(results.iter().all(|result| matches!(result, Err(Error::LockLost { .. }))), "{results:?}");
}
