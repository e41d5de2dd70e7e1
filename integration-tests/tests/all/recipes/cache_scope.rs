//! A `Cache` with a depth limit or a filter.

use zookeeper_recipes::{Cache, CacheScope, Error};
use zookeeper_testkit::{Op, eventually};

use super::cache::{dump, next};
use super::put;
use crate::support::{World, soon};

#[tokio::test]
async fn what_is_left_out_is_neither_read_nor_kept_on_loading_on_a_change_or_after_a_reconnect() {
    let world = World::new().await;
    for path in ["/t/a/b/deep", "/t/a/skip", "/t/skip/below"] {
        put(&world, path, "").await;
    }
    let (client, proxy) = world.proxied().await;
    let scope = CacheScope::new().max_depth(2).filter(|path| !path.ends_with("/skip"));
    let cache = Cache::of_part(&client, "/t", scope).unwrap();
    soon(cache.loaded()).await.unwrap();
    assert_eq!(dump(&cache), ["/t=", "/t/a=", "/t/a/b="]);

    let mut events = cache.events();
    for path in ["/t/a/b/deep", "/t/a/b/deep2", "/t/skip", "/t/skip/below", "/t/skip/new", "/t/c"] {
        put(&world, path, "1").await;
    }
    assert_eq!(next(&mut events).await, "created /t/c=1");
    proxy.reset();
    put(&world, "/t/c/skip", "").await;
    put(&world, "/t/c/d", "2").await;
    eventually("the cache catches up", async || cache.get("/t/c/d").is_some()).await;
    assert_eq!(dump(&cache), ["/t=", "/t/a=", "/t/a/b=", "/t/c=1", "/t/c/d=2"]);

    for request in proxy.requests() {
        let is_left_out = |path: &String| path.contains("/skip") || path.contains("/deep");
        assert!(!request.paths.iter().any(is_left_out), "{request:?}");
        assert!(!request.has_on(Op::GetChildren, "/t/a/b"), "{request:?}");
    }
}

#[tokio::test]
async fn a_filter_that_panics_stops_its_cache_and_nothing_else() {
    let world = World::new().await;
    put(&world, "/t/a", "").await;
    let cache = Cache::of_part(&world.witness, "/t", CacheScope::new().filter(|_| panic!("a bug"))).unwrap();
    assert!(matches!(soon(cache.loaded()).await, Err(Error::Panicked { .. })));
    assert_eq!(world.nodes("/t").await, ["a"]);
}
