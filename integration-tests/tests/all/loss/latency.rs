//! What a lease is worth when the servers are far away, or slow to tell their leader.

use std::time::Duration;

use futures::future::join_all;
use tokio::time::{sleep, timeout};
use zookeeper_recipes::Error;
use zookeeper_testkit::{Ensemble, eventually};

use super::{Cut, succeeds_after_warning};
use crate::support::stage::{LOCK, Waiter, mutex, take};
use crate::support::{World, builder, soon};

/// The bound of docs/guarantees.md, at the default timeout. The shared server's tick is short.
#[tokio::test]
async fn a_holder_survives_half_the_timeout_less_ten_round_trips() {
    const T: Duration = Duration::from_secs(30);
    let survive = async |cut: Cut, round_trip: Duration| {
        let world = World::new().await;
        let (client, proxy) = world.proxied_with(|builder| builder.session_timeout(T)).await;
        proxy.delay(round_trip / 2);
        let guard = take(&mutex(&client)).await;
        // The client asks for the tick after T/20, and the next renewal then earns the longer lease.
        sleep(T / 6 + 6 * round_trip).await;

        let outage = T / 2 - 10 * round_trip;
        cut.apply(&proxy);
        sleep(outage).await;
        proxy.heal();
        proxy.delay(round_trip / 2);
        // By the end of this, a lease from before the cut has run out.
        let lost = timeout(T * 7 / 10 - outage, guard.lost()).await;
        assert!(lost.is_err(), "lost to {cut:?} at a round trip of {round_trip:?}");
    };
    let round_trips = [T / 1000, T / 100, T / 40];
    join_all(
        [Cut::Partition, Cut::Reset].into_iter().flat_map(|cut| round_trips.map(|trip| survive(cut, trip))),
    )
    .await;
}

#[tokio::test]
async fn a_client_that_is_too_slow_for_a_lease_says_so_and_leaves_the_queue() {
    const T: Duration = Duration::from_secs(10);
    let world = World::new().await;
    world.make_directory(LOCK).await;
    let holder = take(&mutex(&world.witness)).await;
    let (client, proxy) = world.proxied_with(|builder| builder.session_timeout(T)).await;
    let slow = world.enqueue(&mutex(&client)).await;
    let next = world.enqueue(&mutex(&world.client().await)).await;

    // A client that knows the servers' tick can earn a short lease even by slow writes.
    eventually("the client has asked for the tick", async || proxy.probe_count() > 0).await;
    sleep(T / 20).await;
    proxy.delay(T / 10);
    // What the client earned while the network was quick runs out.
    sleep(T * 7 / 10).await;
    holder.unlock().await.unwrap();
    let error = slow.outcome().await.unwrap_err();
    assert!(
        matches!(&error, Error::ConnectionLoss { path, cause } if path == LOCK && cause.contains("too slow")),
        "{error}"
    );
    assert!(next.granted().await.is_held());
}

/// The handshake earned it a lease, which it could not renew.
#[tokio::test]
async fn a_client_that_is_too_slow_from_the_start_is_granted_nothing() {
    const T: Duration = Duration::from_secs(10);
    let world = World::new().await;
    world.make_directory("/locks").await;
    let (client, proxy) = world.proxied_with(|builder| builder.session_timeout(T)).await;
    proxy.delay(T / 10);
    let error = mutex(&client).lock().await.unwrap_err();
    assert!(matches!(&error, Error::ConnectionLoss { cause, .. } if cause.contains("too slow")), "{error}");
    world.await_nodes(LOCK, 0).await;
}

/// At the shortest timeout, reports through an observer master can be half of it late.
#[tokio::test]
async fn a_holder_behind_an_observer_master_allows_for_two_late_reports() {
    const T: Duration = Duration::from_secs(8);
    const OBSERVER: usize = 3;
    let ensemble = Ensemble::builder().tick(T / 2).observers(1).observer_masters().start().await;
    let (leader, master) = (ensemble.leader().await, ensemble.followers().await[0]);
    assert_eq!(ensemble.server(master).metric("zk_synced_observers").await, 1);
    let connect = |member| builder(ensemble.server(member).connect_string()).session_timeout(T).connect();
    let (holder, rival) = (connect(OBSERVER).await.unwrap(), connect(leader).await.unwrap());
    let guard = take(&mutex(&holder)).await;
    let successor = Waiter::ask(&mutex(&rival)).await;
    // What the handshake earned runs out, and renewals alone keep the lock.
    sleep(T * 5 / 4).await;
    assert!(guard.is_held());

    ensemble.isolate(master);
    let distrusted = async {
        sleep(T * 3 / 10).await;
        assert!(!guard.is_held(), "still trusted, a fifth of the timeout before it can expire");
    };
    soon(async { tokio::join!(distrusted, succeeds_after_warning(&guard, successor, T / 5)) }).await;
}
