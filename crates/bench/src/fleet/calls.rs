//! The time of one call, beside that of the plain call beneath it.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use peers::{Language, Peer};
use tokio::task::{spawn, spawn_blocking};
use zookeeper_recipes::{
    AtMostEvery, Client, InterProcessLock, InterProcessMutex, InterProcessReadWriteLock,
    InterProcessSemaphore, JobOutcome, KeyedReadWriteLock, KeyedSemaphore, SharedJson, SharedValue, blocking,
};

use crate::cluster::Cluster;
use crate::{report, units};

pub(super) struct Calls<'a> {
    pub(super) cluster: &'a Cluster,
    pub(super) client: Client,
    /// How many calls make one figure.
    pub(super) count: usize,
}

impl Calls<'_> {
    pub(super) async fn period(&self) -> Result<()> {
        let mut rows = Vec::new();
        for jobs in [1, self.count] {
            let parent = self.cluster.directory(0).await?;
            let path = |call| format!("{parent}/{}", call % jobs);
            let run = async |call, period| {
                AtMostEvery::new(&self.client, &path(call), period)?.run(async |_| ()).await
            };
            let due = self.time(async |call| {
                while run(call, Duration::from_nanos(1)).await? != JobOutcome::Ran(()) {}
                Ok(())
            });
            let early = self.time(async |call| {
                ensure!(run(call, Duration::MAX).await? != JobOutcome::Ran(()), "a job ran too soon");
                Ok(())
            });
            let plain = self.time(async |call| {
                Ok(InterProcessMutex::new(&self.client, &path(call))?.try_with_lock(async |_| ()).await?)
            });
            rows.push(vec![jobs.to_string(), due.await?, early.await?, plain.await?]);
        }
        report::print_table("AtMostEvery::run", &["Jobs", "Due", "Too soon", "`try_with_lock`"], &rows);
        Ok(())
    }

    pub(super) async fn blocking(&self) -> Result<()> {
        let mut rows = Vec::new();
        for callers in [1, 32] {
            let (mutex, count) = (InterProcessMutex::new(&self.client, &self.path().await?)?, self.count);
            let thread = || {
                let mutex = blocking::Lock::from(mutex.clone());
                spawn_blocking(move || (0..count).try_for_each(|_| mutex.with_lock(|_| ())))
            };
            let task = || {
                let mutex = mutex.clone();
                spawn(async move {
                    for _ in 0..count {
                        mutex.with_lock(async |_| ()).await?;
                    }
                    Ok(())
                })
            };
            let mut row = vec![callers.to_string()];
            for caller in [&thread as &dyn Fn() -> _, &task] {
                let began = Instant::now();
                try_join_all((0..callers).map(|_| caller()))
                    .await?
                    .into_iter()
                    .try_for_each(|result| result)?;
                row.push(each(began, callers * count));
            }
            rows.push(row);
        }
        report::print_table("with_lock on one mutex", &["Callers", "Threads", "Tasks"], &rows);
        Ok(())
    }

    pub(super) async fn keyed(&self) -> Result<()> {
        let (client, mut rows) = (&self.client, Vec::new());
        let cycle = async |lock: &dyn InterProcessLock| Ok(lock.lock().await?.unlock().await?);
        for keys in [10, self.count] {
            let key = |call| format!("order-{}", call % keys);
            let mut row = vec![keys.to_string()];
            let files = KeyedReadWriteLock::new(client, &self.path().await?)?;
            row.push(self.time(async |call| cycle(files.get(&key(call))?.write_lock()).await).await?);
            let parent = self.path().await?;
            let plain = |call| InterProcessReadWriteLock::new(client, &format!("{parent}/{}", key(call)));
            row.push(self.time(async |call| cycle(plain(call)?.write_lock()).await).await?);
            let exports = KeyedSemaphore::new(client, &self.path().await?, 3)?;
            row.push(self.time(async |call| cycle(&exports.get(&key(call))?).await).await?);
            let parent = self.path().await?;
            let plain = |call| InterProcessSemaphore::new(client, &format!("{parent}/{}", key(call)), 3);
            row.push(self.time(async |call| cycle(&plain(call)?).await).await?);
            rows.push(row);
        }
        let header = ["Keys", "Keyed write lock", "Plain", "Keyed semaphore", "Plain"];
        report::print_table("Making a handle, locking and unlocking", &header, &rows);
        Ok(())
    }

    pub(super) async fn json(&self) -> Result<()> {
        let mut curator = Peer::start(Language::Java, &self.cluster.connect_string(false), "").await?;
        let mut rows = Vec::new();
        for bytes in [100, 100_000] {
            let text = "x".repeat(bytes);
            let typed = SharedJson::open(&self.client, &self.path().await?, &text).await?;
            let raw = SharedValue::open(&self.client, &self.path().await?, text.as_bytes()).await?;
            let path = self.path().await?;
            curator.ask(&format!("value start {path} x")).await?;
            let set = format!("value set {path} {text}");
            let mut through_curator = async |_| curator.ask(&set).await.map(drop);
            // The JVM compiles during the first round.
            self.time(&mut through_curator).await?;
            rows.push(vec![
                units::bytes(bytes as f64),
                self.time(async |_| Ok(typed.set(&text).await?)).await?,
                self.time(async |_| Ok(raw.set(text.as_bytes()).await?)).await?,
                self.time(through_curator).await?,
                self.time(async |_| Ok(typed.get().map(|value| drop(std::hint::black_box(value)))?)).await?,
                self.time(async |_| Ok(raw.get().map(|value| drop(std::hint::black_box(value)))?)).await?,
            ]);
        }
        let header = ["Size", "Typed `set`", "Plain", "Curator, through a pipe", "Typed `get`", "Plain"];
        report::print_table("Shared values", &header, &rows);
        Ok(())
    }

    async fn path(&self) -> Result<String> {
        Ok(format!("{}/0", self.cluster.directory(0).await?))
    }

    /// The mean time of `call`, which is given its number.
    async fn time(&self, mut call: impl AsyncFnMut(usize) -> Result<()>) -> Result<String> {
        let began = Instant::now();
        for number in 0..self.count {
            call(number).await?;
        }
        Ok(each(began, self.count))
    }
}

fn each(began: Instant, calls: usize) -> String {
    units::nanos(began.elapsed().as_nanos() as f64 / calls as f64)
}
