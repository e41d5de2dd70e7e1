//! How many attempts each policy makes, counted on the wire.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use zookeeper_recipes::{Error, Result, RetryPolicy};
use zookeeper_testkit::Op;

use super::{impatient, no_node, put};
use crate::support::{World, soon};

const PAUSE: Duration = Duration::from_millis(5);

/// Reads a node while the first `losses` attempts are lost, and gives the result and the attempts made.
async fn read_under(policy: RetryPolicy, losses: usize) -> (Result<()>, usize) {
    let world = World::new().await;
    put(&world.witness, "/a", "").await;
    let (client, proxy) = world.proxied_with(|builder| builder.retry_policy(policy)).await;
    for _ in 0..losses {
        proxy.lose_request(|request| request.op == Op::GetData);
    }
    let result = soon(client.get("/a")).await.map(drop);
    (result, proxy.requests().iter().filter(|request| request.op == Op::GetData).count())
}

/// The attempts that `policy` makes before it gives up.
async fn attempts(policy: RetryPolicy) -> usize {
    let (result, attempts) = read_under(policy, 1000).await;
    assert!(matches!(&result, Err(Error::ConnectionLoss { path, .. }) if path == "/a"), "{result:?}");
    attempts
}

#[tokio::test]
async fn never_makes_one_attempt() {
    assert_eq!(attempts(RetryPolicy::never()).await, 1);
}

#[tokio::test]
async fn the_default_makes_four() {
    assert_eq!(attempts(RetryPolicy::default()).await, 4);
}

#[tokio::test]
async fn fixed_makes_one_more_than_its_retries() {
    assert_eq!(attempts(RetryPolicy::fixed(PAUSE, 5)).await, 6);
    assert_eq!(read_under(RetryPolicy::fixed(PAUSE, 5), 5).await, (Ok(()), 6));
}

#[tokio::test]
async fn no_retry_is_wasted_on_the_connection_that_has_just_failed() {
    assert_eq!(attempts(RetryPolicy::fixed(Duration::ZERO, 40)).await, 41);
}

#[tokio::test]
async fn exponential_backoff_doubles_its_pauses() {
    let started = Instant::now();
    let policy = RetryPolicy::exponential_backoff(10 * PAUSE, 4).with_jitter(0.0);
    assert_eq!(attempts(policy).await, 5);
    assert!(started.elapsed() >= (10 + 20 + 40 + 80) * PAUSE);
}

#[tokio::test]
async fn until_elapsed_tries_for_that_long() {
    let (started, limit) = (Instant::now(), Duration::from_millis(500));
    let attempts = attempts(RetryPolicy::until_elapsed(limit / 5, limit)).await;
    assert!(started.elapsed() >= limit);
    assert!(attempts <= 6, "{attempts}");
}

#[tokio::test]
async fn forever_outlasts_any_number_of_failures() {
    assert_eq!(read_under(RetryPolicy::forever(PAUSE), 35).await, (Ok(()), 36));
}

#[tokio::test]
async fn a_users_own_policy_is_told_the_retries_and_the_time_so_far() {
    let calls = Arc::new(Mutex::new(Vec::new()));
    let log = calls.clone();
    let policy = RetryPolicy::custom(move |retries, elapsed| {
        log.lock().unwrap().push((retries, elapsed >= retries * PAUSE));
        (retries < 2).then_some(PAUSE)
    });
    assert_eq!(attempts(policy).await, 3);
    assert_eq!(*calls.lock().unwrap(), [(0, true), (1, true), (2, true)]);
}

#[tokio::test]
async fn an_answer_is_not_retried() {
    let policy = RetryPolicy::custom(|_, _| panic!("the policy was asked"));
    let world = World::new().await;
    let (client, proxy) = world.proxied_with(|builder| builder.retry_policy(policy)).await;
    let before = proxy.request_count();
    assert_eq!(client.get("/missing").await, no_node("/missing"));
    assert_eq!(proxy.request_count(), before + 1);
}

#[tokio::test]
async fn close_ends_even_the_longest_pause() {
    let world = World::new().await;
    let policy = RetryPolicy::forever(Duration::MAX);
    let (client, proxy) = world.proxied_with(|builder| builder.retry_policy(policy)).await;
    let trap = proxy.lose_request(|request| request.op == Op::GetData);
    let close = async {
        trap.sprung().await;
        client.close().await;
    };
    let (read, ()) = soon(futures::future::join(client.get("/a"), close)).await;
    assert_eq!(read, Err(Error::Closed { path: "/a".into() }));
}

#[tokio::test]
async fn a_write_that_gave_up_without_a_connection_is_not_sent_later() {
    let world = World::new().await;
    put(&world.witness, "/a", "old").await;
    let (client, proxy) = impatient(&world).await;
    proxy.refuse();
    proxy.reset();
    zookeeper_testkit::eventually("it notices", async || !client.state().is_connected()).await;
    let error = client.set("/a", b"new").await.unwrap_err();
    assert!(matches!(error, Error::ConnectionLoss { .. }), "{error}");
    assert!(error.to_string().contains(&proxy.connect_string()), "{error}");

    proxy.heal();
    soon(client.connected()).await.unwrap();
    assert_eq!(client.get("/a").await.unwrap().0, b"old");
}
