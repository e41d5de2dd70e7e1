//! Whatever changes is a stream that ends for good, and no `next` can spin.

use futures::stream::FusedStream;
use futures::{FutureExt, StreamExt};
use zookeeper_recipes::{
    Acl, Cache, Changes, CreateMode, Error, EventKind, GroupMember, LeaderLatch, LeaderObserver, Permission,
    SharedCount,
};
use zookeeper_testkit::Op;

use super::put;
use crate::support::{World, soon};

#[tokio::test]
async fn a_trees_changes_end_after_the_interruption() {
    let (client, proxy) = World::new().await.proxied().await;
    put(&client, "/a", "").await;
    let mut changes = client.watch_tree("/a").await.unwrap().changes();
    client.set("/a", b"one").await.unwrap();
    assert_eq!(soon(changes.next()).await.unwrap().kind, EventKind::DataChanged);
    proxy.reset();
    let rest: Vec<_> = soon(changes.by_ref().map(|event| event.kind).collect()).await;
    assert_eq!(rest, [EventKind::Interrupted]);
    assert_eq!(changes.next().await, None);
}

#[tokio::test]
async fn the_leaders_end_when_the_client_closes() {
    let world = World::new().await;
    let client = world.client().await;
    let mut leaders = LeaderObserver::new(&client, "/election").unwrap().changes();
    assert_eq!(soon(leaders.next()).await, Some(Ok(None)));
    let _latch = LeaderLatch::join(&world.witness, "/election", "ann").unwrap();
    assert_eq!(soon(leaders.next()).await.unwrap().unwrap().unwrap().id, "ann");
    client.close().await;
    assert_eq!((soon(leaders.next()).await, leaders.next().await), (None, None));
}

#[tokio::test]
async fn a_refusal_is_given_once_and_ends_the_stream() {
    let world = World::new().await;
    put(&world.witness, "/open", "").await;
    let (hider, _proxy) = world.proxied_with(|builder| builder.acl([Acl::anyone(Permission::DELETE)])).await;
    hider.create("/election", b"", CreateMode::Persistent).await.unwrap();
    let leaders = LeaderObserver::new(&world.witness, "/election").unwrap().changes();
    let all: Vec<_> = soon(leaders.collect()).await;
    assert_eq!(all, [Err(Error::NoAuth { path: "/election".into() })]);
}

#[tokio::test]
async fn the_members_end_when_the_member_leaves() {
    let world = World::new().await;
    let ann = GroupMember::join(&world.witness, "/group", "ann", b"").unwrap();
    soon(ann.joined()).await.unwrap();
    let mut changes = ann.changes();
    assert_eq!(soon(changes.next()).await.unwrap().unwrap().len(), 1);
    let _bob = GroupMember::join(&world.witness, "/group", "bob", b"").unwrap();
    assert_eq!(soon(changes.next()).await.unwrap().unwrap().len(), 2);
    ann.leave().await.unwrap();
    assert_eq!((soon(changes.next()).await, changes.next().await), (None, None));
}

#[tokio::test]
async fn the_members_end_after_the_error_that_ends_the_membership() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let ann = GroupMember::join(&client, "/group", "ann", b"").unwrap();
    soon(ann.joined()).await.unwrap();
    let _traps: Vec<_> = (0..20).map(|_| proxy.lose_request(|request| request.has(Op::SetData))).collect();
    assert!(matches!(soon(ann.set_data(&[0; 5000])).await, Err(Error::EndsConnection { .. })));
    let rest: Vec<_> = soon(ann.changes().take(2).collect()).await;
    assert!(matches!(rest[..], [Err(Error::EndsConnection { .. })]), "{rest:?}");
}

#[tokio::test]
async fn states_and_cache_events_end_for_good_and_cannot_spin() {
    async fn check<T>(mut changes: Changes<T>) {
        fn is_shareable(_: &(impl Send + Sync + Unpin)) {}
        is_shareable(&changes);
        assert!(!changes.is_terminated());
        while soon(changes.next()).await.is_some() {}
        assert!(changes.is_terminated());
        assert!((0..100).any(|_| changes.next().now_or_never().is_none()));
        assert!(changes.next().await.is_none());
    }

    let client = World::new().await.client().await;
    let cache = Cache::of_node(&client, "/a").unwrap();
    let (states, events) = (client.state_changes(), cache.events());
    client.close().await;
    tokio::join!(check(states), check(events));
}

#[tokio::test]
async fn a_loop_that_overlooks_the_end_does_not_spin() {
    /// Whether a thousand calls return without the thread being given up once.
    fn spins(mut returns_at_once: impl FnMut() -> bool) -> bool {
        (0..1000).all(|_| returns_at_once())
    }

    let client = World::new().await.client().await;
    let mut tree = client.watch_tree("/a").await.unwrap();
    let mut observer = LeaderObserver::new(&client, "/election").unwrap();
    let mut member = GroupMember::join(&client, "/group", "ann", b"").unwrap();
    let mut count = SharedCount::open(&client, "/count", 0).await.unwrap();
    client.close().await;
    while soon(count.next()).await.is_ok() {}
    while soon(tree.next()).await.kind != EventKind::Interrupted {}
    while soon(observer.next()).await.is_ok() {}
    while soon(member.next()).await.is_ok() {}

    let spinning = tokio::task::unconstrained(async {
        [
            spins(|| count.next().now_or_never().is_some()),
            spins(|| tree.next().now_or_never().is_some()),
            spins(|| observer.next().now_or_never().is_some()),
            spins(|| member.next().now_or_never().is_some()),
        ]
    });
    assert_eq!(spinning.await, [false; 4]);
}
