//! `DistributedBarrier`.

use std::time::Duration;

use futures::future::join_all;
use tokio::task::JoinHandle;
use zookeeper_recipes::{Client, DistributedBarrier, Error, Result};
use zookeeper_testkit::{Op, Proxy, Request};

use super::{LONG, SHORT, await_watches, cut_off, impatient};
use crate::support::{Attempt, World, soon};

fn barrier(client: &Client) -> DistributedBarrier {
    DistributedBarrier::new(client, "/barriers/b").unwrap()
}

/// Sets the barrier, and has `client` wait at it.
async fn held(world: &World, client: &Client) -> JoinHandle<Result<()>> {
    barrier(&world.witness).set().await.unwrap();
    let barrier = barrier(client);
    let waiter = tokio::spawn(async move { barrier.wait().await });
    await_watches(world, 1).await;
    waiter
}

#[tokio::test]
async fn waiters_pass_only_while_the_barrier_is_not_set() {
    let world = World::new().await;
    let gate = barrier(&world.witness);
    gate.wait_timeout(LONG).await.unwrap();
    gate.remove().await.unwrap();

    let waiter = held(&world, &world.client().await).await;
    gate.set().await.unwrap();
    world.witness.set(gate.path(), b"a write is no removal").await.unwrap();
    assert!(gate.is_set().await.unwrap());
    assert!(gate.wait_timeout(SHORT).await.timed_out());
    assert!(!waiter.is_finished());

    gate.remove().await.unwrap();
    soon(waiter).await.unwrap().unwrap();
    assert!(!gate.is_set().await.unwrap());
}

#[tokio::test]
async fn a_limit_of_zero_is_a_try() {
    let gate = barrier(&World::new().await.witness);
    gate.wait_timeout(Duration::ZERO).await.unwrap();
    gate.set().await.unwrap();
    assert!(soon(gate.wait_timeout(Duration::ZERO)).await.timed_out());
}

#[tokio::test]
async fn a_waiter_stays_through_a_reconnect_and_a_new_session() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let waiter = held(&world, &client).await;

    let watching = proxy.hold_reply(|request| request.watch);
    proxy.reset();
    watching.sprung().await;
    drop(watching);
    proxy.expire_sessions().await;
    await_watches(&world, 1).await;
    assert!(!waiter.is_finished());

    barrier(&world.witness).remove().await.unwrap();
    soon(waiter).await.unwrap().unwrap();
}

#[tokio::test]
async fn a_waiter_that_was_away_for_a_short_opening_passes() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let waiter = held(&world, &client).await;
    cut_off(&client, &proxy).await;
    barrier(&world.witness).remove().await.unwrap();
    barrier(&world.witness).set().await.unwrap();
    proxy.heal();
    soon(waiter).await.unwrap().unwrap();
}

#[tokio::test]
async fn ten_thousand_waits_that_time_out_leave_no_watch() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let paths = (0..500).map(|index| format!("/barriers/{index}"));
    let barriers: Vec<_> = paths.map(|path| DistributedBarrier::new(&client, &path).unwrap()).collect();
    for set in join_all(barriers.iter().map(DistributedBarrier::set)).await {
        set.unwrap();
    }

    // The limits differ, so that waits end at every step.
    let mut random = fastrand::Rng::with_seed(654);
    for _ in 0..20 {
        let waits = barriers.iter().map(|barrier| barrier.wait_timeout(SHORT.mul_f32(random.f32())));
        assert!(join_all(waits).await.into_iter().all(|passed| passed.timed_out()));
    }
    // However slow the machine, one wait gets as far as its watch.
    tokio::select! {
        _ = barriers[0].wait() => panic!("the barrier is set"),
        _ = async { proxy.hold_reply(|request| request.watch).sprung().await } => {}
    }
    client.sync().await.unwrap();
    await_watches(&world, 0).await;
}

#[tokio::test]
async fn setting_and_removing_get_over_a_lost_request_or_reply() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let gate = barrier(&client);
    gate.set().await.unwrap();
    for lose in [Proxy::lose_request, Proxy::lose_reply] {
        let has = |op| move |request: &Request| request.has(op);
        let trap = lose(&proxy, has(Op::Delete));
        gate.remove().await.unwrap();
        assert!(trap.has_sprung() && !gate.is_set().await.unwrap());
        let trap = lose(&proxy, has(Op::Create));
        gate.set().await.unwrap();
        assert!(trap.has_sprung() && gate.is_set().await.unwrap());
    }
}

#[tokio::test]
async fn a_removal_whose_reply_is_lost_spares_the_next_barrier() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let (ours, theirs) = (barrier(&client), barrier(&world.witness));
    theirs.set().await.unwrap();
    proxy.refuse();
    let trap = proxy.lose_reply(|request| request.has(Op::Delete));
    let (removed, ()) = tokio::join!(ours.remove(), async {
        trap.sprung().await;
        theirs.set().await.unwrap();
        proxy.heal();
    });
    removed.unwrap();
    assert!(theirs.is_set().await.unwrap());
}

#[tokio::test]
async fn a_wait_ends_with_its_limit_the_retry_policy_or_the_client() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let waiter = held(&world, &client).await;
    proxy.stall();
    assert!(soon(barrier(&client).wait_timeout(SHORT)).await.timed_out());
    proxy.heal();
    client.close().await;
    let closed = Error::Closed { path: "/barriers/b".into() };
    assert_eq!(soon(waiter).await.unwrap(), Err(closed.clone()));
    assert_eq!(barrier(&client).wait().await, Err(closed));

    let (client, proxy) = impatient(&world).await;
    let waiter = held(&world, &client).await;
    cut_off(&client, &proxy).await;
    assert!(matches!(soon(waiter).await.unwrap(), Err(Error::ConnectionLoss { .. })));
}
