//! Every kind of lock.

use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use world::ensemble::inspect;
use world::machine::{sleep, up_to};
use zookeeper_recipes::{
    InterProcessLock, InterProcessMultiLock, InterProcessMutex, InterProcessReadWriteLock,
    InterProcessSemaphore, KeyedMutex, Result,
};

use super::Turn;
use super::paths::{ACCOUNTS, KEYED, KEYS, MUTEX, READ_WRITE, SEMAPHORE, lock};
use crate::checker::events::Mode;
use crate::checks;
use crate::plan::{one_in, pick};

const PERMITS: usize = 3;

pub async fn mutex(turn: &Turn) -> Result<()> {
    turn.any_mutex_form(turn.mutex()?, Mode::Exclusive).await
}

pub async fn keyed(turn: &Turn) -> Result<()> {
    turn.any_mutex_form(turn.entity()?, Mode::Exclusive).await
}

pub async fn read_write(turn: &Turn) -> Result<()> {
    let lock = turn.read_write()?;
    match fastrand::u8(..5) {
        0 => turn.any_mutex_form(lock.write_lock().clone(), Mode::Exclusive).await,
        1 => turn.downgrade(&lock).await,
        _ => turn.any_mutex_form(lock.read_lock().clone(), Mode::Read).await,
    }
}

pub async fn semaphore(turn: &Turn) -> Result<()> {
    let semaphore = InterProcessSemaphore::new(turn.client(), &lock(turn.plan(), SEMAPHORE), PERMITS)?;
    let semaphore = if one_in(6) { semaphore.strict() } else { semaphore };
    let mode =
        |count| if count == PERMITS { Mode::Exclusive } else { Mode::Permits { count, limit: PERMITS } };
    let count = fastrand::usize(1..=PERMITS);
    let permits = match fastrand::u8(..7) {
        0 | 1 => semaphore.acquire(count).await?,
        2 => semaphore.try_acquire(count).await?,
        3 => semaphore.acquire_timeout(count, turn.limit()).await?,
        _ => return turn.any_form(&semaphore, mode(1)).await,
    };
    turn.owned_by(permits, mode(count)).await
}

pub async fn multi(turn: &Turn) -> Result<()> {
    let accounts =
        InterProcessMultiLock::from_paths(turn.client(), ACCOUNTS.map(|name| lock(turn.plan(), name)))?;
    let (mutex, entity, read_write) = (turn.mutex()?, turn.entity()?, turn.read_write()?);
    let mut parts: [&dyn InterProcessLock; 4] = [&accounts, &mutex, &entity, read_write.write_lock()];
    fastrand::shuffle(&mut parts);
    let multi = InterProcessMultiLock::new(parts.into_iter().take(pick([1, 2, 2, 4])))?;
    turn.any_form(&multi, Mode::Exclusive).await
}

/// Many brief holds, side by side, so that a node is passed on and on within one process.
pub async fn busy(turn: &Turn) -> Result<()> {
    let mutex = InterProcessMutex::new(turn.client(), "/locks/busy")?;
    let body = async |hold| {
        let _witness = turn.witness(&hold, Mode::Exclusive);
        sleep(up_to(Duration::from_micros(20))).await;
    };
    let branch = async |_| {
        for _ in 0..30 {
            mutex.with_lock(body).await?;
        }
        Ok(())
    };
    try_join_all((0..3).map(branch)).await.map(drop)
}

/// Takes many locks at once, which may be more than a session has room for.
pub async fn hoard(turn: &Turn) -> Result<()> {
    let keyed = KeyedMutex::new(turn.client(), "/locks/hoard")?;
    let take = async |_| keyed.get(&fastrand::u16(..500).to_string())?.try_lock_owned().await;
    // A full session would keep the other workloads from making progress.
    let count = if checks::is_recovering() { 2 } else { pick([2, 2, 2, 5, 5, 50]) };
    let guards = join_all((0..count).map(take)).await;
    let (bytes, limit) = (inspect::largest_session(), 2 * turn.plan().ensemble.max_buffer);
    if bytes > limit {
        checks::violation(format!("a session's end would take {bytes} bytes, and servers can read {limit}"));
    }
    let witnesses: Vec<_> =
        guards.iter().flatten().map(|guard| turn.witness(guard, Mode::Exclusive)).collect();
    sleep(up_to(turn.plan().work)).await;
    drop(witnesses);
    guards.into_iter().try_for_each(|guard| guard.map(drop))
}

impl Turn {
    fn mutex(&self) -> Result<InterProcessMutex> {
        let mutex = InterProcessMutex::new(self.client(), &lock(self.plan(), MUTEX))?;
        let mutex = self.plan().keep_for.into_iter().fold(mutex, InterProcessMutex::keep_for);
        Ok(match fastrand::u8(..8) {
            0 => mutex.strict(),
            1 => mutex.time_slice(Duration::from_millis(pick([1, 100]))),
            _ => mutex,
        })
    }

    fn entity(&self) -> Result<InterProcessMutex> {
        KeyedMutex::new(self.client(), &lock(self.plan(), KEYED))?.get(pick(KEYS))
    }

    fn read_write(&self) -> Result<InterProcessReadWriteLock> {
        let lock = InterProcessReadWriteLock::new(self.client(), &lock(self.plan(), READ_WRITE))?;
        let lock = self.plan().keep_for.into_iter().fold(lock, InterProcessReadWriteLock::keep_for);
        Ok(if one_in(6) { lock.strict() } else { lock })
    }
}
