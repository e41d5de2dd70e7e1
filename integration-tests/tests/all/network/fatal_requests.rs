//! Requests that end their connection each time that they are sent.

use std::time::Duration;

use zookeeper_recipes::{Cache, CreateMode, Error, RetryPolicy};
use zookeeper_testkit::{Op, Proxy, Request, Server, Trap};

use super::count;
use crate::support::stage::{LOCK, cycle, mutex, mutex_at, take};
use crate::support::{World, builder, soon};

/// Resets the connection at each of the next twenty requests that are `fatal`.
fn arm(proxy: &Proxy, fatal: fn(&Request) -> bool) -> Vec<Trap> {
    (0..20).map(|_| proxy.lose_request(fatal)).collect()
}

fn assert_explains<T>(result: Result<T, Error>, cause: &str) {
    let message = result.err().expect("it succeeded").to_string();
    assert!(message.contains("the connection ended each of") && message.contains(cause), "{message}");
}

#[tokio::test]
async fn a_request_over_the_server_s_limit_fails_with_the_cause_and_its_neighbours_do_not() {
    let server = Server::builder().property("jute.maxbuffer", 8192).start().await;
    let proxy = Proxy::start(server.address()).await;
    proxy.keep_requests(usize::MAX);
    let forever = RetryPolicy::forever(Duration::from_millis(1));
    let client = builder(proxy.connect_string()).retry_policy(forever).connect().await.unwrap();
    let guard = take(&mutex(&client)).await;
    client.create("/node", &[0; 2000], CreateMode::Persistent).await.unwrap();

    let neighbours = async {
        loop {
            let innocent = mutex_at(&client, "/innocent");
            tokio::join!(cycle(&innocent), async { client.get("/node").await.unwrap() });
        }
    };
    let culprits = async {
        let lock = mutex_at(&client, &format!("/{}", "k".repeat(3000)));
        assert_explains(lock.try_lock().await, "jute.maxbuffer");
        assert_explains(client.set_if("/node", &[0; 8500], 0).await, "jute.maxbuffer");
    };
    tokio::select! {
        () = neighbours => {}
        () = soon(culprits) => {}
    }
    // Each took three tries alone, and the lock perhaps some in batches with its neighbours.
    assert!(count(&proxy, Op::Connect) < 20);
    assert!(guard.is_held());
    client.set("/node", &[0; 7000]).await.unwrap();
}

#[tokio::test]
async fn a_lock_whose_request_always_ends_the_connection_fails_and_leaves_no_node() {
    let creates: fn(&Request) -> bool = |request| request.has_on(Op::Create, "-lock-");
    for fatal in [creates, |request| request.has(Op::GetChildren)] {
        let world = World::new().await;
        world.make_directory(LOCK).await;
        let _rival = take(&mutex(&world.witness)).await;
        let (client, proxy) = world.proxied().await;
        // After its first use, a lock's create begins with a name that is new each time.
        let lock = mutex(&client);
        lock.try_lock().await.unwrap_err();
        let _traps = arm(&proxy, fatal);
        assert_explains(soon(lock.lock_owned()).await, "this request");
        world.await_nodes(LOCK, 1).await;
    }
}

#[tokio::test]
async fn a_cache_whose_read_always_ends_the_connection_says_so() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let _traps = arm(&proxy, |request| request.has(Op::MultiRead));
    let cache = Cache::of_tree(&client, "/tree").unwrap();
    assert_explains(soon(cache.loaded()).await, "this request");
}

#[tokio::test]
async fn no_run_of_outages_makes_a_release_give_up() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let guard = take(&mutex(&client)).await;
    let traps = arm(&proxy, |request| request.has(Op::Delete));
    drop(guard);
    world.await_nodes(LOCK, 0).await;
    assert!(traps.iter().all(Trap::has_sprung));
    assert_eq!(proxy.session_ids().len(), 1);
}

#[tokio::test]
async fn a_release_that_is_blamed_for_its_size_is_not_given_up() {
    let (world, path) = (World::new().await, format!("/{}", "k".repeat(2000)));
    world.make_directory(&path).await;
    let (client, proxy) = world.proxied_with(|client| client.session_timeout(Duration::from_secs(10))).await;
    // This teaches it that directories exist, so the next create is plain and smaller than its delete.
    world.make_directory(LOCK).await;
    cycle(&mutex(&client)).await;
    let guard = take(&mutex_at(&client, &path)).await;
    let _traps: Vec<_> = (0..3).map(|_| proxy.lose_request(|request| request.has(Op::Delete))).collect();
    drop(guard);
    world.await_nodes(&path, 0).await;
}

#[tokio::test]
async fn a_holder_whose_watch_keeps_ending_the_connection_keeps_its_lock() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let watches: fn(&Request) -> bool = |request| request.has_on(Op::GetData, "-lock-");
    let traps: Vec<_> = (0..5).map(|_| proxy.lose_request(watches)).collect();
    let guard = take(&mutex(&client)).await;
    soon(traps[4].sprung()).await;
    client.sync().await.unwrap();
    crate::support::stage::look_on().await;
    assert!(guard.is_held());
}

#[tokio::test]
async fn outages_do_not_add_up_against_a_request_that_is_answered_in_between() {
    let world = World::new().await;
    let path = &super::fill(&world.witness, 1, 0).await[0];
    let (client, proxy) = world.proxied().await;
    for version in 0..6 {
        let trap = proxy.lose_request(|request| request.has(Op::SetData));
        soon(client.set_if(path, &[0; 5000], version)).await.unwrap();
        assert!(trap.has_sprung());
    }
}
