//! Prefixed on the way in, stripped on the way out, and never escaped.

use futures::FutureExt;
use zookeeper_recipes::{Config, CreateMode, DeleteOptions, Error, Outcome, Transaction};

use super::{look, no_node, put};
use crate::support::{World, builder, soon};

#[tokio::test]
async fn a_namespace_works_as_people_type_it() {
    let world = World::new().await;
    let name = &world.namespace;
    put(&world.witness, "/a/b", "found").await;
    for typed in [format!("{name}/a"), format!("/{name}/a/"), format!("\u{feff} {name}/a\r\n")] {
        let client = builder(world.server.connect_string()).namespace(typed);
        let client = client.connect().await.unwrap();
        assert_eq!(client.namespace(), format!("{name}/a"));
        assert_eq!(client.full_path("/b").unwrap(), format!("/{name}/a/b"));
        assert_eq!(look(&client, "/b").await, Some(("found".into(), 0)));
    }
}

#[tokio::test]
async fn a_namespace_is_created_by_whatever_first_needs_it() {
    let world = World::new().await;
    let view = |name| world.witness.using_namespace(&format!("{}/{name}/deep", world.namespace));
    let [a, b, c, d, e, f] = ["a", "b", "c", "d", "e", "f"].map(|name| view(name).unwrap());
    let uses = [
        a.create("/x", b"", CreateMode::Ephemeral).map(|made| made.map(drop)).boxed(),
        b.create("/x", b"", CreateMode::Ephemeral.protected()).map(|made| made.map(drop)).boxed(),
        c.children("/").map(|names| names.map(drop)).boxed(),
        d.set("/", b"").map(|stat| stat.map(drop)).boxed(),
        e.commit(Transaction::new().create("/x", b"", CreateMode::Persistent))
            .map(|outcomes| outcomes.map(drop))
            .boxed(),
    ];
    futures::future::try_join_all(uses).await.unwrap();
    assert_eq!(f.get("/x").await, no_node("/x"));
    let mut made = world.nodes("/").await;
    made.sort();
    assert_eq!(made, ["a", "b", "c", "d", "e"]);
}

#[tokio::test]
async fn a_namespace_that_was_deleted_comes_back() {
    let world = World::new().await;
    let view = world.witness.using_namespace(&format!("{}/inner", world.namespace)).unwrap();
    for _ in 0..2 {
        view.create("/a", b"", CreateMode::Persistent).await.unwrap();
        world.witness.delete_with("/inner", DeleteOptions::new().recursive()).await.unwrap();
    }
}

#[tokio::test]
async fn results_and_events_are_stripped_exactly_once() {
    let world = World::new().await;
    let client = &world.witness;
    // A node that is named like the namespace.
    let twin = format!("/{}", world.namespace);
    let (_, watch) = client.exists_and_watch(&twin).await.unwrap();
    assert_eq!(client.create(&twin, b"", CreateMode::Persistent).await.unwrap(), twin);
    assert_eq!(soon(watch).await.path, twin);

    let (_, watch) = client.children_and_watch("/").await.unwrap();
    let numbered = client.create("/", b"", CreateMode::PersistentSequential).await.unwrap();
    assert_eq!(numbered, "/0000000001");
    assert_eq!(soon(watch).await.path, "/");

    let create = Transaction::new().create("/n-", b"", CreateMode::PersistentSequential);
    assert_eq!(client.commit(create).await.unwrap(), [Outcome::Created("/n-0000000002".into())]);
}

#[tokio::test]
async fn errors_name_the_path_as_the_caller_wrote_it() {
    let world = World::new().await;
    let client = &world.witness;
    put(client, "/a/b", "").await;
    let (mode, path) = (CreateMode::Persistent, String::from("/a"));
    assert_eq!(client.create("/a", b"", mode).await, Err(Error::NodeExists { path: path.clone() }));
    assert_eq!(client.delete("/a").await, Err(Error::NotEmpty { path: path.clone() }));
    assert_eq!(client.set_if("/a", b"", 7).await, Err(Error::BadVersion { path }));
    assert_eq!(client.children("/x").await, no_node("/x"));
    assert_eq!(client.get_many(&["/x".into()]).await.unwrap(), [no_node("/x")]);
    assert_eq!(client.commit(Transaction::new().delete("/x")).await, no_node("/x"));
    assert_eq!(client.create("/x/y", b"", mode).await, no_node("/x/y"));
    assert_eq!(client.create("/x/y", b"", mode.protected()).await, no_node("/x/y"));
}

#[tokio::test]
async fn no_request_writes_outside_the_namespace() {
    let world = World::new().await;
    put(&world.witness, "/shop", "").await;
    let (client, proxy) = world.proxied().await;
    let shop = client.using_namespace(&format!("{}/shop", world.namespace)).unwrap();
    // Glued to the namespace, these would name its neighbours.
    for path in ["", "2", "-", "..", "/..", "/../", "/../other", "/a/../../other", "/", "/./"] {
        for mode in [CreateMode::Persistent, CreateMode::PersistentSequential] {
            let _ = shop.create(path, b"", mode.with_parents()).await;
            let _ = shop.create(path, b"", mode.protected()).await;
            let _ = shop.commit(Transaction::new().create(path, b"", mode)).await;
        }
        assert!(shop.delete_with(path, DeleteOptions::new().recursive()).await.is_err());
        assert!(shop.commit(Transaction::new().delete(path)).await.is_err());
    }
    assert_eq!(world.nodes("/").await, ["shop"]);
    assert_eq!(world.nodes("/shop").await.len(), 3, "only a numbered child of `/` is valid");
    let inside = format!("/{}/shop/", world.namespace);
    let requests = proxy.requests().into_iter().filter(|request| !request.is_heartbeat());
    for path in requests.flat_map(|request| request.paths) {
        assert!(path.starts_with(&inside), "{path}");
    }
}

#[tokio::test]
async fn a_view_shares_the_session_and_replaces_the_namespace() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let connections = proxy.connection_count();
    let view = client.using_namespace(&format!("{}/billing", world.namespace)).unwrap();
    for each in [&client, &view] {
        each.create("/here", each.namespace().as_bytes(), CreateMode::Ephemeral).await.unwrap();
    }
    let (_, ours) = world.witness.get("/here").await.unwrap();
    let (data, theirs) = world.witness.get("/billing/here").await.unwrap();
    assert_eq!(data, view.namespace().as_bytes());
    assert_eq!((theirs.ephemeral_owner, view.id()), (ours.ephemeral_owner, client.id()));
    assert_eq!(proxy.connection_count(), connections);
}

#[tokio::test]
async fn an_empty_namespace_is_refused_and_the_root_has_a_call_of_its_own() {
    let world = World::new().await;
    for empty in ["", " ", "/", "\u{feff}\r\n"] {
        let from_builder = crate::support::builder(world.server.connect_string()).namespace(empty).start();
        for refused in [world.witness.using_namespace(empty), from_builder] {
            assert!(matches!(refused, Err(Error::InvalidNamespace { .. })), "{empty:?}");
        }
        let config = Config {
            hosts: Some(world.server.connect_string()),
            namespace: Some(empty.into()),
            ..Config::default()
        };
        assert_eq!(config.builder().unwrap().start().unwrap().namespace(), "");
    }
    assert_eq!(world.witness.without_namespace().full_path("/a").unwrap(), "/a");
}
