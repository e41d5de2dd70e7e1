//! The main job: many processes, one file.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use futures::future::try_join_all;
use zookeeper_recipes::{InterProcessMutex, Result};

use crate::support::{Child, World, builder, role};

const PROCESSES: usize = 8;
const TASKS: usize = 8;
const UPDATES: usize = 10_000;

#[tokio::test(flavor = "multi_thread")]
async fn eight_processes_of_eight_tasks_lose_no_update() {
    if let Some(role) = role() {
        return work(serde_json::from_str(&role).unwrap()).await;
    }
    let world = World::new().await;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "0").unwrap();

    // The lock is held until all have queued, so that they do contend.
    let mutex = InterProcessMutex::new(&world.witness, "/locks/counter").unwrap();
    let start = mutex.lock().await.unwrap();
    let role =
        |index| serde_json::json!([world.server.connect_string(), world.namespace, file.path(), index]);
    let children: Vec<_> = (0..PROCESSES).map(|index| Child::start(&role(index).to_string())).collect();
    world.await_nodes("/locks/counter", 1 + PROCESSES).await;
    start.unlock().await.unwrap();

    for child in children {
        child.passes().await;
    }
    assert_eq!(std::fs::read_to_string(&file).unwrap(), UPDATES.to_string());
    assert!(world.nodes("/locks/counter").await.is_empty());
}

async fn work((connect_string, namespace, file, process): (String, String, String, usize)) {
    let client = builder(connect_string).namespace(namespace).connect().await.unwrap();
    let mutex = InterProcessMutex::new(&client, "/locks/counter").unwrap();
    let tasks = (0..TASKS).map(|task| {
        let (mut mutex, file) = (mutex.clone(), file.clone());
        tokio::spawn(async move {
            for _ in (process * TASKS + task..UPDATES).step_by(PROCESSES * TASKS) {
                mutex.acquire().await.unwrap();
                let count: usize = std::fs::read_to_string(&file).unwrap().parse().unwrap();
                tokio::task::yield_now().await;
                write(&mutex, file.as_ref(), count + 1).await.unwrap();
                mutex.release().await.unwrap();
            }
        })
    });
    try_join_all(tasks).await.unwrap();
    client.close().await;
}

async fn write(mutex: &InterProcessMutex, file: &Path, count: usize) -> Result<()> {
    let mut mutex = mutex.clone();
    mutex.acquire().await?;
    assert_eq!(mutex.hold_count(), 2);
    // Truncating would have some file systems flush each update to the disk.
    write!(File::options().write(true).open(file).unwrap(), "{count:05}").unwrap();
    mutex.release().await
}
