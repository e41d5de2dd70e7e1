//! Every way to take every lock.

use std::ops::ControlFlow;
use std::time::Duration;

use zookeeper_recipes::{
    Client, Hold, InterProcessLock, InterProcessMultiLock, InterProcessMutex, InterProcessReadWriteLock,
    InterProcessSemaphore, KeyedMutex, LeaderLatch, LeaderSelector, LockGuard, OwnedLockGuard, Result, path,
};

use super::section::{Evidence, TERM};
use super::{BEAT, Turn};
use crate::chaos::history::{Mode, Recipe, nanos, now};

/// Every lock is below this node.
pub(in crate::chaos) const ROOT: &str = "/locks";

const MUTEX: &str = "/locks/mutex";
const KEYED: &str = "/locks/keyed";
const READ_WRITE: &str = "/locks/read-write";
const SEMAPHORE: &str = "/locks/semaphore";
const LATCH: &str = "/locks/latch";
const SELECTOR: &str = "/locks/selector";
const ACCOUNTS: [&str; 2] = ["/locks/accounts/bob", "/locks/accounts/ann"];
const BROKEN: &str = "/locks/broken";

const PERMITS: usize = 3;

/// Each beat has the next key, so a key's directory is made, tidied away, and made again.
const KEYS: [&str; 5] = ["order-7", "a/b", "..", "ann@example.com", "🔒"];

/// The path of every lock.
pub(in crate::chaos) fn paths() -> impl Iterator<Item = String> {
    let keyed = KEYS.map(|key| path::join(KEYED, &path::segment(key)));
    let fixed = [MUTEX, READ_WRITE, SEMAPHORE, LATCH, SELECTOR].into_iter().chain(ACCOUNTS);
    fixed.map(String::from).chain(keyed)
}

#[derive(Clone)]
pub(super) struct Locks {
    mutex: InterProcessMutex,
    keyed: KeyedMutex,
    read_write: InterProcessReadWriteLock,
    semaphore: InterProcessSemaphore,
}

impl Locks {
    pub(super) fn new(client: &Client) -> Result<Self> {
        Ok(Self {
            mutex: InterProcessMutex::new(client, MUTEX)?,
            keyed: KeyedMutex::new(client, KEYED)?,
            read_write: InterProcessReadWriteLock::new(client, READ_WRITE)?,
            semaphore: InterProcessSemaphore::new(client, SEMAPHORE, PERMITS)?,
        })
    }

    /// Long enough for a node to be reused, and to be idle when a fault strikes.
    fn kept(self) -> Self {
        Self { mutex: self.mutex.keep_for(4 * BEAT), read_write: self.read_write.keep_for(4 * BEAT), ..self }
    }

    fn strict(self) -> Self {
        let Self { mutex, keyed, read_write, semaphore } = self;
        let (mutex, read_write) = (mutex.strict(), read_write.strict());
        Self { mutex, keyed, read_write, semaphore: semaphore.strict() }
    }
}

impl Turn<'_> {
    pub(super) async fn take(mut self, locks: &Locks) -> Result<()> {
        let Locks { mutex, keyed, read_write, semaphore } = match self.rng.u8(..6) {
            0 => locks.clone().strict(),
            1 | 2 => locks.clone().kept(),
            _ => locks.clone(),
        };
        let entity = || keyed.get(KEYS[(now() / nanos(BEAT)) as usize % KEYS.len()]);
        match self.recipe {
            Recipe::Mutex => self.mutex(&mutex, Mode::Exclusive).await,
            Recipe::Keyed => self.mutex(&entity()?, Mode::Exclusive).await,
            Recipe::ReadWrite => match self.rng.u8(..5) {
                0 => self.mutex(read_write.write_lock(), Mode::Exclusive).await,
                1 => self.downgrade(&read_write).await,
                _ => self.mutex(read_write.read_lock(), Mode::Read).await,
            },
            Recipe::Semaphore => self.semaphore(&semaphore).await,
            Recipe::Multi => {
                let (client, entity) = (&self.process.client, entity()?);
                let accounts = InterProcessMultiLock::from_paths(client, ACCOUNTS)?;
                let shared: [&dyn InterProcessLock; 3] = [&mutex, &entity, read_write.write_lock()];
                // At most one of these, which is taken last. To hold one while queueing for another
                // would all but stop its other users on a busy machine.
                let shared = shared.get(self.rng.usize(..9)).copied();
                let multi = InterProcessMultiLock::new(shared.into_iter().chain([&accounts as _]))?;
                self.any_lock(&multi, Mode::Exclusive).await
            }
            Recipe::Latch => self.latch().await,
            Recipe::Selector => self.selector().await,
            Recipe::Broken => self.broken().await,
        }
    }

    /// The forms that all locks have.
    async fn any_lock(&mut self, lock: &impl InterProcessLock, mode: Mode) -> Result<()> {
        let limit = self.limit();
        match self.rng.u8(..8) {
            0 => self.guarded_by(lock.lock().await?, mode).await,
            1 => self.guarded_by_owned(lock.lock_owned().await?, mode).await,
            2 => self.guarded_by(lock.try_lock().await?, mode).await,
            3 => self.guarded_by(lock.lock_timeout(limit).await?, mode).await,
            4 => lock.try_with_lock(|hold| async move { self.section(&hold, mode).await }).await?,
            5 => lock.with_lock_timeout(limit, |hold| async move { self.section(&hold, mode).await }).await?,
            _ => lock.with_lock_result(|hold| async move { self.section(&hold, mode).await }).await,
        }
    }

    async fn guarded_by(&mut self, guard: LockGuard<'_>, mode: Mode) -> Result<()> {
        self.section(&guard, mode).await?;
        if self.one_in(3) { Ok(()) } else { guard.unlock().await }
    }

    async fn guarded_by_owned(&mut self, guard: OwnedLockGuard, mode: Mode) -> Result<()> {
        self.section(&guard, mode).await?;
        if self.one_in(3) { Ok(()) } else { guard.unlock().await }
    }

    async fn mutex(&mut self, mutex: &InterProcessMutex, mode: Mode) -> Result<()> {
        let mutex = &mut mutex.clone();
        match self.rng.u8(..16) {
            0 | 1 => mutex.acquire().await?,
            2 => mutex.try_acquire().await?,
            3 => mutex.acquire_timeout(self.limit()).await?,
            4..=6 => {
                let mutex = &*mutex;
                return mutex.with_lock(|hold| async move { self.nested(mutex, hold, mode).await }).await?;
            }
            // The holder pays no heed, and those who watch its node must not take the write for a grant.
            7 => return mutex.revoke().await.map(drop),
            _ => return self.any_lock(mutex, mode).await,
        }
        match mutex.hold() {
            Some(hold) if self.one_in(2) => self.nested(mutex, hold, mode).await?,
            Some(hold) => self.section(&hold, mode).await?,
            None => {}
        }
        mutex.release().await
    }

    /// The section comes after the inner releases, which must have left the lock held.
    async fn nested(&mut self, mutex: &InterProcessMutex, outer: Hold, mode: Mode) -> Result<()> {
        let mut mutex = mutex.clone();
        mutex.acquire().await?;
        let inner = mutex.lock().await?;
        assert_eq!(inner.token(), outer.token(), "re-entry keeps the token");
        let count = mutex.hold_count();
        assert!(count == 2 || !outer.is_held(), "held twice beside the guard, and counted {count}");
        inner.unlock().await?;
        mutex.release().await?;
        self.section(&outer, mode).await
    }

    /// The sections follow each other, so the history needs no exception for a writer that also reads.
    async fn downgrade(&mut self, lock: &InterProcessReadWriteLock) -> Result<()> {
        let writing = lock.write_lock().lock().await?;
        self.section(&writing, Mode::Exclusive).await?;
        self.guarded_by(writing.downgrade().await?, Mode::Read).await
    }

    async fn semaphore(&mut self, semaphore: &InterProcessSemaphore) -> Result<()> {
        let mode = |count| match count {
            PERMITS => Mode::Exclusive,
            _ => Mode::Permits { count, limit: PERMITS },
        };
        let count = self.rng.usize(1..=PERMITS);
        let permits = match self.rng.u8(..7) {
            0 | 1 => semaphore.acquire(count).await?,
            2 => semaphore.try_acquire(count).await?,
            3 => semaphore.acquire_timeout(count, self.limit()).await?,
            _ => return self.any_lock(semaphore, mode(1)).await,
        };
        self.guarded_by_owned(permits, mode(count)).await
    }

    async fn latch(&mut self) -> Result<()> {
        let latch = LeaderLatch::join(&self.process.client, LATCH, "candidate")?;
        // After a loss the latch stands again by itself.
        loop {
            let term = latch.await_leadership().await?;
            self.section(&term, Mode::Exclusive).await?;
            if term.is_held() {
                break;
            }
        }
        if self.one_in(3) { Ok(()) } else { latch.resign().await }
    }

    async fn selector(&mut self) -> Result<()> {
        let selector = LeaderSelector::new(&self.process.client, SELECTOR, "candidate")?;
        if self.one_in(2) {
            return selector.lead(|term| async move { self.section(&term, Mode::Exclusive).await }).await?;
        }
        let lead = async move |term: Hold| match self.section(&term, Mode::Exclusive).await {
            Ok(()) if self.one_in(3) => ControlFlow::Continue(()),
            result => ControlFlow::Break(result),
        };
        selector.lead_repeatedly(lead).await?
    }

    /// A lock that never tells of a loss and has no token to speak of. It is sound until a fault strikes.
    async fn broken(&mut self) -> Result<()> {
        let guard = InterProcessMutex::new(&self.process.client, BROKEN)?.lock_owned().await?;
        let evidence = Evidence { tokens: vec![(BROKEN.into(), "0".into())], is_held: &|| true };
        let section = self.update_fenced(&evidence, self.outstay_faults(TERM));
        self.observe(&evidence, Mode::Exclusive, section).await;
        guard.unlock().await
    }

    fn limit(&mut self) -> Duration {
        Duration::from_millis(1 << self.rng.u8(..11))
    }

    pub(super) fn one_in(&mut self, chances: u8) -> bool {
        self.rng.u8(..chances) == 0
    }
}
