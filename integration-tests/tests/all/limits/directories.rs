//! The nodes above a lock: very many of them, and one that another library relies on.

use peers::{Language, Peer};
use zookeeper_recipes::{Client, CreateMode};
use zookeeper_testkit::eventually;

use crate::support::stage::{LOCK, cycle, mutex, mutex_at, take, work};
use crate::support::{World, soon};

/// Runs `make` on a path with `missing` parents, below some that exist. Gives its requests and operations.
async fn cost<T>(missing: usize, make: impl AsyncFnOnce(&Client, &str) -> T) -> (usize, usize) {
    let world = World::new().await;
    world.make_directory(&"/old".repeat(10)).await;
    let (client, proxy) = world.proxied().await;
    let _made = make(&client, &("/old".repeat(10) + &"/a".repeat(missing))).await;
    let requests = work(&proxy);
    (requests.len(), requests.iter().map(|request| request.ops.len().max(1)).sum())
}

#[tokio::test]
async fn a_lock_makes_each_missing_parent_with_about_one_request() {
    // The first fits in one transaction, and the second does not.
    for (missing, most_requests) in [(300, 30), (1000, 1050)] {
        let lock = async |client: &Client, path: &str| take(&mutex_at(client, path)).await;
        let (requests, operations) = cost(missing, lock).await;
        assert!(
            requests <= most_requests && operations <= 3 * missing,
            "{requests} requests, {operations} ops"
        );
    }
}

#[tokio::test]
async fn a_create_makes_each_missing_parent_with_about_one_request() {
    let create = async |client: &Client, path: &str| {
        assert_eq!(client.create(path, b"", CreateMode::Persistent.with_parents()).await.unwrap(), path);
    };
    let (requests, _) = cost(1000, create).await;
    assert!(requests <= 1050, "{requests} requests");
}

/// kazoo's `Lock` makes sure of its directory only once, and fails from then on if that has been deleted.
#[tokio::test]
async fn kazoo_can_reuse_its_lock_on_a_path_that_was_created_as_persistent() {
    let world = World::new().await;
    world.make_directory(LOCK).await;
    let mut kazoo =
        Peer::start(Language::Python, &world.server.connect_string(), &world.namespace).await.unwrap();
    for round in 0..3 {
        cycle(&mutex(&world.witness)).await;
        // Directories are tidied together, so once this one has gone, kazoo's would have too.
        let beside = format!("/locks/{round}");
        cycle(&mutex_at(&world.witness, &beside)).await;
        let is_tidied = async || world.witness.exists(&beside).await.unwrap().is_none();
        eventually("our own directory is tidied away", is_tidied).await;
        for command in ["acquire", "release"] {
            soon(kazoo.ask(&format!("mutex {command} {LOCK}"))).await.unwrap();
        }
    }
}
