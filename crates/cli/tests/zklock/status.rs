//! Looking at locks.

use std::time::Duration;

use futures::future::try_join_all;
use serde_json::Value;
use zookeeper_recipes::{CreateMode, InterProcessMutex};
use zookeeper_testkit::Op;

use crate::support::World;

/// The rows, without the header and the ages.
async fn table(world: &World, path: &str) -> Vec<String> {
    let row = |line: &str| {
        let mut words: Vec<_> = line.split_whitespace().collect();
        assert!(words.remove(3).ends_with('s'), "{line}");
        words.join(" ").split('@').next().unwrap().to_owned()
    };
    world.output(&format!("status {path}")).await.success().lines().skip(1).map(row).collect()
}

pub(crate) async fn json(world: &World) -> Value {
    serde_json::from_str(&world.output("status --json").await.success()).unwrap()
}

#[tokio::test]
async fn holders_and_waiters_are_shown_in_order_with_the_locks_below() {
    let world = World::new().await;
    let readers = [world.holder("-s").await, world.holder("-s").await];
    let waiter = world.run("", "true");
    world.await_nodes("/lock", 3).await;
    let inner = InterProcessMutex::new(&world.client, "/lock/a/b").unwrap();
    let _inner = inner.lock().await.unwrap();
    let expected = [
        format!("/lock read holds {}", readers[0].id()),
        format!("/lock read holds {}", readers[1].id()),
        format!("/lock mutex waits {}", waiter.id()),
        format!("/lock/a/b mutex holds {}", std::process::id()),
    ];
    assert_eq!(table(&world, "").await, expected);
    assert_eq!(table(&world, "/lock/a/").await, expected[3..]);

    let locks = json(&world).await;
    assert_eq!([&locks[0]["path"], &locks[1]["path"]], ["/lock", "/lock/a/b"]);
    assert_eq!(locks[0]["holders"][1]["pid"], readers[1].id().as_raw());
    let waiting = &locks[0]["waiters"][0];
    let stat = world.client.exists(waiting["node"].as_str().unwrap()).await.unwrap().unwrap();
    assert_eq!(waiting["since_ms"], stat.ctime);
    assert_eq!(waiting["session"], format!("{:#x}", stat.ephemeral_owner));
    assert!((1..600_000).contains(&waiting["age_ms"].as_u64().unwrap()));
}

#[tokio::test]
async fn a_node_that_may_be_idle_is_marked() {
    let world = World::new().await;
    let lock = InterProcessMutex::new(&world.client, "/a").unwrap().keep_for(Duration::from_secs(3600));
    lock.with_lock(async |_| ()).await.unwrap();
    let _held = world.lock().await;
    let id = std::process::id();
    assert_eq!(
        table(&world, "").await,
        [format!("/a mutex holds/keeps {id}"), format!("/lock mutex holds {id}")]
    );
    let locks = json(&world).await;
    assert_eq!([0, 1].map(|lock| locks[lock]["holders"][0]["may_be_idle"].clone()), [true, false]);

    let _inside = lock.lock().await.unwrap();
    lock.revoke().await.unwrap();
    assert!(table(&world, "/a").await[0].starts_with("/a mutex revoked"));
}

#[tokio::test]
async fn a_semaphore_is_one_lock_with_each_process_once() {
    let world = World::new().await;
    let holders = [world.holder("--permits 2").await, world.holder("--permits 2").await];
    let first = world.run("--permits 2", "true");
    world.await_nodes("/lock/leases", 3).await;
    let second = world.run("--permits 2", "true");
    world.await_nodes("/lock/locks", 2).await;
    let expected = [("holds", &holders[0]), ("holds", &holders[1]), ("waits", &first), ("waits", &second)];
    let expected = expected.map(|(state, run)| format!("/lock permit {state} {}", run.id()));
    assert_eq!(table(&world, "/lock").await, expected);
}

#[tokio::test]
async fn a_permit_is_held_before_its_owner_has_left_the_line() {
    let mut world = World::new().await;
    let proxy = world.proxy().await;
    let leaving = proxy.hold_request(|request| request.has_on(Op::Delete, "-lock-"));
    let holder = world.holder("--permits 2").await;
    leaving.sprung().await;
    assert_eq!(table(&world, "/lock").await, [format!("/lock permit holds {}", holder.id())]);
}

#[tokio::test]
async fn looking_creates_nothing() {
    let world = World::new().await;
    assert_eq!(json(&world).await, serde_json::json!([]));
    assert!(table(&world, "/no/such/path").await.is_empty());
    assert_eq!(world.output("revoke /no/such/path").await.code, Some(1));
    let outside = world.client.without_namespace();
    assert_eq!(outside.exists(&format!("/{}", world.namespace)).await, Ok(None));
}

#[tokio::test]
async fn text_from_other_processes_cannot_drive_the_terminal() {
    let world = World::new().await;
    let id = "\x1b]0;title\x07\r\n\u{9b}2J";
    let mode = CreateMode::EphemeralSequential.with_parents();
    world.client.create("/a\u{202e}b/lock-", id.as_bytes(), mode).await.unwrap();
    assert_eq!(table(&world, "").await, [r"/a\u{202e}b mutex holds \u{1b}]0;title\u{7}\r\n\u{9b}2J"]);
    assert_eq!(json(&world).await[0]["holders"][0]["id"], id);
    for words in ["status --json", "run -v -w 3 /a\u{202e}b -- true", "revoke /a\u{202e}b"] {
        let ended = world.output(words).await;
        let text = ended.stdout + &ended.stderr;
        let is_plain = text.chars().all(|c| matches!(c, ' '..='~' | '\n'));
        assert!(is_plain && text.contains("title"), "{text:?}");
    }
}

#[tokio::test]
async fn a_thousand_locks_take_a_few_requests() {
    let mut world = World::new().await;
    let locks: Vec<_> = (0..1000)
        .map(|index| InterProcessMutex::new(&world.client, &format!("/orders/{index}")).unwrap())
        .collect();
    let _held = try_join_all(locks.iter().map(InterProcessMutex::lock)).await.unwrap();
    let proxy = world.proxy().await;
    assert_eq!(table(&world, "").await.len(), 1000);
    let requests = proxy.requests();
    assert!(requests.len() < 30, "{} requests", requests.len());
    assert!(!requests.iter().any(|request| request.has(Op::Create)));
}

#[tokio::test]
async fn a_closed_pipe_is_no_error() {
    let world = World::new().await;
    for (words, code) in [("status", 0), ("completions bash", 0), ("--help", 0), ("revoke /a", 1)] {
        let (_, writer) = std::io::pipe().unwrap();
        let mut command = world.zklock(words);
        let status = command.stdout(writer.try_clone().unwrap()).stderr(writer).status().await;
        assert_eq!(status.unwrap().code(), Some(code), "{words}");
    }
}
