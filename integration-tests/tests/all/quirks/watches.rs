//! Watches that `zookeeper-client` would lose, leak, or choke on at a reconnect.

use futures::future::join_all;
use zookeeper_recipes::{EventKind, OwnedLockGuard};
use zookeeper_testkit::eventually;

use crate::loss::Cut;
use crate::support::stage::{Waiter, alone, mutex_at};
use crate::support::{World, soon};

#[tokio::test]
async fn watches_say_that_they_may_have_missed_a_node_that_came_and_went_during_an_outage() {
    let world = World::new().await;
    world.make_directory("/tree").await;
    let (client, proxy) = world.proxied().await;
    let (_, watch) = client.exists_and_watch("/tree/node").await.unwrap();
    let mut tree = client.watch_tree("/tree").await.unwrap();

    Cut::Reset.apply(&proxy);
    world.make_directory("/tree/node").await;
    world.witness.delete("/tree/node").await.unwrap();
    proxy.heal();
    assert_eq!(soon(watch).await.kind, EventKind::Interrupted);
    assert_eq!(soon(tree.next()).await.kind, EventKind::Interrupted);
}

#[tokio::test]
async fn watches_can_be_polled_after_the_client_has_closed() {
    let world = World::new().await;
    let client = world.client().await;
    let (_, mut watch) = client.exists_and_watch("/node").await.unwrap();
    let mut tree = client.watch_tree("/node").await.unwrap();
    client.close().await;
    for _ in 0..2 {
        assert_eq!(soon(&mut watch).await.kind, EventKind::Interrupted);
        assert_eq!(soon(tree.next()).await.kind, EventKind::Interrupted);
    }
}

#[tokio::test]
async fn dropping_one_of_two_watches_on_a_node_leaves_the_other() {
    let world = World::new().await;
    world.make_directory("/node").await;
    let (.., dropped) = world.witness.get_and_watch("/node").await.unwrap();
    let (.., kept) = world.witness.get_and_watch("/node").await.unwrap();
    drop(dropped);
    world.witness.sync().await.unwrap();
    world.witness.delete("/node").await.unwrap();
    assert_eq!(soon(kept).await.kind, EventKind::Deleted);
}

/// Their watches name well over a megabyte of paths.
#[tokio::test]
async fn ten_thousand_locks_held_or_awaited_on_one_client_survive_a_reconnect() {
    const EACH: usize = 5_000;
    alone(async {
        let world = World::new().await;
        world.make_directory("/locks").await;
        let (client, proxy) = world.proxied().await;
        let ask = async |client, kind| {
            let mut waiters = Vec::new();
            for n in 0..EACH {
                waiters.push(Waiter::ask(&mutex_at(client, &format!("/locks/{kind}-{n}"))).await);
            }
            waiters
        };
        let granted = async |waiters: Vec<_>| join_all(waiters.into_iter().map(Waiter::granted)).await;
        let held = granted(ask(&client, "held").await).await;
        let theirs = granted(ask(&world.witness, "awaited").await).await;
        let awaited = ask(&client, "awaited").await;
        // Each holder watches its node, and each waiter its own and the one ahead.
        let all_watch = async || world.server.watch_count().await == 4 * EACH;
        eventually("all watch", all_watch).await;

        proxy.reset();
        soon(client.exists("/")).await.unwrap();
        eventually("all watch again", all_watch).await;
        assert_eq!(proxy.session_ids().len(), 1);
        assert!(held.iter().all(|guard| guard.is_held()));
        assert!(awaited.iter().all(Waiter::is_waiting));

        drop(theirs);
        let all = granted(awaited).await.into_iter().chain(held);
        let unlocked = soon(join_all(all.map(OwnedLockGuard::unlock))).await;
        assert!(unlocked.iter().all(Result::is_ok));
        assert_eq!(world.server.ephemeral_count().await, 0);
    })
    .await;
}
