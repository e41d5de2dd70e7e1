//! The reentrant mutex.

use std::slice;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::common::{lock_all, scoped, try_all};
use super::{InterProcessLock, LockGuard, OwnedLockGuard};
use crate::local::{Asker, Key, Part, Patience, Request, unique_id};
use crate::queue::Mode;
use crate::{Client, Hold, Participant, Result, participant};

/// A fair lock across processes that the holding task can re-enter. It shares its path with Curator's
/// `InterProcessMutex`, go-zookeeper's `Lock` and kazoo's `Lock`.
///
/// ```no_run
/// # use zookeeper_recipes::{Client, InterProcessMutex, Result};
/// # async fn example(client: Client) -> Result<()> {
/// let mutex = InterProcessMutex::new(&client, "/locks/stock")?;
///
/// mutex.with_lock(|hold| async move { println!("token {}", hold.token()) }).await?;
///
/// mutex.acquire().await?;
/// mutex.acquire().await?;
/// assert_eq!(mutex.hold_count(), 2);
/// mutex.release().await?;
/// mutex.release().await?;
/// # Ok(()) }
/// ```
///
/// # Who re-enters
///
/// The owner is the tokio task, or the thread where there is no task. It re-enters through any handle to
/// the same path on the same client, with no I/O. Other tasks wait, spawned children included.
///
/// Futures that run side by side in one task wait for each other wherever they can be told apart: the
/// children of `FuturesUnordered` and the streams built on it, `join!` branches that ask before one of them
/// holds, and all that is outside the body of a `with_lock`. Prefer [`with_lock`](Self::with_lock), which
/// leaves no doubt about what is inside. To fan out under the lock you need it: a stream's child re-enters
/// from the body of a `with_lock`, but would wait for a hold that its task took with `acquire` or `lock`.
///
/// # Errors
///
/// Acquiring fails with [`LockLost`] on re-entry into a lost hold, with [`ConnectionLoss`] when an outage
/// outlasts the retry policy, with [`Closed`], or with the server's refusal, such as [`NoAuth`].
///
/// # Cancel safety
///
/// Any future may be dropped at any time. That costs its place in the queue, and leaves no node.
///
/// [`LockLost`]: crate::Error::LockLost
/// [`ConnectionLoss`]: crate::Error::ConnectionLoss
/// [`Closed`]: crate::Error::Closed
/// [`NoAuth`]: crate::Error::NoAuth
pub struct InterProcessMutex {
    part: Part,
    /// Each clone is a handle of its own.
    handle: u64,
    has_acquired: AtomicBool,
}

impl InterProcessMutex {
    /// A handle to the lock at `path`. No I/O is done.
    ///
    /// # Errors
    /// [`InvalidPath`](crate::Error::InvalidPath).
    pub fn new(client: &Client, path: &str) -> Result<Self> {
        Part::new(client, path, Mode::Mutex).map(Self::of)
    }

    pub(super) fn of(part: Part) -> Self {
        Self { part, handle: unique_id(), has_acquired: AtomicBool::new(false) }
    }

    /// Sets how long this process may pass the lock among its own tasks before it goes to the back of the
    /// queue. The default is 10 ms. It never cuts a hold short.
    #[must_use]
    pub fn time_slice(mut self, slice: Duration) -> Self {
        self.part = self.part.with(|terms| terms.slice = slice);
        self
    }

    /// Gives every acquisition a node of its own as soon as it asks, as Curator does, so that all tasks of
    /// all processes are served in one order. It is a time slice of zero.
    #[must_use]
    pub fn strict(self) -> Self {
        self.time_slice(Duration::ZERO)
    }

    /// The lock's path, without the namespace.
    pub fn path(&self) -> &str {
        &self.part.terms.path
    }

    /// Runs `body` under the lock, and releases it on every way out.
    ///
    /// # Errors
    /// Besides those of acquiring, [`LockLost`](crate::Error::LockLost) if the lock was lost before it was
    /// released. The body is then dropped at its next await. If the body finished under the lock and only
    /// the release cannot reach the server, its value is returned and the release goes on in the background.
    pub async fn with_lock<F: Future>(&self, body: impl FnOnce(Hold) -> F) -> Result<F::Output> {
        scoped(self.parts(), body).await
    }

    /// Waits for the lock. The guard belongs to the calling task, which can re-enter while it lives.
    pub async fn lock(&self) -> Result<LockGuard<'_>> {
        lock_all(self.parts(), Key::Guard).await
    }

    /// Takes the lock if nobody holds it or waits for it. It leaves no node behind if it fails.
    pub async fn try_lock(&self) -> Result<Option<LockGuard<'_>>> {
        try_all(self.parts(), Key::Guard, Patience::None).await
    }

    /// Waits for the lock for at most `limit` in all, whether or not a server answers. A limit too short
    /// for a round trip gives `None` even for a free lock: use [`try_lock`](Self::try_lock) for that.
    pub async fn lock_timeout(&self, limit: Duration) -> Result<Option<LockGuard<'_>>> {
        try_all(self.parts(), Key::Guard, Patience::of(limit)).await
    }

    /// Waits for the lock, for a guard that can be moved into another task. It belongs to no task, so it
    /// does not re-enter, and nobody re-enters while it lives.
    pub async fn lock_owned(&self) -> Result<OwnedLockGuard> {
        lock_all(self.parts(), Key::Owned).await
    }

    /// Waits for the lock and adds one to this task's count.
    ///
    /// The hold ends with a matching [`release`](Self::release), or when this handle is dropped. Give each
    /// task a clone of its own, and a task that panics or is aborted frees the lock.
    pub async fn acquire(&self) -> Result<()> {
        let key = self.counted();
        if !Asker::current(|asker| self.part.try_nest(key, asker)).await {
            self.part.enter(Request::new(key, Patience::Endless)).await?;
        }
        Ok(())
    }

    /// As [`acquire`](Self::acquire), but gives up as [`try_lock`](Self::try_lock) does.
    pub async fn try_acquire(&self) -> Result<bool> {
        Ok(self.part.enter(Request::new(self.counted(), Patience::None)).await?.is_some())
    }

    /// As [`acquire`](Self::acquire), but gives up as [`lock_timeout`](Self::lock_timeout) does.
    pub async fn acquire_timeout(&self, limit: Duration) -> Result<bool> {
        Ok(self.part.enter(Request::new(self.counted(), Patience::of(limit))).await?.is_some())
    }

    /// Undoes one [`acquire`](Self::acquire) of this task. When the last is undone, `Ok` means that the
    /// node is gone or has passed to a waiter in this process.
    ///
    /// # Errors
    /// [`NotOwner`](crate::Error::NotOwner) changes nothing. With any other error the hold has ended all
    /// the same: [`LockLost`](crate::Error::LockLost) says that it had been lost before, and the rest that
    /// the deletion is not confirmed and goes on in the background.
    ///
    /// # Cancel safety
    /// The hold ends when the future is first polled.
    pub async fn release(&self) -> Result<()> {
        if Asker::current(|asker| self.part.try_unnest(Key::Counted(self.handle), asker)).await {
            return Ok(());
        }
        match Asker::current(|asker| self.part.release(self.handle, asker)).await? {
            Some(departure) => Box::pin(departure.finish()).await,
            None => Ok(()),
        }
    }

    /// How many times this task holds the lock, by `acquire`, `lock` and `with_lock`. 0 once it is lost.
    pub fn hold_count(&self) -> usize {
        self.part.own().map_or(0, |(count, _)| count)
    }

    /// Whether [`hold_count`](Self::hold_count) is above 0.
    pub fn is_owned_by_current_task(&self) -> bool {
        self.hold_count() > 0
    }

    /// Whether any task holds the lock through this client. It turns false when the lock is lost.
    pub fn is_acquired_in_this_process(&self) -> bool {
        self.part.is_held()
    }

    /// This task's [`Hold`], for the token and the loss signal of a lock taken with `acquire`.
    pub fn hold(&self) -> Option<Hold> {
        self.part.own().map(|(_, grant)| Hold([grant].into()))
    }

    /// Who holds the lock and who waits for it, in order, in all processes.
    pub async fn participants(&self) -> Result<Vec<Participant>> {
        participant::queue_at(&self.part.terms.client, self.path()).await
    }

    /// Asks whoever holds the lock to let go, and returns how many were asked. See [`Hold::revoked`].
    pub async fn revoke(&self) -> Result<usize> {
        participant::revoke(&self.part.terms.client, self.path()).await
    }

    #[inline]
    fn counted(&self) -> Key {
        self.has_acquired.store(true, Ordering::Relaxed);
        Key::Counted(self.handle)
    }
}

impl InterProcessLock for InterProcessMutex {
    fn parts(&self) -> &[Part] {
        slice::from_ref(&self.part)
    }
}

impl Clone for InterProcessMutex {
    fn clone(&self) -> Self {
        Self::of(self.part.clone())
    }
}

impl Drop for InterProcessMutex {
    fn drop(&mut self) {
        if *self.has_acquired.get_mut() {
            self.part.release_all(self.handle);
        }
    }
}

impl std::fmt::Debug for InterProcessMutex {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("InterProcessMutex").field(&self.part).finish()
    }
}
