//! The cycles of this library.

use std::time::Duration;

use anyhow::{Result, ensure};
use zookeeper_recipes::unstable::background;
use zookeeper_recipes::{
    Cache, Client, CreateMode, DistributedAtomicLong, Error, InterProcessLock, InterProcessMultiLock,
    InterProcessMutex, InterProcessReadWriteLock, InterProcessSemaphore, LeaderLatch, LeaderSelector,
};

use super::{Library, Stopwatch, time_operation};
use crate::contender::Contender;
use crate::heap::{Meter, count_allocations};
use crate::workload::{Operation, PAYLOAD, Recipe, Workload};

#[derive(Clone)]
pub(crate) struct Ours {
    client: Client,
    form: Contender,
}

pub(crate) enum Handle {
    Mutex(InterProcessMutex),
    Nested { outer: InterProcessMutex, inner: InterProcessMutex, times: u32 },
    ReadWrite { read: InterProcessMutex, write: InterProcessMutex },
    Semaphore(InterProcessSemaphore),
    MultiLock(InterProcessMultiLock),
    Latch(String),
    Selector(LeaderSelector),
    Counter(DistributedAtomicLong),
    Cache { path: String, nodes: usize },
    Node(Operation, String),
}

impl Library for Ours {
    type Handle = Handle;

    async fn connect(form: Contender, connect_string: &str) -> Result<Self> {
        Ok(Self { client: Client::builder(connect_string).connect().await?, form })
    }

    fn open(&self, workload: &Workload, path: String) -> Result<Handle> {
        let (client, keep) = (&self.client, Duration::from_secs(if workload.is_kept { 5 } else { 0 }));
        Ok(match workload.recipe {
            Recipe::Mutex => {
                let mutex = InterProcessMutex::new(client, &path)?.keep_for(keep);
                let mutex = if self.form == Contender::Strict { mutex.strict() } else { mutex };
                match workload.nested {
                    0 => Handle::Mutex(mutex),
                    times => Handle::Nested { outer: mutex.clone(), inner: mutex, times },
                }
            }
            Recipe::ReadWrite => {
                let pair = InterProcessReadWriteLock::new(client, &path)?.keep_for(keep);
                Handle::ReadWrite { read: pair.read_lock().clone(), write: pair.write_lock().clone() }
            }
            Recipe::Semaphore => {
                Handle::Semaphore(InterProcessSemaphore::new(client, &path, workload.permits)?)
            }
            Recipe::MultiLock => {
                let paths = (0..workload.width).map(|member| format!("{path}-{member:03}"));
                Handle::MultiLock(InterProcessMultiLock::from_paths(client, paths)?)
            }
            Recipe::Latch => Handle::Latch(path),
            Recipe::Selector => Handle::Selector(LeaderSelector::new(client, &path, "bench")?),
            Recipe::Counter => Handle::Counter(DistributedAtomicLong::new(client, &path)?),
            Recipe::Cache => Handle::Cache { path, nodes: workload.nodes },
            Recipe::Node(operation) => Handle::Node(operation, path),
        })
    }

    async fn take(&self, handle: &mut Handle, watch: &mut Stopwatch) -> Result<()> {
        match handle {
            Handle::Mutex(mutex) => self.locked(mutex, watch.hold()).await?,
            Handle::Nested { outer, inner, times } => {
                // A guard cannot be re-entered, so the outer hold is always an `acquire`.
                outer.acquire().await?;
                self.reenter(inner, 1).await?;
                let (reentered, allocations) =
                    watch.hold_while(count_allocations(self.reenter(inner, *times))).await;
                outer.release().await.and(reentered)?;
                watch.cycle.outcome = allocations;
            }
            Handle::ReadWrite { read, write } => {
                let side = if watch.cycle.shared { read } else { write };
                self.locked(side, watch.hold()).await?;
            }
            Handle::Semaphore(semaphore) => {
                let permit = semaphore.acquire(1).await?;
                watch.hold().await;
                permit.unlock().await?;
            }
            Handle::MultiLock(all) => {
                let guard = all.lock().await?;
                watch.hold().await;
                guard.unlock().await?;
            }
            Handle::Latch(path) => {
                let latch = LeaderLatch::join(&self.client, path, "bench")?;
                latch.await_leadership().await?;
                watch.hold().await;
                latch.resign().await?;
            }
            Handle::Selector(selector) => selector.lead(|_| watch.hold()).await?,
            Handle::Counter(counter) => {
                watch.cycle.outcome = counter.increment().await?.after.try_into()?;
                watch.hold().await;
            }
            Handle::Cache { path, nodes } => self.load(path, *nodes, watch).await?,
            Handle::Node(operation, path) => time_operation(self, *operation, path, watch).await?,
        }
        Ok(())
    }

    async fn operate(&self, operation: Operation, path: &str) -> Result<()> {
        match operation {
            Operation::Create => {
                self.client.create(path, &PAYLOAD, CreateMode::Persistent).await.map(drop)?
            }
            Operation::Get => self.client.get(path).await.map(drop)?,
            Operation::Set => self.client.set(path, &PAYLOAD).await.map(drop)?,
            Operation::Exists => self.client.exists(path).await.map(drop)?,
            Operation::Children => self.client.children(path).await.map(drop)?,
            Operation::Delete => self.client.delete(path).await?,
        }
        Ok(())
    }

    async fn close(self) {
        self.client.close().await;
    }
}

impl Ours {
    /// Times a cache's first load, and weighs what it keeps.
    async fn load(&self, path: &str, nodes: usize, watch: &mut Stopwatch) -> Result<()> {
        let meter = Meter::start();
        let cache = Cache::of_tree(&self.client, path)?;
        cache.loaded().await?;
        watch.hold().await;
        watch.cycle.outcome = meter.growth() as u64;
        ensure!(cache.len() == nodes, "cached {} of {nodes} nodes", cache.len());

        // The cache is freed on the library's thread, which must not count in the next load's favour.
        let mut events = cache.events();
        drop(cache);
        while events.next().await.is_some() {}
        background::spawn(async {}).await;
        Ok(())
    }

    async fn locked<T>(
        &self,
        mutex: &mut InterProcessMutex,
        section: impl Future<Output = T>,
    ) -> Result<T, Error> {
        match self.form {
            Contender::WithLock => mutex.with_lock(|_| section).await,
            Contender::Lock => {
                let guard = mutex.lock().await?;
                let output = section.await;
                guard.unlock().await.map(|()| output)
            }
            _ => {
                mutex.acquire().await?;
                let output = section.await;
                mutex.release().await.map(|()| output)
            }
        }
    }

    /// Does not go through `locked`, whose larger future would cost a good part of what is being timed.
    async fn reenter(&self, mutex: &mut InterProcessMutex, times: u32) -> Result<(), Error> {
        for _ in 0..times {
            match self.form {
                Contender::WithLock => mutex.with_lock(|_| async {}).await?,
                Contender::Lock => mutex.lock().await?.unlock().await?,
                _ => {
                    mutex.acquire().await?;
                    mutex.release().await?;
                }
            }
        }
        Ok(())
    }
}
