//! Servers that are down.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use zookeeper_recipes::{Error, RetryPolicy, Transaction};
use zookeeper_testkit::{Ensemble, eventually};

use crate::loss::Cut;
use crate::support::stage::{A_WHILE, LOCK, Waiter, cycle, mutex, queue, take};
use crate::support::{Attempt, World, builder, soon};

#[tokio::test]
async fn a_timed_acquire_returns_on_time_while_the_server_is_down() {
    for cut in [Cut::Reset, Cut::Partition] {
        let world = World::new().await;
        let (client, proxy) = world.proxied().await;
        let mut mutex = mutex(&client);
        cut.apply(&proxy);

        let asked = Instant::now();
        assert!(soon(mutex.acquire_timeout(A_WHILE)).await.timed_out());
        // No other limit of this client is under 15 s.
        assert!((A_WHILE..Duration::from_secs(10)).contains(&asked.elapsed()));

        proxy.heal();
        cycle(&mutex).await;
        assert!(world.nodes(LOCK).await.is_empty());
    }
}

#[tokio::test]
async fn an_acquire_in_an_outage_makes_as_many_attempts_as_the_policy_says() {
    let world = World::new().await;
    let (_, proxy) = world.proxied().await;
    proxy.refuse();
    let (asked, questions) = mpsc::channel();
    let policy = RetryPolicy::custom(move |retries, _| {
        asked.send(retries).unwrap();
        (retries < 3).then_some(Duration::from_millis(10))
    });
    let client = builder(proxy.connect_string())
        .connection_timeout(Duration::from_millis(100))
        .retry_policy(policy)
        .start()
        .unwrap();

    let result = soon(mutex(&client).acquire()).await;
    assert!(matches!(result, Err(Error::ConnectionLoss { .. })), "{result:?}");
    tokio::time::sleep(A_WHILE).await;
    assert_eq!(questions.try_iter().collect::<Vec<_>>(), [0, 1, 2, 3]);
}

#[tokio::test]
async fn a_rolling_restart_keeps_the_nodes_and_the_token() {
    let ensemble = Ensemble::start().await;
    let connect = async || builder(ensemble.connect_string()).connect().await.unwrap();
    let (holder, rival) = (connect().await, connect().await);
    let stock = mutex(&holder);
    let guard = stock.lock().await.unwrap();
    let waiter = Waiter::ask(&mutex(&rival)).await;
    eventually("the rival has queued", async || queue(&holder).await.len() == 2).await;
    let nodes = async || Vec::from_iter(queue(&holder).await.into_iter().map(|p| p.node));
    let before = nodes().await;

    for member in 0..3 {
        ensemble.restart(member).await;
        assert_eq!(nodes().await, before);
        assert!(guard.is_held());
        assert!(waiter.is_waiting());
    }
    guard.commit(Transaction::new().check_exists(LOCK)).await.unwrap();
    let token = guard.token();
    guard.unlock().await.unwrap();
    waiter.granted().await.unlock().await.unwrap();
    assert!(take(&stock).await.token() > token);
}
