//! Bulk work on a link that takes longer to carry it than a lease lasts.

use std::time::Duration;

use futures::StreamExt;
use futures::future::{join_all, try_join_all};
use futures::stream::FuturesUnordered;
use zookeeper_recipes::{Cache, Client};
use zookeeper_testkit::{Op, Proxy, eventually};

use super::{count, fill};
use crate::support::stage::{LOCK, Waiter, alone, cycle, mutex, mutex_at, take};
use crate::support::{World, soon};

const NODES: usize = 100;
const SIZE: usize = 100_000;
const RATE: usize = 2_500_000;

const T: Duration = Duration::from_secs(6);

/// For work that keeps the processor busy too, and would be slow for that reason on a busy machine.
const LONG_T: Duration = Duration::from_secs(20);

async fn client(world: &World, timeout: Duration) -> (Client, Proxy) {
    let (client, proxy) = world.proxied_with(|builder| builder.session_timeout(timeout)).await;
    proxy.keep_requests(usize::MAX);
    (client, proxy)
}

/// Runs `work` at `rate`. A lock is held throughout, another comes and goes, and no connection is cut.
async fn beside_locks<R>(
    world: &World,
    timeout: Duration,
    rate: usize,
    work: impl AsyncFnOnce(&Client) -> R,
) -> R {
    let (client, proxy) = client(world, timeout).await;
    let guard = take(&mutex(&client)).await;
    proxy.throttle(rate);
    let (mut work, other) = (Box::pin(work(&client)), mutex_at(&client, "/other"));
    tokio::select! {
        biased;
        _ = &mut work => panic!("a lock waited for all of the work"),
        () = cycle(&other) => {}
    }
    let result = soon(work).await;
    assert!(guard.is_held());
    assert_eq!(count(&proxy, Op::Connect), proxy.session_ids().len());
    result
}

#[tokio::test]
async fn large_reads_leave_room_for_locks_even_just_after_small_ones() {
    let world = World::new().await;
    let paths = fill(&world.witness, NODES, SIZE).await;
    let reads = beside_locks(&world, T, RATE, async |client| {
        try_join_all((0..200).map(|_| client.get("/data"))).await?;
        try_join_all(paths.iter().map(|path| client.get(path))).await
    });
    assert!(reads.await.unwrap().iter().all(|(data, _)| data.len() == SIZE));
}

#[tokio::test]
async fn large_writes_leave_room_for_locks() {
    let world = World::new().await;
    let (paths, data) = (fill(&world.witness, NODES, 0).await, vec![7; SIZE]);
    let write = async |client: &Client| try_join_all(paths.iter().map(|path| client.set(path, &data))).await;
    assert!(beside_locks(&world, T, RATE, write).await.unwrap().iter().all(|stat| stat.version == 1));
}

#[tokio::test]
async fn very_many_small_reads_leave_room_for_locks() {
    alone(async {
        let world = World::new().await;
        let path = &fill(&world.witness, 1, 100).await[0];
        let reads = beside_locks(&world, LONG_T, RATE / 5, async |client| {
            let reads: FuturesUnordered<_> = (0..10_000).map(|_| client.get(path)).collect();
            reads.collect::<Vec<_>>().await
        });
        assert!(reads.await.iter().all(Result::is_ok));
    })
    .await;
}

#[tokio::test]
async fn get_many_reads_it_all_in_order() {
    let world = World::new().await;
    let paths = fill(&world.witness, NODES, SIZE).await;
    let reads = beside_locks(&world, T, RATE, async |client| client.get_many(&paths).await.unwrap()).await;
    assert_eq!(reads.len(), NODES);
    for (number, read) in reads.into_iter().enumerate() {
        assert!(read.unwrap().0 == [number as u8; SIZE]);
    }
}

#[tokio::test]
async fn a_cache_loads() {
    let world = World::new().await;
    fill(&world.witness, NODES, SIZE).await;
    let load = async |client: &Client| {
        let cache = Cache::of_tree(client, "/data").unwrap();
        cache.loaded().await.map(|()| cache.len())
    };
    assert_eq!(beside_locks(&world, T, 2_000_000, load).await, Ok(NODES + 1));
}

#[tokio::test]
async fn a_connection_is_not_cut_while_one_long_reply_arrives() {
    let world = World::new().await;
    let path = &fill(&world.witness, 1, 900_000).await[0];
    let (client, proxy) = client(&world, T).await;
    proxy.throttle(300_000);
    assert_eq!(soon(client.get(path)).await.unwrap().0.len(), 900_000);
    assert_eq!(count(&proxy, Op::Connect), 1);
}

#[tokio::test]
async fn after_a_reset_neither_renewals_nor_new_locks_wait_for_thousands_of_watches() {
    const LOCKS: usize = 3000;
    alone(async {
        let world = World::new().await;
        world.make_directory("/locks").await;
        let (client, proxy) = client(&world, LONG_T).await;
        let locks = (0..LOCKS).map(|_| mutex_at(&client, &format!("/locks/{}", uuid::Uuid::new_v4())));
        let guards = join_all(locks.map(async |lock| take(&lock).await)).await;
        eventually("all watch", async || world.server.watch_count().await >= LOCKS).await;
        let rival = take(&mutex(&world.witness)).await;

        proxy.take_requests();
        proxy.throttle(100_000);
        proxy.reset();
        eventually("they begin to watch again", async || count(&proxy, Op::GetData) > 0).await;
        let waiter = Waiter::ask(&mutex(&client)).await;
        world.await_nodes(LOCK, 2).await;
        drop(rival);
        waiter.granted().await.unlock().await.unwrap();
        assert!(count(&proxy, Op::GetData) < LOCKS, "the new lock came after all the watches");

        eventually("all watch again", async || world.server.watch_count().await >= LOCKS).await;
        assert!(guards.iter().all(|guard| guard.is_held()));
        assert_eq!(count(&proxy, Op::Connect), 1);
        proxy.heal();
    })
    .await;
}
