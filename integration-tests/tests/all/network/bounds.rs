//! How much is in flight at once, whatever callers do with their futures.

use std::cell::Cell;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use futures::{FutureExt, StreamExt, stream};
use tokio::time::timeout;
use zookeeper_recipes::CreateMode;
use zookeeper_testkit::{Op, Server, eventually};

use super::{count, fill};
use crate::support::stage::{A_WHILE, look_on};
use crate::support::{World, builder, soon};

#[tokio::test]
async fn get_many_of_more_than_a_server_s_heap_is_read_even_after_many_small_nodes() {
    let server = Server::builder().jvm_flag("-Xmx96m").start().await;
    let client = builder(server.connect_string()).connect().await.unwrap();
    let large = fill(&client, 1, 600_000).await;
    let paths = [vec!["/data".into(); 2000], vec![large[0].clone(); 200]].concat();
    // A server with so little room spends most of its time collecting garbage.
    let reads = timeout(Duration::from_secs(300), client.get_many(&paths)).await.unwrap().unwrap();
    assert_eq!(reads.into_iter().map(|read| read.unwrap().0.len()).sum::<usize>(), 200 * 600_000);
    assert!(!server.output().contains("OutOfMemoryError"));
}

#[tokio::test]
async fn calls_wait_in_the_client_and_all_finish_through_a_reset() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    proxy.stall();
    let mut calls = Box::pin(try_join_all((0..3000).map(|_| client.exists("/node"))));
    assert!(timeout(A_WHILE, &mut calls).await.is_err());
    assert!(count(&proxy, Op::Exists) <= 512);

    proxy.reset();
    proxy.heal();
    assert_eq!(soon(calls).await.unwrap(), [None; 3000]);
}

#[tokio::test]
async fn sixty_four_tasks_each_keep_a_small_read_in_flight() {
    let world = World::new().await;
    let path = &fill(&world.witness, 1, 100).await[0];
    let (client, proxy) = world.proxied().await;
    proxy.keep_requests(usize::MAX);
    let done = Cell::new(0);
    let read_on = async || {
        while client.get(path).await.is_ok() {
            if done.replace(done.get() + 1) == 500 {
                proxy.stall();
            }
        }
    };
    let all_are_sent = async || done.get() > 500 && count(&proxy, Op::GetData) == done.get() + 64;
    tokio::select! {
        _ = join_all((0..64).map(|_| read_on())) => panic!("the reads failed"),
        () = eventually("all are in flight", all_are_sent) => {}
    }
}

#[tokio::test]
async fn reads_that_are_given_up_count_until_they_are_answered_and_no_longer() {
    let world = World::new().await;
    let path = &fill(&world.witness, 1, 100).await[0];
    let (client, proxy) = world.proxied().await;
    proxy.stall();
    for _ in 0..1000 {
        assert!(client.get(path).now_or_never().is_none());
    }
    look_on().await;
    assert!(count(&proxy, Op::GetData) <= 16);

    proxy.heal();
    soon(client.get(path)).await.unwrap();
}

#[tokio::test]
async fn calls_that_nobody_polls_hold_up_no_other() {
    let world = World::new().await;
    let path = &fill(&world.witness, 1, 100).await[0];
    let client = world.client().await;
    // While the loop's body runs, the stream's reads are not polled.
    let mut reads = stream::iter(0..300).map(|_| client.get(path)).buffered(200);
    while let Some(read) = soon(reads.next()).await {
        let copy = read.unwrap().0;
        soon(client.create("/data/copy-", &copy, CreateMode::EphemeralSequential)).await.unwrap();
    }
    assert_eq!(world.nodes("/data").await.len(), 301);
}

#[tokio::test]
async fn dropped_watches_are_removed_a_few_at_a_time() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let paths: Vec<_> = (0..1000).map(|number| format!("/{number}")).collect();
    let watches = try_join_all(paths.iter().map(|path| client.exists_and_watch(path))).await.unwrap();
    proxy.stall();
    drop(watches);
    look_on().await;
    assert!(count(&proxy, Op::RemoveWatches) <= 256);

    proxy.heal();
    eventually("all are removed", async || count(&proxy, Op::RemoveWatches) == paths.len()).await;
}
