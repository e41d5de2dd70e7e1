//! Creating, reading, writing and deleting.

use std::time::Duration;

use zookeeper_recipes::{Client, CreateMode, DeleteOptions, Error, Outcome, Transaction};
use zookeeper_testkit::{Server, eventually};

use super::{look, no_node, put};
use crate::support::{World, builder};

#[tokio::test]
async fn each_mode_is_numbered_and_ends_with_the_session_as_its_name_says() {
    let world = World::new().await;
    let client = world.client().await;
    for (mode, path, created) in [
        (CreateMode::Persistent, "/p", "/p"),
        (CreateMode::PersistentSequential, "/p-", "/p-0000000001"),
        (CreateMode::Ephemeral, "/e", "/e"),
        (CreateMode::EphemeralSequential, "/e-", "/e-0000000003"),
        (CreateMode::Container, "/c", "/c"),
        (CreateMode::PersistentSequential, "/p/", "/p/0000000000"),
    ] {
        assert_eq!(client.create(path, path.as_bytes(), mode).await.unwrap(), created);
        assert_eq!(look(&world.witness, created).await, Some((path.into(), 0)));
    }
    client.close().await;
    let mut survivors = world.nodes("/").await;
    survivors.sort();
    assert_eq!(survivors, ["c", "p", "p-0000000001"]);
}

#[tokio::test]
async fn the_server_reaps_containers_and_ttl_nodes_and_nothing_else() {
    let server = Server::builder()
        .property("zookeeper.extendedTypesEnabled", true)
        .property("znode.container.checkIntervalMs", 50)
        .start()
        .await;
    let client = &builder(server.connect_string()).namespace("shop").connect().await.unwrap();
    let (brief, lasting) = (Duration::from_millis(1), Duration::from_secs(3600));
    let create = async |path, options| client.create(path, b"", options).await.unwrap();

    let leaf = create("/containers/a/leaf", CreateMode::Ephemeral.with_container_parents()).await;
    client.delete(&leaf).await.unwrap();
    eventually("the parents go", async || client.exists("/containers").await == Ok(None)).await;
    assert!(client.exists("/").await.unwrap().is_some(), "the namespace was a container");

    create("/container", CreateMode::Container.into()).await;
    for leaf in ["/container/leaf", "/persistent/leaf"] {
        client.delete(&create(leaf, CreateMode::Ephemeral.with_parents()).await).await.unwrap();
    }
    create("/lasting", CreateMode::Ttl(lasting).into()).await;
    create("/brief", CreateMode::Ttl(brief).into()).await;
    assert_eq!(create("/n-", CreateMode::TtlSequential(brief).into()).await, "/n-0000000005");
    let in_one = Transaction::new().create("/t-", b"", CreateMode::TtlSequential(brief));
    assert_eq!(client.commit(in_one).await.unwrap(), [Outcome::Created("/t-0000000006".into())]);

    eventually("two are left", async || client.children("/").await.unwrap().len() == 2).await;
    assert!(look(client, "/lasting").await.and(look(client, "/persistent").await).is_some());
}

#[tokio::test]
async fn what_the_server_will_not_create_is_refused_with_the_cause() {
    let client = World::new().await.witness;
    client.create("/e", b"", CreateMode::Ephemeral).await.unwrap();
    for (path, options, cause) in [
        ("/ttl", CreateMode::Ttl(Duration::from_secs(1)).into(), "extendedTypesEnabled"),
        ("/e/child/leaf", CreateMode::Persistent.with_parents(), "ephemeral"),
    ] {
        let error = client.create(path, b"", options).await.unwrap_err();
        assert!(matches!(error, Error::Refused { .. }), "{error}");
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn rivals_can_create_the_same_parents_at_once() {
    let world = World::new().await;
    let (one, two) = (world.client().await, world.client().await);
    let options = CreateMode::PersistentSequential.with_parents();
    let creates = [&one, &two].repeat(10).into_iter().map(|each| each.create("/a/b/c/n", b"x", options));
    futures::future::try_join_all(creates).await.unwrap();
    assert_eq!(world.nodes("/a/b/c").await.len(), 20);
    assert_eq!(look(&one, "/a/b").await, Some((String::new(), 0)));
}

#[tokio::test]
async fn a_protected_node_has_curators_prefix_and_stays() {
    let world = World::new().await;
    let options = CreateMode::EphemeralSequential.with_parents().protected();
    let path = world.witness.create("/jobs/job-", b"x", options).await.unwrap();
    let id = path.strip_prefix("/jobs/_c_").unwrap().strip_suffix("-job-0000000000").unwrap();
    assert_eq!(uuid::Uuid::parse_str(id).unwrap().to_string(), id);
    assert_eq!(look(&world.client().await, &path).await, Some(("x".into(), 0)));
}

#[tokio::test]
async fn versions_guard_writes_and_deletes() {
    let client = World::new().await.witness;
    put(&client, "/a/b", "").await;
    assert_eq!(client.set("/a", b"one").await.unwrap().version, 1);
    let stat = client.set_if("/a", b"two", 1).await.unwrap();
    assert_eq!(client.exists("/a").await, Ok(Some(stat)));

    let stale = Error::BadVersion { path: "/a".into() };
    let at = |version| DeleteOptions::new().recursive().version(version);
    assert_eq!(client.set_if("/a", b"three", 1).await, Err(stale.clone()));
    assert_eq!(client.delete_with("/a", at(1)).await, Err(stale.clone()));
    assert_eq!(client.delete_with("/a", at(1).guaranteed()).await, Err(stale));
    assert_eq!(client.get("/a").await, Ok((b"two".into(), stat)));
    assert_eq!(client.children("/a").await.unwrap(), ["b"]);

    client.delete_with("/a", at(2)).await.unwrap();
    assert_eq!(client.exists("/a").await, Ok(None));
    assert_eq!(client.set("/a", b"").await, no_node("/a"));
    assert_eq!(client.delete("/a").await, no_node("/a"));
}

/// Creates `count` children of `parent`, each with its own path as data.
async fn litter(client: &Client, parent: &str, count: usize) -> Vec<String> {
    put(client, parent, "").await;
    let paths = Vec::from_iter((0..count).map(|index| format!("{parent}/{index}")));
    let create = |all: Transaction, path: &String| all.create(path, path.as_bytes(), CreateMode::Persistent);
    client.commit(paths.iter().fold(Transaction::new(), create)).await.unwrap();
    paths
}

#[tokio::test]
async fn a_recursive_delete_takes_a_wide_and_deep_tree_and_spares_its_neighbour() {
    let world = World::new().await;
    litter(&world.witness, "/tree/wide", 600).await;
    put(&world.witness, &format!("/tree/wide/7{}", "/deep".repeat(40)), "").await;
    put(&world.witness, "/tree2", "").await;
    world.witness.delete_with("/tree", DeleteOptions::new().recursive()).await.unwrap();
    assert_eq!(world.nodes("/").await, ["tree2"]);
}

#[tokio::test]
async fn many_nodes_are_read_in_order_in_few_requests() {
    let (client, proxy) = World::new().await.proxied().await;
    let mut paths = litter(&client, "/many", 1200).await;
    paths.insert(700, "/missing".into());
    let before = proxy.request_count();
    let reads = client.get_many(&paths).await.unwrap();
    assert_eq!(reads.len(), 1201);
    assert!(proxy.request_count() - before <= 8);
    for (read, path) in reads.into_iter().zip(paths) {
        let expected = if path == "/missing" { no_node(&path) } else { Ok(path.into_bytes()) };
        assert_eq!(read.map(|(data, _)| data), expected);
    }
    assert_eq!(client.get_many(&[]).await, Ok(vec![]));
    let listings = client.children_many(&["/".into(), "/x".into(), "/many/0".into()]).await;
    assert_eq!(listings.unwrap(), [Ok(vec!["many".into()]), no_node("/x"), Ok(vec![])]);
}
