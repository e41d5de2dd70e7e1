//! The local copy, its stream of changes, and choosing from it.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use futures_util::stream::FusedStream;
use serde_json::json;
use zookeeper_discovery::ServiceChange::{Added, Removed, Updated};
use zookeeper_testkit::eventually;

use crate::support::{World, await_ids, cut_off, ids, orders, services, soon};

#[tokio::test]
async fn the_stream_starts_with_what_there_is_and_tells_each_change() {
    let world = World::new().await;
    let first = world.discovery.register(orders("a")).await.unwrap();
    // The stream alone keeps the watch going.
    let mut changes = world.discovery.watch("orders").await.unwrap().changes();
    assert_eq!(soon(changes.next()).await, Some(Added(first.instance())));
    assert_eq!(changes.next().now_or_never(), None);

    let second = world.discovery.register(orders("b")).await.unwrap();
    assert_eq!(soon(changes.next()).await, Some(Added(second.instance())));
    first.update(|instance| instance.with_ssl_port(8443)).await.unwrap();
    let updated = first.instance();
    assert_eq!(updated.uri().unwrap(), "https://127.0.0.1:8443");
    assert_eq!(soon(changes.next()).await, Some(Updated(updated.clone())));
    first.set_in_service(false).await.unwrap();
    assert_eq!(soon(changes.next()).await, Some(Removed(updated.clone())));
    first.set_in_service(true).await.unwrap();
    assert_eq!(soon(changes.next()).await, Some(Added(updated.clone())));
    drop(first);
    assert_eq!(soon(changes.next()).await, Some(Removed(updated)));
}

#[tokio::test]
async fn the_copy_outlasts_an_outage_and_then_tells_only_the_difference() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let _stays = world.discovery.register(orders("a")).await.unwrap();
    let goes = world.discovery.register(orders("b")).await.unwrap();
    let watch = services(&client).watch("orders").await.unwrap();
    let mut changes = watch.changes();
    for _ in 0..2 {
        soon(changes.next()).await.unwrap();
    }

    cut_off(&client, &proxy).await;
    proxy.expire_sessions().await;
    let gone = goes.instance();
    goes.deregister().await.unwrap();
    let comes = world.discovery.register(orders("c")).await.unwrap();
    assert_eq!(ids(&watch.instances()), ["a", "b"]);

    proxy.heal();
    await_ids(&watch, &["a", "c"]).await;
    assert_eq!(soon(changes.next()).await, Some(Added(comes.instance())));
    assert_eq!(soon(changes.next()).await, Some(Removed(gone)));
    assert_eq!(changes.next().now_or_never(), None);
}

#[tokio::test]
async fn closing_ends_the_stream_for_good_and_keeps_the_copy() {
    let world = World::new().await;
    let (client, _proxy) = world.proxied().await;
    let registration = world.discovery.register(orders("a")).await.unwrap();
    let watch = services(&client).watch("orders").await.unwrap();
    let mut changes = watch.changes();
    client.close().await;
    assert_eq!(soon(changes.next()).await, Some(Added(registration.instance())));
    assert_eq!(soon(changes.next()).await, None);
    assert!(changes.is_terminated());
    assert!((0..100).any(|_| changes.next().now_or_never().is_none()), "a loop would spin");
    assert_eq!(changes.next().await, None);
    assert_eq!(ids(&watch.instances()), ["a"]);
}

#[tokio::test]
async fn dropping_the_last_user_removes_the_watch_from_the_server() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let watch = services(&client).watch("orders").await.unwrap();
    let changes = watch.changes();
    proxy.take_requests();
    drop((watch, changes));
    let is_removal =
        |request: &zookeeper_testkit::Request| request.op == zookeeper_testkit::Op::RemoveWatches;
    eventually("the watch is removed", async || proxy.requests().iter().any(is_removal)).await;
}

#[tokio::test]
async fn every_instance_in_service_is_chosen_and_no_other() {
    let world = World::new().await;
    let watch = world.discovery.watch("orders").await.unwrap();
    assert_eq!((watch.round_robin(), watch.random()), (None, None));
    let instances = [orders("off").with_in_service(false), orders("a"), orders("b"), orders("c")];
    let _registrations = instances.map(|instance| world.discovery.register_in_background(instance).unwrap());
    await_ids(&watch, &["a", "b", "c"]).await;
    eventually("all are seen", async || watch.out_of_service().len() == 1).await;

    let mut turns: Vec<_> = (0..6).map(|_| watch.clone().round_robin().unwrap()).collect();
    assert_eq!(turns[..3], turns[3..]);
    turns.sort_by(|left, right| left.id().cmp(right.id()));
    assert_eq!(ids(&turns), ["a", "a", "b", "b", "c", "c"]);
    let drawn: Vec<_> = (0..300).map(|_| watch.random().unwrap()).collect();
    assert_eq!(BTreeSet::from_iter(ids(&drawn)), ["a", "b", "c"].into());
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl std::io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn a_node_that_cannot_be_read_is_skipped_and_logged_without_its_data() {
    let log = Log::default();
    let writer = log.clone();
    tracing_subscriber::fmt().with_max_level(tracing::Level::WARN).with_writer(move || writer.clone()).init();
    let world = World::new().await;
    let good = |id| json!({ "name": "orders", "id": id }).to_string();
    world.put("a", good("a")).await;
    world.put("bad-empty", "").await;
    world.put("bad-port", json!({ "name": "orders", "id": "x", "port": "hunter2" })).await;
    world.put("a/below", good("below")).await;
    let watch = world.discovery.watch("orders").await.unwrap();
    assert_eq!(ids(&watch.instances()), ["a"]);

    world.put("a/later", good("later")).await;
    world.client.set("/services/orders/a", b"hunter2").await.unwrap();
    await_ids(&watch, &[]).await;
    world.client.set("/services/orders/bad-empty", good("mended").as_bytes()).await.unwrap();
    await_ids(&watch, &["mended"]).await;
    let log = String::from_utf8(log.0.lock().unwrap().clone()).unwrap();
    for name in ["a", "bad-empty", "bad-port"] {
        assert!(log.contains(&format!("\"/services/orders/{name}\"")), "{log}");
    }
    assert!(!log.contains("hunter2"), "{log}");
}

#[tokio::test]
async fn a_large_service_is_followed_as_it_comes_and_goes_at_once() {
    let world = World::new().await;
    let early = world.discovery.watch("orders").await.unwrap();
    let register = |number| world.discovery.register_in_background(orders(&format!("{number}"))).unwrap();
    let registrations: Vec<_> = (0..300).map(register).collect();
    eventually("all are seen", async || early.instances().len() == 300).await;
    assert_eq!(world.discovery.watch("orders").await.unwrap().instances(), early.instances());
    drop(registrations);
    await_ids(&early, &[]).await;
}

#[tokio::test]
async fn more_changes_at_once_than_the_cache_keeps_events_for_are_all_seen() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let goes = world.discovery.register(orders("goes")).await.unwrap();
    let watch = services(&client).watch("orders").await.unwrap();
    cut_off(&client, &proxy).await;
    goes.deregister().await.unwrap();
    let (names, padding) = (["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"], " ".repeat(900_000));
    for id in names {
        world.put(id, format!("{}{padding}", json!({ "name": "orders", "id": id }))).await;
    }
    proxy.heal();
    await_ids(&watch, &names).await;
}
