//! A directory whose sequence counter reaches its limit. From then on the server gives the same number
//! again and again, and negative ones to creates that arrive in a burst.

use futures::future::join_all;
use tokio::process::Command;
use zookeeper_recipes::{Client, InterProcessMutex, InterProcessReadWriteLock};
use zookeeper_testkit::{Installation, Server, eventually};

use crate::support::stage::{A_WHILE, Waiter, mutex_at, take};
use crate::support::{Attempt, builder, soon};

const WORN: &str = "/worn";

/// A server, and clients of it, on which [`WORN`] gives out `next` next.
async fn worn_to<const CLIENTS: usize>(next: i32) -> (Server, [Client; CLIENTS]) {
    let (installation, data) = (Installation::find().unwrap(), tempfile::tempdir().unwrap());
    let saved = Command::new(installation.java())
        .args(["-XX:TieredStopAtLevel=1", "-cp"])
        .arg(std::env::join_paths(installation.classpath()).unwrap())
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/all/scenarios/CounterSnapshot.java"))
        .arg(data.path())
        .args([WORN, &next.to_string()])
        .output()
        .await
        .unwrap();
    assert!(saved.status.success(), "{}", String::from_utf8_lossy(&saved.stderr));
    let server = Server::builder().data_from(data.path()).start().await;
    let clients = std::array::from_fn(|_| builder(server.connect_string()).start().unwrap());
    (server, clients)
}

async fn await_nodes(client: &Client, count: usize) {
    eventually("all have queued", async || client.children(WORN).await.unwrap().len() == count).await;
}

#[tokio::test]
async fn a_mutex_goes_on_excluding_in_order_when_the_counter_reaches_its_limit() {
    let (server, clients) = worn_to::<8>(i32::MAX - 4).await;
    let mut mutexes = clients.each_ref().map(|client| mutex_at(client, WORN).strict());

    // One client runs up to the limit on the shortcut for repeats.
    for _ in 0..6 {
        take(&mutexes[0]).await.unlock().await.unwrap();
    }
    let mut guard = take(&mutexes[0]).await;
    let mut waiters = Vec::new();
    for mutex in &mutexes {
        waiters.push(Waiter::ask(mutex).await);
        await_nodes(&clients[0], 1 + waiters.len()).await;
    }
    let names = clients[0].children(WORN).await.unwrap();
    assert!(names.iter().all(|name| name.ends_with("lock-2147483647")), "{names:?}");
    assert!(mutexes[1].try_acquire().await.is_busy());
    while !waiters.is_empty() {
        assert!(waiters.iter().all(Waiter::is_waiting));
        guard.unlock().await.unwrap();
        guard = waiters.remove(0).granted().await;
    }
    guard.unlock().await.unwrap();

    eventually("a burst gets negative numbers", async || {
        burst(&server, &clients[0], &mutexes).await.iter().any(|name| name.contains("lock--"))
    })
    .await;
    await_nodes(&clients[0], 0).await;
}

/// Has the creates of all `mutexes` reach the server together, serves each in turn, and gives their names.
async fn burst(server: &Server, client: &Client, mutexes: &[InterProcessMutex]) -> Vec<String> {
    let first = take(&mutexes[0]).await;
    server.pause();
    let waiters = join_all(mutexes.iter().map(Waiter::ask)).await;
    tokio::time::sleep(A_WHILE).await;
    server.resume();
    await_nodes(client, 1 + waiters.len()).await;
    let names = client.children(WORN).await.unwrap();
    assert!(waiters.iter().all(Waiter::is_waiting));

    let latest = tokio::sync::Mutex::new(first.token());
    drop(first);
    let turns = waiters.into_iter().map(async |waiter| {
        let guard = waiter.granted().await;
        let mut latest = latest.try_lock().expect("two are inside");
        assert!(std::mem::replace(&mut *latest, guard.token()) < guard.token());
        client.sync().await.unwrap();
        drop(latest);
        guard.unlock().await.unwrap();
    });
    join_all(turns).await;
    names
}

#[tokio::test]
async fn a_downgrade_at_the_counter_s_limit_keeps_writers_out() {
    let (_server, clients) = worn_to::<4>(i32::MAX).await;
    let [first, early_reader, writer, late_reader] =
        clients.each_ref().map(|client| InterProcessReadWriteLock::new(client, WORN).unwrap());

    let mut writing = first.write_lock().clone();
    writing.acquire().await.unwrap();
    let early_reader = Waiter::ask(early_reader.read_lock()).await;
    await_nodes(&clients[0], 2).await;
    let writer = Waiter::ask(writer.write_lock()).await;
    await_nodes(&clients[0], 3).await;
    let late_reader = Waiter::ask(late_reader.read_lock()).await;
    await_nodes(&clients[0], 4).await;

    let reading = soon(first.read_lock().lock()).await.unwrap();
    early_reader.stays_out().await;
    writing.release().await.unwrap();
    early_reader.granted().await.unlock().await.unwrap();
    writer.stays_out().await;

    reading.unlock().await.unwrap();
    let writing = writer.granted().await;
    late_reader.stays_out().await;
    writing.unlock().await.unwrap();
    late_reader.granted().await.unlock().await.unwrap();
}
