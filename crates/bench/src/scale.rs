//! What many waiters and many paths cost this library, in memory and in nodes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use tokio::time::sleep;
use zookeeper_recipes::{Client, InterProcessMutex};

use crate::cluster::Cluster;
use crate::heap::Meter;
use crate::{report, units};

const POLL: Duration = Duration::from_millis(100);
const PATH_TASKS: usize = 256;
const TIDY_PATIENCE: Duration = Duration::from_secs(20);

/// Prints the table of tasks that wait on one lock, for `most` of them and for a tenth.
pub(crate) async fn waiters(cluster: &Cluster, most: usize) -> Result<()> {
    let header = ["Waiters", "Their nodes", "Heap for each, with its task", "Time for each to pass"];
    let rows = [wait(cluster, most / 10).await?, wait(cluster, most).await?];
    report::print_table("Many tasks waiting on one lock", &header, &rows);
    Ok(())
}

/// Prints the table of distinct paths that are locked and released, for `most` of them and for a tenth.
pub(crate) async fn paths(cluster: &Cluster, most: usize) -> Result<()> {
    let header =
        ["Paths", "cycles/s", "Peak heap growth", "Heap growth afterwards", "Directories left", "After"];
    let rows = [visit(cluster, most / 10).await?, visit(cluster, most).await?];
    report::print_table(&format!("Many paths, {PATH_TASKS} tasks"), &header, &rows);
    Ok(())
}

async fn connect(cluster: &Cluster) -> Result<Client> {
    Ok(Client::builder(cluster.connect_string(false)).connect().await?)
}

async fn wait(cluster: &Cluster, waiters: usize) -> Result<Vec<String>> {
    let path = format!("{}/0", cluster.directory(0).await?);
    let (rival, client) = (connect(cluster).await?, connect(cluster).await?);
    let (blocker, mutex) = (InterProcessMutex::new(&rival, &path)?, InterProcessMutex::new(&client, &path)?);
    blocker.acquire().await?;
    let occupied = Arc::new(AtomicBool::new(true));
    let asking = Arc::new(AtomicUsize::new(0));
    let mut tasks = Vec::with_capacity(waiters);

    let meter = Meter::start();
    for _ in 0..waiters {
        let (mutex, occupied, asking) = (mutex.clone(), occupied.clone(), asking.clone());
        tasks.push(tokio::spawn(async move {
            asking.fetch_add(1, SeqCst);
            mutex.acquire().await?;
            ensure!(!occupied.swap(true, SeqCst), "mutual exclusion is broken");
            occupied.store(false, SeqCst);
            Ok(mutex.release().await?)
        }));
    }
    while asking.load(SeqCst) < waiters || cluster.children(&path).await? < 2 {
        sleep(POLL).await;
    }
    // A task has asked a moment before it is queued.
    sleep(POLL * 5).await;
    let heap = meter.growth();
    drop(meter);
    let nodes = cluster.children(&path).await? - 1;

    let start = Instant::now();
    occupied.store(false, SeqCst);
    blocker.release().await?;
    for task in tasks {
        task.await??;
    }
    let time = start.elapsed().as_nanos() as f64;
    tokio::join!(rival.close(), client.close());
    let count = waiters as f64;
    Ok(vec![units::count(count), nodes.to_string(), units::bytes(heap / count), units::nanos(time / count)])
}

async fn visit(cluster: &Cluster, paths: usize) -> Result<Vec<String>> {
    let directory = cluster.directory(0).await?;
    let client = connect(cluster).await?;
    let meter = Meter::start();
    let start = Instant::now();
    let tasks = (0..PATH_TASKS).map(|first| {
        let (client, directory) = (client.clone(), directory.clone());
        tokio::spawn(async move {
            for number in (first..paths).step_by(PATH_TASKS) {
                let mutex = InterProcessMutex::new(&client, &format!("{directory}/{number}"))?;
                mutex.acquire().await?;
                mutex.release().await?;
            }
            anyhow::Ok(())
        })
    });
    try_join_all(tasks.map(|task| async { task.await? })).await?;
    let rate = paths as f64 / start.elapsed().as_secs_f64();

    let finished = Instant::now();
    while cluster.children(&directory).await? > 0 && finished.elapsed() < TIDY_PATIENCE {
        sleep(POLL).await;
    }
    let row = vec![
        units::count(paths as f64),
        units::count(rate),
        units::bytes(meter.peak()),
        units::bytes(meter.growth()),
        cluster.children(&directory).await?.to_string(),
        units::nanos(finished.elapsed().as_nanos() as f64),
    ];
    client.close().await;
    Ok(row)
}
