//! Elections in which Curator stands too.

use zookeeper_recipes::{LeaderLatch, LeaderObserver, LeaderSelector};

use super::Guest;
use crate::family::ids;
use crate::support::stage::look_on;
use crate::support::{World, soon};

/// Both sides see `expected` in the election of this `kind`, which is at `/kind`.
async fn both_see(world: &World, curator: &mut Guest, kind: &str, expected: [&str; 2]) {
    let path = format!("/{kind}");
    world.await_nodes(&path, 2).await;
    look_on().await;

    let mut observer = LeaderObserver::new(&world.witness, &path).unwrap();
    assert_eq!(ids(observer.participants().await.unwrap()), expected);
    assert_eq!(observer.next().await.unwrap().unwrap().id, expected[0]);
    assert_eq!(curator.ask(&format!("{kind} participants {path}")).await, expected.join(" "));
    assert_eq!(curator.ask(&format!("{kind} leader {path}")).await, expected[0]);
    let leads = curator.ask(&format!("{kind} leads {path}")).await;
    assert_eq!(leads, (expected[0] == "jåva").to_string());
}

#[tokio::test]
async fn a_latchs_leadership_passes_to_curator_and_back() {
    let (world, mut curator) = Guest::curator().await;
    let join = || LeaderLatch::join(&world.witness, "/latch", "rüst").unwrap();
    let latch = join();
    let first_term = soon(latch.await_leadership()).await.unwrap();
    curator.ask("latch join /latch jåva").await;
    both_see(&world, &mut curator, "latch", ["rüst", "jåva"]).await;

    latch.resign().await.unwrap();
    curator.ask("latch await /latch").await;
    let latch = join();
    both_see(&world, &mut curator, "latch", ["jåva", "rüst"]).await;
    assert!(!latch.has_leadership());

    curator.ask("latch resign /latch").await;
    assert!(soon(latch.await_leadership()).await.unwrap().token() > first_term.token());
}

#[tokio::test]
async fn a_selectors_leadership_passes_to_curator_and_back() {
    let (world, mut curator) = Guest::curator().await;
    let selector = LeaderSelector::new(&world.witness, "/selector", "rüst").unwrap();
    let first_term = selector.lead(async |term| {
        curator.ask("selector join /selector jåva").await;
        both_see(&world, &mut curator, "selector", ["rüst", "jåva"]).await;
        term.token()
    });
    let first_token = soon(first_term).await.unwrap();

    curator.ask("selector await /selector").await;
    let mut second_term = Box::pin(selector.lead(async |term| term.token()));
    tokio::select! {
        _ = &mut second_term => panic!("two leaders"),
        () = both_see(&world, &mut curator, "selector", ["jåva", "rüst"]) => {}
    }
    curator.ask("selector resign /selector").await;
    assert!(soon(second_term).await.unwrap() > first_token);
}
