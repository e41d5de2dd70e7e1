//! Logs and metrics. Both are global, so each test runs in a process of its own.

use std::collections::BTreeMap;
use std::io::{Read, Seek};

use metrics_util::debugging::{DebugValue, DebuggingRecorder};
use tracing::Level;
use zookeeper_recipes::{Client, ConnectionState, InterProcessMutex, KeyedMutex, LeaderLatch};
use zookeeper_testkit::{Op, Proxy, Server, eventually};

use crate::support::{Attempt, Child, builder, role, soon};

/// In the child, a client behind a proxy. In the parent, `None` once the child has passed.
async fn in_child() -> Option<(Proxy, impl Future<Output = Client>)> {
    let Some(address) = role() else {
        Child::start(&Server::shared().await.address().to_string()).passes().await;
        return None;
    };
    let proxy = Proxy::start(address.parse().unwrap()).await;
    let builder = builder(proxy.connect_string()).namespace(uuid::Uuid::new_v4().to_string());
    Some((proxy, async { builder.connect().await.unwrap() }))
}

/// Starts logging, and returns a function that gives the text so far.
fn log(level: Level) -> impl FnMut() -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    tracing_subscriber::fmt()
        .with_max_level(level)
        .with_ansi(false)
        .with_writer(file.reopen().unwrap())
        .init();
    let mut file = file.into_file();
    move || {
        let mut text = String::new();
        file.rewind().and_then(|()| file.read_to_string(&mut text)).unwrap();
        text
    }
}

/// One grant and release, one refused try, one retry after a reconnect, and one loss.
async fn an_eventful_day(client: &Client, proxy: &Proxy) {
    let mut mutex = InterProcessMutex::new(client, "/stock").unwrap();
    let guard = mutex.lock_owned().await.unwrap();
    assert!(mutex.try_acquire().await.is_busy());
    guard.unlock().await.unwrap();

    let _trap = proxy.lose_reply(|request| request.has(Op::Exists));
    client.exists("/stock").await.unwrap();

    let guard = mutex.lock().await.unwrap();
    proxy.expire_sessions().await;
    soon(guard.lost()).await;
    eventually("there is a new session", async || client.state() == ConnectionState::Reconnected).await;
}

#[tokio::test]
async fn nothing_is_logged_at_info_when_all_is_well() {
    let Some((_proxy, client)) = in_child().await else { return };
    let mut text = log(Level::INFO);
    let client = client.await;
    let mutex = InterProcessMutex::new(&client, "/stock").unwrap();
    for _ in 0..3 {
        mutex.with_lock(|_| mutex.with_lock(|_| async {})).await.unwrap().unwrap();
    }
    let latch = LeaderLatch::join(&client, "/leader", "me").unwrap();
    latch.await_leadership().await.unwrap();
    client.close().await;
    assert_eq!(text(), "");
}

#[tokio::test]
async fn each_step_is_logged_with_its_path() {
    let Some((proxy, client)) = in_child().await else { return };
    let mut text = log(Level::DEBUG);
    an_eventful_day(&client.await, &proxy).await;
    let text = text();
    for (level, message, field) in [
        ("DEBUG wait{", "waiting for lock", "/stock"),
        ("DEBUG wait{", "lock granted", "token="),
        ("DEBUG", "lock released", "/stock"),
        ("DEBUG", "retrying", "/stock"),
        ("WARN", "lock lost", "/stock"),
        ("WARN", "connection state changed", "state=suspended"),
        ("WARN", "connection state changed", "state=lost"),
        ("INFO", "connection state changed", "state=reconnected"),
    ] {
        let is_there =
            text.lines().any(|line| [level, message, field].iter().all(|part| line.contains(part)));
        assert!(is_there, "no {level} {message} {field} in\n{text}");
    }
}

#[tokio::test]
async fn metrics_count_each_step_and_have_no_label_for_the_path() {
    let Some((proxy, client)) = in_child().await else { return };
    let recorder = DebuggingRecorder::new();
    let snapshots = recorder.snapshotter();
    recorder.install().unwrap();
    let client = client.await;
    an_eventful_day(&client, &proxy).await;
    let orders = KeyedMutex::new(&client, "/orders").unwrap();
    for order in 0..20 {
        orders.get(&order.to_string()).unwrap().with_lock(|_| async {}).await.unwrap();
    }

    let mut series = BTreeMap::new();
    for (key, _, _, value) in snapshots.snapshot().into_vec() {
        let labels: String = key.key().labels().map(|label| format!(" {}", label.value())).collect();
        let count = match value {
            DebugValue::Counter(count) => count as usize,
            DebugValue::Histogram(samples) => samples.len(),
            DebugValue::Gauge(_) => unreachable!(),
        };
        series.insert(format!("{}{labels}", key.key().name()), count);
    }
    for varying in ["retries_total", "state_changes_total suspended", "state_changes_total reconnected"] {
        assert!(series.remove(&format!("zookeeper_{varying}")) >= Some(1), "{varying}");
    }
    let expected = [
        ("lock_abandoned_waits_total mutex", 1),
        ("lock_grants_total mutex", 22),
        ("lock_hold_seconds mutex", 22),
        ("lock_losses_total mutex", 1),
        ("lock_wait_seconds mutex", 22),
        ("state_changes_total connected", 1),
        ("state_changes_total lost", 1),
    ];
    assert_eq!(series, expected.map(|(name, count)| (format!("zookeeper_{name}"), count)).into());
}
