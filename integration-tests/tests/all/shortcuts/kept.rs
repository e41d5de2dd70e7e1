//! `keep_for`: the same lock again with no request, and every reason to give the node up.

use std::time::Duration;

use zookeeper_recipes::{Client, CreateMode, InterProcessMutex, InterProcessReadWriteLock};
use zookeeper_testkit::{Op, Proxy, eventually};

use super::{CYCLES, untimed};
use crate::support::stage::{LOCK, LONG_SLICE, Waiter, cycle, look_on, mutex, mutex_at, queue, take};
use crate::support::{Attempt, Child, World, builder, role, soon};

const AGES: Duration = LONG_SLICE;

/// Takes and releases `lock`, and returns once its client watches the queue.
async fn leave_idle(lock: &InterProcessMutex, proxy: &Proxy) {
    cycle(lock).await;
    let is_watching =
        async || proxy.requests().iter().any(|request| request.op == Op::GetChildren && request.watch);
    eventually("the queue is watched", is_watching).await;
    proxy.take_requests();
}

async fn idle() -> (World, Client, InterProcessMutex, Proxy) {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let lock = mutex(&client).keep_for(AGES);
    leave_idle(&lock, &proxy).await;
    (world, client, lock, proxy)
}

#[tokio::test]
async fn the_same_lock_again_takes_no_request_in_any_form_and_tokens_rise() {
    let (world, client, lock, proxy) = idle().await;
    assert!(!lock.is_acquired_in_this_process());
    drop(lock);
    look_on().await;
    let mut tokens = Vec::new();
    for _ in 0..CYCLES {
        let mut lock = mutex(&client).keep_for(AGES);
        tokens.push(lock.lock().await.unwrap().token());
        tokens.push(lock.try_with_lock(async |hold| hold.token()).await.unwrap());
        lock.acquire().await.unwrap();
        tokens.push(lock.hold().unwrap().token());
        lock.release().await.unwrap();
    }
    assert_eq!(untimed(&proxy), []);
    assert!(queue(&world.witness).await[0].may_be_idle());
    let rival = take(&mutex(&world.witness)).await;
    assert!(!queue(&world.witness).await[0].may_be_idle());
    tokens.push(rival.token());
    assert!(tokens.is_sorted_by(|earlier, later| earlier < later));
}

#[tokio::test]
async fn a_rival_gets_an_idle_node_given_up_and_then_keeps_its_owner_out() {
    let (world, _client, lock, _proxy) = idle().await;
    let rival = take(&mutex(&world.witness)).await;
    assert!(lock.try_lock().await.is_busy());
    let token = rival.token();
    drop(rival);
    assert!(take(&lock).await.token() > token);
}

#[tokio::test]
async fn a_rival_is_not_starved_by_tasks_that_never_let_the_node_rest() {
    let (world, _client, lock, _proxy) = idle().await;
    let press_on = async || {
        loop {
            lock.with_lock(|_| tokio::task::yield_now()).await.unwrap();
        }
    };
    let rival = mutex(&world.witness);
    tokio::select! {
        _ = futures::future::join(press_on(), press_on()) => {}
        _guard = take(&rival) => assert!(!lock.is_acquired_in_this_process()),
    }
}

#[tokio::test]
async fn a_rival_that_queues_during_an_outage_is_seen_after_it() {
    let (world, _client, _lock, proxy) = idle().await;
    proxy.refuse();
    proxy.reset();
    let rival = world.enqueue(&mutex(&world.witness)).await;
    proxy.heal();
    assert!(rival.granted().await.is_held());
}

#[tokio::test]
async fn an_idle_node_goes_when_its_time_is_up_and_a_busy_one_does_not() {
    const KEEP: Duration = Duration::from_millis(200);
    let world = World::new().await;
    let lock = mutex(&world.client().await).keep_for(KEEP);
    cycle(&lock).await;
    let guard = take(&lock).await;
    tokio::time::sleep(3 * KEEP).await;
    let released = std::time::Instant::now();
    guard.unlock().await.expect("it was held to the end");
    world.await_nodes(LOCK, 0).await;
    assert!(released.elapsed() >= KEEP);
}

#[tokio::test]
async fn a_node_is_not_reused_after_a_revocation_a_deletion_or_an_expiry() {
    for fault in ["revoke", "delete", "expire"] {
        let (world, _client, lock, proxy) = idle().await;
        let old = world.nodes(LOCK).await;
        match fault {
            "revoke" => assert_eq!(mutex(&world.witness).revoke().await, Ok(1)),
            "delete" => world.evict(0).await,
            _ => proxy.expire_sessions().await,
        }
        world.await_nodes(LOCK, 0).await;
        // The client hears of it a moment after the server knows.
        eventually("it holds through a new node", async || {
            let _guard = take(&lock).await;
            world.nodes(LOCK).await.iter().any(|node| !old.contains(node))
        })
        .await;
    }
}

#[tokio::test]
async fn a_read_node_is_kept_beside_readers_and_given_up_for_any_writer() {
    let world = World::new().await;
    let open = |client: &Client| InterProcessReadWriteLock::new(client, LOCK).unwrap();
    let (client, proxy) = world.proxied().await;
    let (kept, other) = (open(&client).keep_for(AGES), open(&world.witness));
    for writer in [&other, &kept, &open(&client).strict()] {
        leave_idle(kept.read_lock(), &proxy).await;
        let nodes = world.nodes(LOCK).await;
        cycle(other.read_lock()).await;
        look_on().await;
        assert_eq!(world.nodes(LOCK).await, nodes);

        let writing = take(writer.write_lock()).await;
        let reader = Waiter::ask(kept.read_lock()).await;
        reader.stays_out().await;
        reader.cancel().await;
        drop(writing);
        proxy.take_requests();
    }
}

#[tokio::test]
async fn closing_gives_an_idle_node_up_without_a_wait() {
    let (world, client, _lock, _proxy) = idle().await;
    let other = mutex_at(&client, "/other");
    let guard = other.lock().await.unwrap();
    client.close().await;
    assert!(guard.is_held() && world.nodes(LOCK).await.is_empty());
}

#[tokio::test]
async fn an_exit_gives_an_idle_node_up() {
    if let Some(connect_string) = role() {
        cycle(&mutex(&builder(connect_string).connect().await.unwrap()).keep_for(AGES)).await;
        std::process::exit(0);
    }
    let world = World::new().await;
    let mut child = Child::start(&format!("{}/{}", world.server.connect_string(), world.namespace));
    assert!(child.process.wait().await.unwrap().success());
    // The session would last for a minute.
    let is_gone = async || world.nodes(LOCK).await.is_empty();
    zookeeper_testkit::eventually_within(Duration::from_secs(20), "the node is gone", is_gone).await;
}

#[tokio::test]
async fn idle_nodes_go_first_when_the_session_is_full() {
    let world = World::new().await;
    // There is room for seven such paths.
    let (client, _proxy) = world.proxied_with(|client| client.jute_maxbuffer(8192)).await;
    let long = |index: usize| format!("/{index:01900}");
    let held = take(&mutex_at(&client, &long(0)).keep_for(AGES)).await;
    for index in 1..=30 {
        cycle(&mutex_at(&client, &long(index)).keep_for(AGES)).await;
    }
    for index in 31..=36 {
        soon(client.create(&long(index), b"", CreateMode::Ephemeral)).await.unwrap();
    }
    held.unlock().await.expect("a node in use stays");
}

#[tokio::test]
async fn a_request_that_is_cancelled_while_the_session_is_full_does_not_wait_for_itself() {
    let world = World::new().await;
    let (client, proxy) = world.proxied_with(|client| client.jute_maxbuffer(8192)).await;
    let long = |index: usize| format!("/{index:01900}");
    for index in 0..7 {
        client.create(&long(index), b"", CreateMode::Ephemeral).await.unwrap();
    }
    let (lock, recount) = (
        mutex_at(&client, &long(7)).keep_for(AGES),
        proxy.hold_reply(|request| request.op == Op::GetEphemerals),
    );
    tokio::select! {
        ended = lock.lock() => panic!("it ended with {ended:?}"),
        _ = recount.sprung() => {}
    }
    recount.release();
    assert!(matches!(soon(lock.lock()).await, Err(zookeeper_recipes::Error::SessionFull { .. })));
}

#[tokio::test]
async fn a_try_that_has_gone_before_the_keeper_looks_still_frees_the_node() {
    let (world, _client, _lock, proxy) = idle().await;
    look_on().await;
    proxy.stall();
    assert!(mutex(&world.witness).try_lock().await.is_busy());
    proxy.heal();
    world.await_nodes(LOCK, 0).await;
}
