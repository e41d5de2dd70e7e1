//! `Cache`, on a healthy connection.

use zookeeper_recipes::{
    Acl, Cache, CacheEvent, CacheEvents, CachedNode, Client, CreateMode, DeleteOptions, Error,
    InterProcessMutex, Permission, Transaction,
};
use zookeeper_testkit::{Op, eventually};

use super::{await_watches, put};
use crate::support::{World, builder, soon};

pub(super) async fn loaded(client: &Client, path: &str) -> Cache {
    let cache = Cache::of_tree(client, path).unwrap();
    soon(cache.loaded()).await.unwrap();
    cache
}

pub(super) fn show(node: CachedNode) -> String {
    format!("{}={}", node.path, String::from_utf8_lossy(&node.data))
}

pub(super) fn dump(cache: &Cache) -> Vec<String> {
    cache.nodes().map(show).collect()
}

pub(super) async fn next(events: &mut CacheEvents) -> String {
    match soon(events.next()).await.unwrap() {
        CacheEvent::Created(node) => format!("created {}", show(node)),
        CacheEvent::Changed { old, new } => format!("changed {} to {}", show(old), show(new)),
        CacheEvent::Deleted(node) => format!("deleted {}", show(node)),
        CacheEvent::Lagged => "lagged".into(),
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn a_tree_is_loaded_read_locally_and_followed() {
    let world = World::new().await;
    for (path, data) in [("/t", "top"), ("/t/a/x", "1"), ("/t/a-b", "2"), ("/t2", "outside")] {
        put(&world, path, data).await;
    }
    let (client, proxy) = world.proxied().await;
    let cache = loaded(&client, "/t").await;
    let requests = proxy.request_count();
    assert_eq!(dump(&cache), ["/t=top", "/t/a=", "/t/a-b=2", "/t/a/x=1"]);
    assert!(cache.children("/t").into_iter().map(show).eq(["/t/a=", "/t/a-b=2"]));
    assert_eq!((cache.len(), cache.get("/t2"), cache.get("no path")), (4, None, None));
    let (node, (_, stat)) = (cache.get("/t/a/x").unwrap(), world.witness.get("/t/a/x").await.unwrap());
    assert_eq!((node.czxid, node.mtime, node.version), (stat.czxid, stat.mtime, stat.version));
    assert_eq!(proxy.request_count(), requests);

    let mut events = cache.events();
    put(&world, "/t2", "ignored").await;
    put(&world, "/t/a/y", "3").await;
    assert_eq!(next(&mut events).await, "created /t/a/y=3");
    put(&world, "/t/a/y", "4").await;
    assert_eq!(next(&mut events).await, "changed /t/a/y=3 to /t/a/y=4");
    world.witness.delete("/t/a/y").await.unwrap();
    assert_eq!(next(&mut events).await, "deleted /t/a/y=4");

    drop(cache);
    assert_eq!(soon(events.next()).await, None);
    await_watches(&world, 0).await;
}

#[tokio::test]
async fn a_top_node_may_come_and_go_and_may_be_the_namespace() {
    let world = World::new().await;
    let (tree, all) = (loaded(&world.witness, "/t").await, loaded(&world.witness, "/").await);
    assert!(tree.is_empty());
    for _ in 0..2 {
        put(&world, "/t/a", "1").await;
        eventually("it is there", async || dump(&tree) == ["/t=", "/t/a=1"]).await;
        eventually("it is there", async || dump(&all) == ["/=", "/t=", "/t/a=1"]).await;
        assert!(all.children("/").into_iter().map(show).eq(["/t="]));
        world.witness.delete_with("/t", DeleteOptions::new().recursive()).await.unwrap();
        eventually("it is gone", async || tree.is_empty() && all.len() == 1).await;
    }
}

#[tokio::test]
async fn a_cache_of_one_node_ignores_children_and_takes_no_second_session() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let cache = Cache::of_node(&client, "/n").unwrap();
    let mut events = cache.events();
    soon(cache.loaded()).await.unwrap();
    put(&world, "/n/child", "ignored").await;
    assert_eq!(next(&mut events).await, "created /n=");
    put(&world, "/n", "1").await;
    assert_eq!(next(&mut events).await, "changed /n= to /n=1");
    assert_eq!((dump(&cache), proxy.session_ids().len()), (vec!["/n=1".into()], 1));
}

#[tokio::test]
async fn caches_and_locks_on_one_path_do_not_end_each_other() {
    let world = World::new().await;
    let client = world.client().await;
    put(&world, "/t", "").await;
    let cache = loaded(&client, "/t").await;
    let single = Cache::of_node(&client, "/t").unwrap();
    soon(single.loaded()).await.unwrap();
    drop((single, loaded(&client, "/t").await, loaded(&client, "/t/a").await));
    InterProcessMutex::new(&client, "/t").unwrap().with_lock(|_| async {}).await.unwrap();
    put(&world, "/t/a", "1").await;
    eventually("it follows", async || dump(&cache) == ["/t=", "/t/a=1"]).await;
}

#[tokio::test]
async fn loading_batches_its_reads_and_lists_only_parents() {
    let world = World::new().await;
    for parent in 0..3 {
        put(&world, &format!("/t/{parent}"), "").await;
        let create = |all: Transaction, leaf| {
            all.create(&format!("/t/{parent}/{leaf}"), b"data", CreateMode::Persistent)
        };
        world.witness.commit((0..2000).fold(Transaction::new(), create)).await.unwrap();
    }
    let (client, proxy) = world.proxied().await;
    assert_eq!(loaded(&client, "/t").await.len(), 6004);
    let reads: Vec<_> = proxy.requests().into_iter().flat_map(|request| request.ops).collect();
    let count = |op| reads.iter().filter(|read| read.op == op).count();
    assert_eq!((count(Op::GetData), count(Op::GetChildren)), (6004, 4));
    assert!(proxy.request_count() < 30, "{}", proxy.request_count());
}

#[tokio::test]
async fn large_nodes_are_read_a_few_at_a_time_and_a_slow_subscriber_is_told_that_it_lagged() {
    let world = World::new().await;
    for index in 0..30 {
        put(&world, &format!("/t/{index}"), vec![b'x'; 500_000]).await;
    }
    let (client, proxy) = world.proxied().await;
    let watching = proxy.hold_reply(|request| request.has(Op::AddWatch));
    let cache = Cache::of_tree(&client, "/t").unwrap();
    let mut slow = cache.events();
    watching.release();
    soon(cache.loaded()).await.unwrap();
    assert_eq!(cache.len(), 31);
    assert_eq!(proxy.requests().iter().map(|request| request.ops.len()).max(), Some(8));

    assert_eq!(soon(slow.next()).await, Some(CacheEvent::Lagged));
    put(&world, "/t/small", "1").await;
    assert_eq!(next(&mut slow).await, "created /t/small=1");
    world.witness.delete_with("/t", DeleteOptions::new().recursive()).await.unwrap();
}

#[tokio::test]
async fn a_node_that_may_not_be_read_is_left_out_unless_it_is_the_top() {
    let world = World::new().await;
    put(&world, "/t/open", "1").await;
    let secretive = builder(world.server.connect_string())
        .namespace(&world.namespace)
        .acl([Acl::anyone(Permission::WRITE)]);
    let secretive = secretive.connect().await.unwrap();
    secretive.create("/t/closed", b"", CreateMode::Persistent).await.unwrap();
    assert_eq!(dump(&loaded(&world.witness, "/t").await), ["/t=", "/t/open=1"]);

    for start in [Cache::of_tree, Cache::of_node] {
        let cache = start(&world.witness, "/t/closed").unwrap();
        assert!(matches!(soon(cache.loaded()).await, Err(Error::NoAuth { .. })));
        assert_eq!(soon(cache.events().next()).await, None);
    }
}

/// Runs a bare `zookeeper_client`, which can change an ACL. Its `tokio` feature would do so for the whole
/// binary, and hide any need that the library has of a runtime.
struct OnTokio;

impl spawns_core::Spawn for OnTokio {
    fn spawn(&self, task: spawns_core::Task) {
        tokio::spawn(Box::into_pin(task.future));
    }
}

#[tokio::test]
async fn a_node_that_was_closed_comes_with_all_below_it_once_it_is_opened_and_written() {
    use zookeeper_client::{Acl, AuthId};

    let world = World::new().await;
    put(&world, "/t/a/b/c", "1").await;
    let _spawner = spawns_core::enter(&OnTokio);
    let admin = zookeeper_client::Client::connect(&world.server.connect_string()).await.unwrap();
    let path = world.witness.full_path("/t/a").unwrap();
    let allow = async |permission| {
        admin.set_acl(&path, &[Acl::new(permission, AuthId::anyone())], None).await.unwrap()
    };
    allow(Permission::ADMIN).await;
    let cache = loaded(&world.witness, "/t").await;
    assert_eq!(dump(&cache), ["/t="]);

    allow(Permission::ALL).await;
    put(&world, "/t/a", "open").await;
    let whole = ["/t=", "/t/a=open", "/t/a/b=", "/t/a/b/c=1"];
    eventually("it has the subtree", async || dump(&cache) == whole).await;
}

#[tokio::test]
async fn the_second_session_catches_up_before_it_loads() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    drop(loaded(&client, "/t").await);
    let ops = proxy.requests().into_iter().skip_while(|request| !request.has(Op::AddWatch));
    let mut before_reading = ops.take_while(|request| !request.has(Op::GetData));
    assert!(before_reading.any(|request| request.has(Op::Sync)));
}
