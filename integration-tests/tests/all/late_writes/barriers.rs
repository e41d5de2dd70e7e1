//! A late write neither opens nor closes a barrier.

use zookeeper_client::{Acl, AuthId, Permission};
use zookeeper_recipes::{Client, DistributedBarrier, DistributedDoubleBarrier, Error};

use super::laggard::Laggard;
use crate::support::{World, soon};

const SINGLE: &str = "/barriers/migration";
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

#[tokio::test]
async fn a_barrier_that_was_removed_is_not_set_again() {
    let world = World::new().await;
    world.make_directory("/barriers").await;
    let (client, laggard) = Laggard::start(&world).await;
    let barrier = DistributedBarrier::new(&client, SINGLE).unwrap();
    laggard.detain(SINGLE);
    soon(barrier.set()).await.unwrap();
    soon(barrier.remove()).await.unwrap();
    laggard.deliver(&client).await;
    assert!(world.nodes("/barriers").await.is_empty());
}

#[tokio::test]
async fn the_removal_of_one_barrier_spares_the_next() {
    let world = World::new().await;
    let (client, laggard) = Laggard::start(&world).await;
    let [ours, theirs] =
        [&client, &world.witness].map(|client| DistributedBarrier::new(client, SINGLE).unwrap());
    theirs.set().await.unwrap();
    laggard.detain(SINGLE);
    soon(ours.remove()).await.unwrap();
    theirs.set().await.unwrap();
    laggard.deliver(&client).await;
    assert_eq!(world.nodes("/barriers").await, ["migration"]);
}

#[tokio::test]
async fn a_client_that_may_put_no_fence_there_still_removes_a_barrier() {
    let world = World::new().await;
    world.make_directory(SINGLE).await;
    let admin = zookeeper_client::Client::connect(&world.server.connect_string()).await.unwrap();
    let no_creating = Acl::new(Permission::READ | Permission::DELETE, AuthId::anyone());
    admin.set_acl(&world.witness.full_path("/barriers").unwrap(), &[no_creating], None).await.unwrap();
    let barrier = DistributedBarrier::new(&world.witness, SINGLE).unwrap();
    soon(barrier.remove()).await.unwrap();
    assert_eq!(soon(barrier.set()).await, Err(Error::NoAuth { path: SINGLE.into() }));
}
