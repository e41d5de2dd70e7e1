//! Late writes of the client's own operations, and of a `PersistentNode`.

use zookeeper_recipes::{CreateMode, Error, PersistentNode};
use zookeeper_testkit::eventually;

use super::laggard::Laggard;
use crate::support::{World, soon};

async fn world() -> World {
    let world = World::new().await;
    world.make_directory("/dir").await;
    world
}

/// Waits until `/dir` has seen this many creates and deletes.
async fn await_changes(world: &World, count: i32) {
    let changes = async || world.witness.exists("/dir").await.unwrap().unwrap().cversion == count;
    eventually(&format!("/dir has had {count} changes"), changes).await;
}

#[tokio::test]
async fn a_protected_create_leaves_one_node_however_late_its_first_attempt() {
    use CreateMode::*;
    let check = async |mode: CreateMode| {
        let world = world().await;
        let (client, laggard) = Laggard::start(&world).await;
        laggard.detain("/dir/");
        let node = client.create("/dir/a", b"", mode.protected()).await.unwrap();
        laggard.deliver(&client).await;
        await_changes(&world, 3).await;
        assert_eq!(world.nodes("/dir").await, [&node["/dir/".len()..]], "{mode:?}");
    };
    futures::future::join_all([Persistent, PersistentSequential, Ephemeral, EphemeralSequential].map(check))
        .await;
}

#[tokio::test]
async fn a_cancelled_protected_create_is_undone_however_late() {
    let check = async |mode: CreateMode| {
        let world = world().await;
        let (client, laggard) = Laggard::start(&world).await;
        laggard.cancel_at("/dir/", client.create("/dir/a", b"", mode.protected())).await;
        laggard.deliver(&client).await;
        await_changes(&world, 2).await;
    };
    tokio::join!(check(CreateMode::PersistentSequential), check(CreateMode::EphemeralSequential));
}

#[tokio::test]
async fn an_ephemeral_node_that_was_deleted_does_not_come_back_and_its_successor_stays() {
    let world = world().await;
    let (client, laggard) = Laggard::start(&world).await;
    laggard.detain("/dir/a");
    for path in ["/dir/a", "/dir/ab"] {
        client.create(path, b"", CreateMode::Ephemeral).await.unwrap();
    }
    client.delete("/dir/a").await.unwrap();
    laggard.deliver(&client).await;
    await_changes(&world, 5).await;
    client.create("/dir/a", b"", CreateMode::Ephemeral).await.unwrap();

    // The sweep that takes this one has passed over the others.
    laggard.detain("/dir/b");
    client.create("/dir/b", b"", CreateMode::Ephemeral).await.unwrap();
    client.delete("/dir/b").await.unwrap();
    laggard.deliver(&client).await;
    await_changes(&world, 10).await;
    let mut left = world.nodes("/dir").await;
    left.sort();
    assert_eq!(left, ["a", "ab"]);
}

#[tokio::test]
async fn a_create_that_may_yet_be_applied_is_not_reported_as_failed() {
    let world = world().await;
    let (client, laggard) = Laggard::start(&world).await;
    laggard.detain("/later/a");
    let result = client.create("/later/a", b"", CreateMode::Persistent).await;
    world.make_directory("/later").await;
    laggard.deliver(&client).await;
    assert_eq!(world.nodes("/later").await, ["a"]);
    assert!(matches!(result, Err(Error::OutcomeUnknown { .. })), "{result:?}");
}

#[tokio::test]
async fn a_versioned_set_is_applied_once_however_late_its_first_attempt() {
    let world = world().await;
    let (client, laggard) = Laggard::start(&world).await;
    laggard.detain("first");
    client.set_if("/dir", b"first", 0).await.unwrap();
    client.set_if("/dir", b"second", 1).await.unwrap();
    laggard.deliver(&client).await;
    assert_eq!(world.witness.get("/dir").await.unwrap().0, b"second");
}

#[tokio::test]
async fn a_persistent_node_that_was_dropped_does_not_come_late() {
    let world = world().await;
    let (client, laggard) = Laggard::start(&world).await;
    let keep = async { PersistentNode::start(&client, "/dir/a", b"")?.created().await };
    laggard.cancel_at("/dir/a", keep).await;
    laggard.deliver(&client).await;
    await_changes(&world, 2).await;
}

#[tokio::test]
async fn a_persistent_node_that_is_not_ephemeral_does_not_come_back_after_it_was_closed() {
    let world = world().await;
    let (client, laggard) = Laggard::start(&world).await;
    laggard.detain("first");
    let node = PersistentNode::start_as(&client, "/dir/a", b"first", CreateMode::Persistent).unwrap();
    soon(node.created()).await.unwrap();
    node.close().await.unwrap();
    laggard.deliver(&client).await;
    assert!(world.nodes("/dir").await.is_empty());
}

#[tokio::test]
async fn a_persistent_node_that_is_not_ephemeral_does_not_delete_the_next_node_late() {
    let world = world().await;
    let (client, laggard) = Laggard::start(&world).await;
    let node = PersistentNode::start_as(&client, "/dir/a", b"", CreateMode::Persistent).unwrap();
    soon(node.created()).await.unwrap();
    laggard.detain("/dir/a");
    soon(node.close()).await.unwrap();
    world.witness.create("/dir/a", b"theirs", CreateMode::Persistent).await.unwrap();
    laggard.deliver(&client).await;
    assert_eq!(world.nodes("/dir").await, ["a"]);
}

#[tokio::test]
async fn a_persistent_node_undoes_its_own_late_write() {
    let world = world().await;
    let (client, laggard) = Laggard::start(&world).await;
    let node = PersistentNode::start(&client, "/dir/a", b"first").unwrap();
    soon(node.created()).await.unwrap();
    laggard.detain("second");
    soon(node.set_data(b"second")).await.unwrap();
    soon(node.set_data(b"third")).await.unwrap();
    // The next node starts at the version that the late write names.
    world.witness.delete("/dir/a").await.unwrap();
    await_changes(&world, 3).await;
    soon(node.set_data(b"third")).await.unwrap();
    laggard.deliver(&client).await;
    eventually("the node has its own data again", async || {
        let (data, stat) = world.witness.get("/dir/a").await.unwrap();
        (&data[..], stat.version) == (b"third", 2)
    })
    .await;
}
