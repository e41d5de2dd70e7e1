//! One-shot and tree watches.

use zookeeper_recipes::EventKind::{self, *};
use zookeeper_recipes::{DeleteOptions, Event, TreeWatch};
use zookeeper_testkit::eventually;

use super::{look, put};
use crate::support::{World, soon};

async fn expect(event: impl Future<Output = Event>, kind: EventKind, path: &str) {
    let event = soon(event).await;
    assert_eq!((event.kind, event.path.as_str()), (kind, path));
}

async fn expect_all(tree: &mut TreeWatch, events: &[(EventKind, &str)]) {
    for &(kind, path) in events {
        expect(tree.next(), kind, path).await;
    }
}

#[tokio::test]
async fn each_one_shot_watch_sees_its_own_kind_of_change() {
    let world = World::new().await;
    let (client, other) = (world.client().await, &world.witness);
    let (stat, existence) = client.exists_and_watch("/a").await.unwrap();
    assert_eq!(stat, None);
    put(other, "/a", "one").await;
    expect(existence, Created, "/a").await;

    let (data, _, mut content) = client.get_and_watch("/a").await.unwrap();
    let (names, children) = client.children_and_watch("/a").await.unwrap();
    assert_eq!((data, names), (b"one".into(), vec![]));
    put(other, "/a/b", "").await;
    expect(children, ChildrenChanged, "/a").await;
    assert!(!content.has_fired());
    other.set("/a", b"two").await.unwrap();
    client.sync().await.unwrap();
    assert!(content.has_fired(), "the event comes before any later reply");
    expect(content, DataChanged, "/a").await;

    let (_, _, content) = client.get_and_watch("/a/b").await.unwrap();
    let (_, children) = client.children_and_watch("/a/b").await.unwrap();
    other.delete("/a/b").await.unwrap();
    expect(content, Deleted, "/a/b").await;
    expect(children, Deleted, "/a/b").await;
}

#[tokio::test]
async fn a_dropped_watch_leaves_the_server_but_its_twin_stays() {
    let world = World::new().await;
    let client = &world.witness;
    put(client, "/a", "").await;
    let (_, dropped) = client.exists_and_watch("/a").await.unwrap();
    let (_, _, kept) = client.get_and_watch("/a").await.unwrap();
    drop(dropped);
    client.set("/a", b"").await.unwrap();
    expect(kept, DataChanged, "/a").await;

    let path = client.full_path("/a").unwrap();
    let is_watched = async || world.server.watches_by_path().await.contains_key(&path);
    let (_, watch) = client.exists_and_watch("/a").await.unwrap();
    assert!(is_watched().await);
    drop(watch);
    eventually("the watch is removed", async || !is_watched().await).await;
}

#[tokio::test]
async fn a_tree_watch_sees_every_change_below_its_path_in_order() {
    let client = World::new().await.witness;
    let mut tree = client.watch_tree("/tree").await.unwrap();
    put(&client, "/tree2", "").await;
    put(&client, "/tree/a", "").await;
    // A one-shot watch on the same path must not take the tree's place.
    drop(client.exists_and_watch("/tree").await.unwrap());
    client.set("/tree/a", b"one").await.unwrap();
    client.set("/tree/a", b"two").await.unwrap();
    let a = "/tree/a";
    expect_all(&mut tree, &[(Created, "/tree"), (Created, a), (DataChanged, a), (DataChanged, a)]).await;
    assert_eq!(look(tree.reader(), a).await, Some(("two".into(), 2)));
    client.delete_with("/tree", DeleteOptions::new().recursive()).await.unwrap();
    expect_all(&mut tree, &[(Deleted, a), (Deleted, "/tree")]).await;
}

#[tokio::test]
async fn overlapping_tree_watches_are_independent() {
    let client = World::new().await.witness;
    let mut root = client.watch_tree("/").await.unwrap();
    let mut inner = client.watch_tree("/a").await.unwrap();
    drop(client.watch_tree("/a").await.unwrap());
    root.reader().sync().await.unwrap();
    put(&client, "/a", "").await;
    expect_all(&mut root, &[(Created, "/"), (Created, "/a")]).await;
    expect(inner.next(), Created, "/a").await;
    drop(root);
    client.delete("/a").await.unwrap();
    expect(inner.next(), Deleted, "/a").await;
}

#[tokio::test]
async fn watches_are_interrupted_by_a_reset_an_expiry_and_close() {
    let (client, proxy) = World::new().await.proxied().await;
    for fault in ["reset", "expiry", "close"] {
        let (_, watch) = client.exists_and_watch("/a").await.unwrap();
        let mut tree = client.watch_tree("/a").await.unwrap();
        let strike = async {
            match fault {
                "reset" => proxy.reset(),
                "expiry" => proxy.expire_sessions().await,
                _ => client.close().await,
            }
        };
        let twice = [(Interrupted, "/a"); 2];
        futures::join!(expect(watch, Interrupted, "/a"), expect_all(&mut tree, &twice), strike);
    }
}
