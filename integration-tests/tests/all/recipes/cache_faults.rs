//! `Cache`, across gaps.

use std::collections::BTreeMap;

use futures::FutureExt;
use futures::future::join_all;
use zookeeper_recipes::{Cache, CacheEvent, CachedNode, Client, CreateMode, DeleteOptions, Error, path};
use zookeeper_testkit::{Op, eventually};

use super::cache::{dump, loaded, next};
use super::{SHORT, await_watches, cut_off, impatient, nth, put};
use crate::support::{Attempt, World, soon};

#[tokio::test]
async fn after_a_gap_the_difference_is_announced_and_nothing_else() {
    for expires in [false, true] {
        let world = World::new().await;
        for path in ["/t/same", "/t/written", "/t/gone/child", "/t/again"] {
            put(&world, path, "1").await;
        }
        let (client, proxy) = world.proxied().await;
        let cache = loaded(&client, "/t").await;
        let mut events = cache.events();
        cut_off(&client, &proxy).await;
        if expires {
            proxy.expire_sessions().await;
        }
        world.witness.delete_with("/t/gone", DeleteOptions::new().recursive()).await.unwrap();
        world.witness.delete("/t/again").await.unwrap();
        for (path, data) in [("/t/again", "1"), ("/t/written", "2"), ("/t/same/new", "3")] {
            put(&world, path, data).await;
        }
        assert_eq!(cache.len(), 6);
        proxy.heal();

        for expected in [
            "deleted /t/again=1",
            "created /t/again=1",
            "deleted /t/gone/child=1",
            "deleted /t/gone=",
            "changed /t/written=1 to /t/written=2",
            "created /t/same/new=3",
        ] {
            assert_eq!(next(&mut events).await, expected);
        }
        put(&world, "/t/last", "4").await;
        assert_eq!(next(&mut events).await, "created /t/last=4");
    }
}

#[tokio::test]
async fn a_load_gets_over_the_loss_of_any_reply() {
    let world = World::new().await;
    put(&world, "/t/a/b", "1").await;
    let (client, proxy) = world.proxied().await;
    for index in 0..6 {
        let trap = proxy.lose_reply(nth(index));
        let cache = loaded(&client, "/t").await;
        assert!(trap.has_sprung());
        assert_eq!(dump(&cache), ["/t=", "/t/a=", "/t/a/b=1"]);
        drop(cache);
        await_watches(&world, 0).await;
    }
}

#[tokio::test]
async fn a_cache_that_is_dropped_at_any_request_leaves_no_watch() {
    let world = World::new().await;
    put(&world, "/t/a", "1").await;
    let (client, proxy) = world.proxied().await;
    for index in 0..4 {
        let trap = proxy.hold_reply(nth(index));
        let cache = Cache::of_tree(&client, "/t").unwrap();
        trap.sprung().await;
        await_watches(&world, 1).await;
        drop((cache, trap));
        await_watches(&world, 0).await;
    }
}

#[tokio::test]
async fn a_cache_that_starts_as_another_stops_keeps_its_watch() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let first = loaded(&client, "/t").await;
    let mut ended = first.events();
    let watching = proxy.hold_reply(|request| request.has(Op::AddWatch));
    let second = Cache::of_tree(&client, "/t").unwrap();
    watching.sprung().await;
    drop(first);
    assert_eq!(soon(ended.next()).await, None);
    watching.release();
    soon(second.loaded()).await.unwrap();
    put(&world, "/t", "1").await;
    eventually("it follows", async || dump(&second) == ["/t=1"]).await;
}

#[tokio::test]
async fn a_cache_outlasts_the_retry_policy_and_ends_with_the_client() {
    let world = World::new().await;
    put(&world, "/t", "1").await;
    let (client, proxy) = impatient(&world).await;
    cut_off(&client, &proxy).await;
    let caches = [Cache::of_tree, Cache::of_node].map(|start| start(&client, "/t").unwrap());
    assert!(caches[0].loaded_timeout(SHORT).await.timed_out());
    for _ in 0..2 {
        assert!(matches!(client.get("/t").await, Err(Error::ConnectionLoss { .. })));
    }
    proxy.heal();
    for cache in &caches {
        soon(cache.loaded()).await.unwrap();
    }
    client.close().await;
    for cache in caches {
        assert_eq!(soon(cache.events().next()).await, None);
        assert!(matches!(cache.loaded().await, Err(Error::Closed { .. })));
        assert_eq!(dump(&cache), ["/t=1"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn under_random_writes_and_cuts_the_cache_and_its_events_converge() {
    let run = async |seed| {
        let world = World::new().await;
        let (client, proxy) = world.proxied().await;
        let cache = loaded(&client, "/t").await;
        let (mut events, mut replica) = (cache.events(), BTreeMap::new());
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..10 {
            for step in 0..40 {
                match random.u8(..100) {
                    0 => proxy.expire_sessions().await,
                    1 | 2 => proxy.reset(),
                    3 | 4 => drop(proxy.lose_reply(nth(random.usize(..4)))),
                    5..=7 => proxy.stall(),
                    8..=15 => proxy.heal(),
                    _ => write_at_random(&world.witness, &mut random, step).await,
                }
            }
            proxy.heal();
            let truth = walk(&world.witness, "/t").await;
            eventually(&format!("seed {seed} converges"), async || {
                while let Some(event) = events.next().now_or_never() {
                    replay(&mut replica, event.unwrap());
                }
                let brief = |node: CachedNode| (node.path, (node.data, node.mzxid));
                cache.nodes().map(brief).eq(truth.clone()) && cache.nodes().eq(replica.values().cloned())
            })
            .await;
        }
    };
    join_all((0..3).map(run)).await;
}

async fn write_at_random(client: &Client, random: &mut fastrand::Rng, data: u8) {
    let names = (0..random.usize(..4)).map(|_| random.choice(["/a", "/a-", "/b"]).unwrap());
    let path = format!("/t{}", names.collect::<String>());
    let result = match random.u8(..8) {
        0 => client.delete_with(&path, DeleteOptions::new().recursive()).await,
        1..=3 => client.set(&path, &[data]).await.map(drop),
        _ => client.create(&path, &[data], CreateMode::Persistent.with_parents()).await.map(drop),
    };
    assert!(matches!(result, Ok(()) | Err(Error::NoNode { .. } | Error::NodeExists { .. })));
}

/// The data and last write of each node that the server has.
async fn walk(client: &Client, top: &str) -> BTreeMap<String, (Vec<u8>, i64)> {
    let mut nodes = BTreeMap::new();
    let mut paths = Vec::from_iter(client.exists(top).await.unwrap().map(|_| top.to_owned()));
    while let Some(path) = paths.pop() {
        let names = client.children(&path).await.unwrap();
        paths.extend(names.iter().map(|name| path::join(&path, name)));
        let (data, stat) = client.get(&path).await.unwrap();
        nodes.insert(path, (data, stat.mzxid));
    }
    nodes
}

/// Applies an event, which must follow from those before it.
fn replay(replica: &mut BTreeMap<String, CachedNode>, event: CacheEvent) {
    match event {
        CacheEvent::Created(node) => {
            assert!(node.path == "/t" || replica.contains_key(path::split(&node.path).0));
            assert_eq!(replica.insert(node.path.clone(), node), None);
        }
        CacheEvent::Changed { old, new } => {
            assert!(new.mzxid > old.mzxid && new.czxid == old.czxid);
            assert_eq!(replica.insert(new.path.clone(), new), Some(old));
        }
        CacheEvent::Deleted(node) => {
            assert!(replica.keys().all(|path| path::split(path).0 != node.path));
            assert_eq!(replica.remove(&node.path), Some(node));
        }
        other => panic!("a few small events cannot give {other:?}"),
    }
}
