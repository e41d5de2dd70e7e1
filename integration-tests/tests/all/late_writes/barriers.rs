//! A late write neither opens nor closes a barrier.

use zookeeper_recipes::{Client, DistributedDoubleBarrier};

use super::laggard::Laggard;
use crate::support::{World, soon};

const DOUBLE: &str = "/barriers/step";

fn member(client: &Client, members: usize) -> DistributedDoubleBarrier {
    DistributedDoubleBarrier::new(client, DOUBLE, members).unwrap()
}

#[tokio::test]
async fn a_member_that_has_left_does_not_come_back() {
    let world = World::new().await;
    world.make_directory(DOUBLE).await;
    let (client, laggard) = Laggard::start(&world).await;
    let mut alone = member(&client, 1);
    laggard.detain(DOUBLE);
    soon(alone.enter()).await.unwrap();
    soon(alone.leave()).await.unwrap();
    laggard.deliver(&client).await;
    world.await_nodes(DOUBLE, 0).await;
}

#[tokio::test]
async fn the_end_of_one_round_does_not_touch_the_next() {
    let world = World::new().await;
    let (client, laggard) = Laggard::start(&world).await;
    let mut alone = member(&client, 1);
    soon(alone.enter()).await.unwrap();
    laggard.detain("/ready");
    soon(alone.leave()).await.unwrap();
    soon(alone.enter()).await.unwrap();
    laggard.deliver(&client).await;
    assert!(world.nodes(DOUBLE).await.contains(&"ready".into()));
    assert_eq!(world.nodes("/barriers").await, ["step"]);
}

#[tokio::test]
async fn the_opening_of_one_round_does_not_open_the_next() {
    let world = World::new().await;
    let (client, laggard) = Laggard::start(&world).await;
    let mut alone = member(&client, 1);
    laggard.detain("/ready");
    soon(alone.enter()).await.unwrap();
    soon(alone.leave()).await.unwrap();
    laggard.deliver(&client).await;
    assert!(world.nodes(DOUBLE).await.is_empty());
}
