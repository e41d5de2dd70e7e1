//! Every way to take a lock.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::FutureExt;
use futures_util::future::try_join;
use futures_util::stream::{FuturesUnordered, TryStreamExt};
use world::machine::{sleep, up_to};
use zookeeper_recipes::{
    Hold, InterProcessLock, InterProcessMutex, InterProcessReadWriteLock, LockGuard, OwnedLockGuard, Result,
};

use super::Turn;
use crate::checker::events::Mode;
use crate::checks;
use crate::plan::{one_in, pick};

impl Turn {
    /// The forms that all locks have.
    pub async fn any_form(&self, lock: &(impl InterProcessLock + Clone + 'static), mode: Mode) -> Result<()> {
        if one_in(200) && !checks::is_recovering() {
            self.worker.spawn("parked request", self.clone().park(lock.clone(), mode));
        }
        let body = |hold: Hold| async move { self.section(&hold, mode).await };
        match fastrand::u8(..20) {
            0..=2 => self.guarded_by(lock.lock().await?, mode).await,
            3 => self.guarded_by(lock.try_lock().await?, mode).await,
            4 => self.guarded_by(lock.lock_timeout(self.limit()).await?, mode).await,
            5 => self.owned_by(lock.lock_owned().await?, mode).await,
            6 => self.owned_by(lock.try_lock_owned().await?, mode).await,
            7 => self.owned_by(lock.lock_owned_timeout(self.limit()).await?, mode).await,
            8 => lock.try_with_lock(body).await?,
            9 => lock.with_lock_timeout(self.limit(), body).await?,
            10 | 11 => lock.with_lock_result(body).await,
            // Futures of one task must exclude each other too.
            12 => try_join(lock.with_lock_result(body), lock.with_lock_result(body)).await.map(drop),
            13 => {
                let child = async |_| self.guarded_by(lock.lock().await?, mode).await;
                (0..pick([1, 2, 5])).map(child).collect::<FuturesUnordered<_>>().try_collect().await
            }
            _ => lock.with_lock(body).await?,
        }
    }

    /// A request that is polled once and then left, perhaps until the run ends. It must block nobody.
    async fn park(self, lock: impl InterProcessLock, mode: Mode) {
        let mut request = lock.lock_owned();
        let mut guard = (&mut request).now_or_never();
        if guard.is_none() {
            checks::count("futures parked", 1);
            self.worker.stop.or(sleep(up_to(self.plan().session_timeout * pick([2, 1000])))).await;
            guard = if one_in(2) { Some(request.await) } else { None };
        }
        if let Some(guard) = guard {
            self.judge(async { self.owned_by(guard?, mode).await }.await);
        }
    }

    async fn guarded_by(&self, guard: LockGuard<'_>, mode: Mode) -> Result<()> {
        self.section(&guard, mode).await?;
        if one_in(3) { Ok(()) } else { guard.unlock().await }
    }

    pub async fn owned_by(&self, guard: OwnedLockGuard, mode: Mode) -> Result<()> {
        self.section(&guard, mode).await?;
        if one_in(3) { Ok(()) } else { guard.unlock().await }
    }

    pub async fn any_mutex_form(&self, mut mutex: InterProcessMutex, mode: Mode) -> Result<()> {
        match fastrand::u8(..24) {
            0 | 1 => mutex.acquire().await?,
            2 => mutex.try_acquire().await?,
            3 => mutex.acquire_timeout(self.limit()).await?,
            4..=6 => return mutex.with_lock(|hold| self.nested(mutex.clone(), hold, mode)).await?,
            // The holder pays no heed, and those who watch its node must not take the write for a grant.
            7 => return mutex.revoke().await.map(drop),
            _ => return self.any_form(&mutex, mode).await,
        }
        match mutex.hold() {
            Some(_) if one_in(6) => self.fan_out(&mutex, mode).await?,
            Some(hold) if one_in(2) => self.nested(mutex.clone(), hold, mode).await?,
            Some(hold) => self.section(&hold, mode).await?,
            None => {}
        }
        if one_in(4) { Ok(()) } else { mutex.release().await }
    }

    /// The section comes after the inner releases, which must have left the lock held.
    async fn nested(&self, mut mutex: InterProcessMutex, outer: Hold, mode: Mode) -> Result<()> {
        mutex.acquire().await?;
        let inner = mutex.lock().await?;
        assert!(inner.token() == outer.token() || !outer.is_held(), "re-entry keeps the token");
        inner.unlock().await?;
        mutex.release().await?;
        self.section(&outer, mode).await
    }

    /// The children of a stream re-enter their task's `acquire`, and must do so one at a time.
    async fn fan_out(&self, mutex: &InterProcessMutex, mode: Mode) -> Result<()> {
        let is_inside = AtomicBool::new(false);
        let body = async |_| {
            assert!(
                !is_inside.swap(true, Relaxed) || mode == Mode::Read,
                "two children of a stream are inside"
            );
            sleep(up_to(self.plan().work)).await;
            is_inside.store(false, Relaxed);
        };
        let child = |_| mutex.with_lock(body);
        (0..pick([1, 3])).map(child).collect::<FuturesUnordered<_>>().try_collect().await
    }

    /// The sections follow each other, so the history needs no exception for a writer that also reads.
    pub async fn downgrade(&self, lock: &InterProcessReadWriteLock) -> Result<()> {
        if one_in(2) {
            let writing = lock.write_lock().lock().await?;
            self.section(&writing, Mode::Exclusive).await?;
            return self.guarded_by(writing.downgrade().await?, Mode::Read).await;
        }
        let write = |hold| async move {
            self.section(&hold, Mode::Exclusive).await?;
            lock.read_lock().lock().await
        };
        self.guarded_by(lock.write_lock().with_lock_result(write).await?, Mode::Read).await
    }
}
