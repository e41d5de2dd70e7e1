//! Who the owner is under threads, local sets and other executors.

use futures::executor;
use tokio::runtime::{Builder, Runtime};
use tokio::task::{LocalSet, spawn_local};
use zookeeper_recipes::Error;

use super::{Form, PATH, setup};
use crate::support::{Attempt, soon};

fn runtimes() -> [Runtime; 2] {
    [Builder::new_current_thread(), Builder::new_multi_thread()]
        .map(|mut builder| builder.worker_threads(1).enable_all().build().unwrap())
}

#[test]
fn a_thread_owns_across_calls_of_block_on_and_another_thread_does_not() {
    for runtime in runtimes() {
        let (world, mut mutex) = runtime.block_on(setup());
        runtime.block_on(mutex.acquire()).unwrap();
        runtime.block_on(mutex.try_acquire()).unwrap();
        assert_eq!(mutex.hold_count(), 2);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                assert!(runtime.block_on(mutex.try_acquire()).is_busy());
                assert!(matches!(runtime.block_on(mutex.release()), Err(Error::NotOwner { .. })));
            });
        });
        runtime.block_on(mutex.release()).unwrap();
        runtime.block_on(mutex.release()).unwrap();
        assert!(runtime.block_on(world.nodes(PATH)).is_empty());
    }
}

#[test]
fn the_lock_needs_no_tokio_runtime() {
    executor::block_on(async {
        let (world, mutex) = setup().await;
        for (outer, inner) in Form::nestings() {
            assert_eq!(
                outer.run(&mutex, inner.run(&mutex, async { mutex.hold_count() })).await,
                1 + inner.count()
            );
        }
        assert!(world.nodes(PATH).await.is_empty());
    });
}

#[test]
fn a_runtime_that_shuts_down_frees_the_locks_of_its_tasks() {
    for runtime in runtimes() {
        let (_world, mut mutex) = runtime.block_on(setup());
        let (mut handle, (held, is_held)) = (mutex.clone(), tokio::sync::oneshot::channel());
        runtime.spawn(async move {
            held.send(handle.acquire().await).unwrap();
            std::future::pending::<()>().await;
        });
        runtime.block_on(is_held).unwrap().unwrap();
        drop(runtime);
        executor::block_on(mutex.try_acquire()).unwrap();
    }
}

#[tokio::test]
async fn a_local_task_is_refused_even_if_its_set_runs_inside_the_hold() {
    let (_world, mutex) = setup().await;
    for form in Form::ALL {
        let (set, mut handle) = (LocalSet::new(), mutex.clone());
        let child = async move { (handle.hold_count(), handle.try_acquire().await.is_busy()) };
        let seen = form.run(&mutex, set.run_until(async { spawn_local(child).await })).await;
        assert_eq!(seen.unwrap(), (0, true), "under {form:?}");
    }
}

#[tokio::test]
async fn a_request_belongs_to_the_task_that_finishes_it() {
    let (_world, mut mutex) = setup().await;
    let mut handle = mutex.clone();
    let mut request = Box::pin(async move {
        handle.acquire().await.unwrap();
        handle.try_acquire().await.unwrap();
        (handle.hold_count(), handle)
    });
    assert!(futures::poll!(&mut request).is_pending());
    let (count, _handle) = soon(tokio::spawn(request)).await.unwrap();
    assert_eq!((count, mutex.hold_count()), (2, 0));
    assert!(mutex.try_acquire().await.is_busy());
}

#[tokio::test]
async fn a_with_lock_that_moves_to_another_task_takes_its_hold_along() {
    let (_world, mut mutex) = setup().await;
    let (handle, (go, wait)) = (mutex.clone(), tokio::sync::oneshot::channel());
    let (entered, has_entered) = tokio::sync::oneshot::channel();
    let mut scoped = Box::pin(async move {
        let body = async {
            entered.send(()).unwrap();
            wait.await.unwrap();
            handle.try_lock().await.is_ok()
        };
        handle.with_lock(|_| body).await
    });
    soon(futures::future::select(&mut scoped, has_entered)).await;
    let moved = tokio::spawn(scoped);
    assert!(mutex.try_acquire().await.is_busy());
    go.send(()).unwrap();
    assert_eq!(soon(moved).await.unwrap(), Ok(true));
}
