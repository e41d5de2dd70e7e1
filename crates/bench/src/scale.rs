//! What many waiters and many paths cost this library, in memory and in nodes.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::FutureExt;
use futures::future::try_join_all;
use tokio::sync::Barrier;
use tokio::time::sleep;
use zookeeper_recipes::{Client, InterProcessMutex, InterProcessReadWriteLock};

use crate::cluster::Cluster;
use crate::heap::Meter;
use crate::{report, units};

const POLL: Duration = Duration::from_millis(100);
const SETTLE: Duration = Duration::from_millis(1500);
const PATH_TASKS: usize = 256;
const TIDY_PATIENCE: Duration = Duration::from_secs(20);

/// Prints the table of tasks that wait on one lock, for `most` of them and for a tenth.
pub(crate) async fn waiters(cluster: &Cluster, most: usize) -> Result<()> {
    let header =
        ["Waiters", "Taken with", "Their nodes", "Heap for each, with its task", "Time for each to pass"];
    let pair = |mut mutex: InterProcessMutex, room: Room| async move {
        mutex.acquire().await?;
        room.visit()?;
        Ok(mutex.release().await?)
    };
    let timed = |mut mutex: InterProcessMutex, room: Room| async move {
        mutex.acquire_timeout(Duration::from_secs(3600)).await?;
        room.visit()?;
        Ok(mutex.release().await?)
    };
    let guard = |mutex: InterProcessMutex, room: Room| async move {
        let guard = mutex.lock().await?;
        room.visit()?;
        Ok(guard.unlock().await?)
    };
    let scoped = |mutex: InterProcessMutex, room: Room| async move {
        mutex.with_lock(|_| async { room.visit() }).await?
    };
    let rows = [
        wait(cluster, most / 10, "acquire", pair).await?,
        wait(cluster, most, "acquire", pair).await?,
        wait(cluster, most, "acquire_timeout", timed).await?,
        wait(cluster, most, "lock", guard).await?,
        wait(cluster, most, "with_lock", scoped).await?,
    ];
    report::print_table("Many tasks waiting on one lock", &header, &rows);

    let rows = [read(cluster, most / 20).await?, read(cluster, most / 2).await?];
    report::print_table(
        "Many tasks holding one read lock",
        &["Readers", "Time for each to enter and leave"],
        &rows,
    );
    Ok(())
}

async fn read(cluster: &Cluster, readers: usize) -> Result<Vec<String>> {
    let client = connect(cluster).await?;
    let lock = InterProcessReadWriteLock::new(&client, &format!("{}/0", cluster.directory(0).await?))?;
    let (all_in, start) = (Arc::new(Barrier::new(readers)), Instant::now());
    let tasks = (0..readers).map(|_| {
        let (read, all_in) = (lock.read_lock().clone(), all_in.clone());
        tokio::spawn(async move { read.with_lock(|_| all_in.wait()).await })
    });
    for task in tasks.collect::<Vec<_>>() {
        task.await??;
    }
    let time = start.elapsed().as_nanos() as f64;
    client.close().await;
    Ok(vec![units::count(readers as f64), units::nanos(time / readers as f64)])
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

/// Whether someone is in the section.
#[derive(Clone)]
struct Room(Arc<AtomicBool>);

impl Room {
    fn visit(&self) -> Result<()> {
        ensure!(!self.0.swap(true, SeqCst), "mutual exclusion is broken");
        self.0.store(false, SeqCst);
        Ok(())
    }
}

async fn wait<F: Future<Output = Result<()>> + Send + 'static>(
    cluster: &Cluster,
    waiters: usize,
    form: &str,
    cycle: impl Fn(InterProcessMutex, Room) -> F,
) -> Result<Vec<String>> {
    let path = format!("{}/0", cluster.directory(0).await?);
    let (rival, client) = (connect(cluster).await?, connect(cluster).await?);
    let (mut blocker, mutex) =
        (InterProcessMutex::new(&rival, &path)?, InterProcessMutex::new(&client, &path)?);
    blocker.acquire().await?;
    let room = Room(Arc::new(AtomicBool::new(true)));
    let mut tasks = Vec::with_capacity(waiters);

    // What earlier runs free late would count in this one's favour.
    sleep(SETTLE).await;
    let meter = Meter::start();
    let asking = Arc::new(AtomicUsize::new(0));
    for _ in 0..waiters {
        // A task counts itself in the poll in which it asks.
        let (asking, cycle) = (asking.clone(), cycle(mutex.clone(), room.clone()));
        let count = futures::future::lazy(move |_| asking.fetch_add(1, SeqCst));
        tasks.push(tokio::spawn(futures::future::join(cycle, count).map(|(result, _)| result)));
    }
    while asking.load(SeqCst) < waiters || cluster.children(&path).await? < 2 {
        sleep(POLL).await;
    }
    let heap = meter.growth();
    drop(meter);
    let nodes = cluster.children(&path).await? - 1;

    let start = Instant::now();
    room.0.store(false, SeqCst);
    blocker.release().await?;
    for task in tasks {
        task.await??;
    }
    let time = start.elapsed().as_nanos() as f64;
    tokio::join!(rival.close(), client.close());
    let count = waiters as f64;
    Ok(vec![
        units::count(count),
        format!("`{form}`"),
        nodes.to_string(),
        units::bytes(heap / count),
        units::nanos(time / count),
    ])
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
                let mut mutex = InterProcessMutex::new(&client, &format!("{directory}/{number}"))?;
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
