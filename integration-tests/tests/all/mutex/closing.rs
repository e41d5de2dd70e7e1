//! Closing a client that has holders and waiters.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures::poll;
use zookeeper_recipes::Error;
use zookeeper_testkit::Op;

use super::{PATH, assert_waits, await_queue, mutex_of};
use crate::support::World;
use crate::support::stage::mutex_at;

on_every_runtime!(
    close_fails_waiters_and_later_requests,
    close_waits_for_the_holds_of_others_and_not_for_the_callers,
    a_body_that_closes_its_client_goes_on,
    close_gives_up_on_a_holder_after_two_fifths_of_the_session_timeout,
);

async fn close_fails_waiters_and_later_requests() {
    let world = World::new().await;
    let client = world.client().await;
    let (mut mutex, mut strict) = (mutex_of(&client), mutex_of(&client).strict());
    let mut clone = mutex.clone();
    let _guard = mutex_of(&world.witness).lock_owned().await.unwrap();
    let waiters = async { tokio::join!(mutex.acquire(), clone.acquire(), strict.acquire()) };
    let (results, ()) = tokio::join!(waiters, async {
        await_queue(&world, 3).await;
        client.close().await;
    });
    let closed = Error::Closed { path: PATH.into() };
    assert_eq!(<[_; 3]>::from(results), [(); 3].map(|()| Err(closed.clone())));
    assert_eq!(mutex.try_acquire().await, Err(closed));
    assert_eq!(world.nodes(PATH).await.len(), 1);
}

async fn close_waits_for_the_holds_of_others_and_not_for_the_callers() {
    let world = World::new().await;
    let client = world.client().await;
    let (mut own, other) = (mutex_at(&client, "/own"), mutex_of(&client));
    own.acquire().await.unwrap();
    let guard = other.lock_owned().await.unwrap();

    let mut closing = pin!(client.close());
    assert!(poll!(&mut closing).is_pending());
    guard.revoked().await;
    assert_eq!(other.try_lock().await.unwrap_err(), Error::Closed { path: PATH.into() });
    assert_waits(&mut closing).await;

    guard.unlock().await.unwrap();
    closing.await;
    assert!(world.nodes(PATH).await.is_empty());
    own.release().await.expect("it did not sit out the time that holders get");
}

async fn a_body_that_closes_its_client_goes_on() {
    let world = World::new().await;
    let client = world.client().await;
    mutex_of(&client).with_lock(|_| client.close()).await.unwrap();
    client.close().await;
    assert!(world.nodes(PATH).await.is_empty() && !client.state().is_connected());
}

async fn close_gives_up_on_a_holder_after_two_fifths_of_the_session_timeout() {
    const TIMEOUT: Duration = Duration::from_secs(6);
    let world = World::new().await;
    let (client, proxy) = world.proxied_with(|builder| builder.session_timeout(TIMEOUT)).await;
    let guard = mutex_of(&client).lock_owned().await.unwrap();
    let started = Instant::now();
    client.close().await;
    assert!(started.elapsed() >= 2 * TIMEOUT / 5);
    assert!(!guard.is_held());
    await_queue(&world, 0).await;
    assert!(proxy.requests().iter().any(|request| request.op == Op::CloseSession));
}

#[tokio::test]
async fn close_knows_its_callers_guard_under_another_executor() {
    let client = World::new().await.client().await;
    futures::executor::block_on(async {
        let mutex = mutex_of(&client);
        let guard = mutex.lock().await.unwrap();
        client.close().await;
        assert!(guard.is_held(), "it sat out the time that holders get");
    });
}
