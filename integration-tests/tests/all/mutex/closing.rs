//! Closing a client that has holders and waiters.

use std::future::pending;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures::poll;
use zookeeper_recipes::Error;
use zookeeper_testkit::Op;

use super::{PATH, assert_waits, await_queue, mutex_of};
use crate::support::World;

on_every_runtime!(
    close_fails_waiters_and_later_requests,
    close_tells_a_holder_and_waits_for_it_to_let_go,
    close_cancels_the_body_of_with_lock,
    close_gives_up_on_a_holder_after_a_fifth_of_the_session_timeout,
);

async fn close_fails_waiters_and_later_requests() {
    let world = World::new().await;
    let client = world.client().await;
    let (mutex, strict) = (mutex_of(&client), mutex_of(&client).strict());
    let _guard = mutex_of(&world.witness).lock_owned().await.unwrap();
    let waiters = async { tokio::join!(mutex.acquire(), mutex.acquire(), strict.acquire()) };
    let (results, ()) = tokio::join!(waiters, async {
        await_queue(&world, 3).await;
        client.close().await;
    });
    let closed = Error::Closed { path: PATH.into() };
    assert_eq!(<[_; 3]>::from(results), [(); 3].map(|()| Err(closed.clone())));
    assert_eq!(mutex.try_acquire().await, Err(closed));
    assert_eq!(world.nodes(PATH).await.len(), 1);
}

async fn close_tells_a_holder_and_waits_for_it_to_let_go() {
    let world = World::new().await;
    let client = world.client().await;
    let (mutex, rival) = (mutex_of(&client), mutex_of(&world.witness));
    let guard = mutex.lock().await.unwrap();
    let (mut closing, started) = (pin!(client.close()), Instant::now());
    assert!(poll!(&mut closing).is_pending());
    guard.lost().await;
    assert!(!mutex.is_acquired_in_this_process());
    assert!(!rival.try_acquire().await.unwrap());
    let beside = mutex.clone();
    let refusal = tokio::spawn(async move { beside.try_acquire().await }).await.unwrap();
    assert_eq!(refusal, Err(Error::Closed { path: PATH.into() }));
    assert_waits(&mut closing).await;

    assert!(matches!(guard.unlock().await, Err(Error::LockLost { .. })));
    closing.await;
    assert!(started.elapsed() < Duration::from_secs(60 / 5), "it sat out the whole grace");
    assert!(rival.try_acquire().await.unwrap());
}

async fn close_cancels_the_body_of_with_lock() {
    let world = World::new().await;
    let client = world.client().await;
    let body = async {
        client.close().await;
        pending::<()>().await;
    };
    let result = mutex_of(&client).with_lock(|_| body).await;
    assert!(matches!(result, Err(Error::LockLost { .. })), "{result:?}");
    client.close().await;
    assert!(world.nodes(PATH).await.is_empty());
}

async fn close_gives_up_on_a_holder_after_a_fifth_of_the_session_timeout() {
    const TIMEOUT: Duration = Duration::from_secs(6);
    let world = World::new().await;
    let (client, proxy) = world.proxied_with(|builder| builder.session_timeout(TIMEOUT)).await;
    let guard = mutex_of(&client).lock_owned().await.unwrap();
    let started = Instant::now();
    client.close().await;
    assert!(started.elapsed() >= TIMEOUT / 5);
    assert!(!guard.is_held());
    await_queue(&world, 0).await;
    assert!(proxy.requests().iter().any(|request| request.op == Op::CloseSession));
}
