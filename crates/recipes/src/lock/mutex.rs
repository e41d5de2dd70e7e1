//! The reentrant mutex.

use std::slice;
use std::time::Duration;

use super::{InterProcessLock, LockGuard, OwnedLockGuard, take};
use crate::local::{Handle, Limit, Span};
use crate::queue::Mode;
use crate::{Client, Error, Hold, Participant, Result, participant};

/// A fair, reentrant lock across processes. It shares its path with Curator's `InterProcessMutex`,
/// go-zookeeper's `Lock` and kazoo's `Lock`.
///
/// ```no_run
/// # use zookeeper_recipes::{Client, InterProcessMutex, Result};
/// # async fn example(client: Client) -> Result<()> {
/// let mut mutex = InterProcessMutex::new(&client, "/locks/stock")?;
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
/// # Three ways to hold
///
/// | Taken with | The owner is | Re-entered by | Ends |
/// |---|---|---|---|
/// | [`with_lock`](Self::with_lock) | The body | Any call from inside the body | With the body |
/// | [`acquire`](Self::acquire) | The task | That task, through any handle | At `release` on the same handle, or when that handle is dropped |
/// | [`lock`](Self::lock), [`lock_owned`](Self::lock_owned) | The guard | Nobody | With the guard |
///
/// Re-entry needs no I/O. Other tasks wait, spawned children included. The children of `FuturesUnordered`
/// and its kin re-enter a `with_lock` or an `acquire` around them one at a time. Prefer `with_lock`: it
/// alone stops your code when the lock is lost, and it leaves no doubt about who is inside.
///
/// # Errors
///
/// Acquiring fails with [`Error::LockLost`] on re-entry into a lost hold, with [`Error::Deadlock`] after
/// 10 s of waiting for the task's own hold, with [`Error::ConnectionLoss`] when an outage outlasts the retry
/// policy, with [`Error::Closed`], or with the server's refusal, such as [`Error::NoAuth`].
///
/// # Cancel safety
///
/// Any future may be dropped at any time. That costs its place in the queue, and leaves no node. One that
/// is kept but no longer polled loses its turn after a second, and queues again if it is polled later.
#[derive(Clone, Debug)]
pub struct InterProcessMutex(pub(super) Handle);

impl InterProcessMutex {
    /// A handle to the lock at `path`. No I/O is done.
    ///
    /// # Errors
    /// [`Error::InvalidPath`].
    pub fn new(client: &Client, path: &str) -> Result<Self> {
        Handle::new(client, path, Mode::Mutex).map(Self)
    }

    /// Sets how long this process may pass the lock among its own tasks before it goes to the back of the
    /// queue. The default is 10 ms. It never cuts a hold short.
    #[must_use]
    pub fn time_slice(self, slice: Duration) -> Self {
        Self(self.0.with(|spec| spec.reuse.slice = Span::of(slice)))
    }

    /// Gives every acquisition a node of its own as soon as it asks, as Curator does, so that all tasks of
    /// all processes are served in one order. It is a time slice of zero.
    #[must_use]
    pub fn strict(self) -> Self {
        self.time_slice(Duration::ZERO)
    }

    /// Keeps the lock's node for up to `duration` after a release, so that taking the lock again needs no
    /// request. The node is given up as soon as anyone else queues, at a cost to them of one round trip.
    ///
    /// It suits locks per entity behind sticky routing, and read locks that seldom meet a writer. It is off by
    /// default for two reasons: a rival's `try` can find the lock busy though nobody is inside, and if this
    /// process crashes while it keeps the node, others wait for the session timeout.
    ///
    /// ```no_run
    /// # use std::time::Duration;
    /// # use zookeeper_recipes::{Client, InterProcessMutex, Result};
    /// # async fn example(client: Client) -> Result<()> {
    /// let cart = InterProcessMutex::new(&client, "/locks/carts/ann")?.keep_for(Duration::from_secs(5));
    /// cart.with_lock(async |_| println!("one round trip")).await?;
    /// cart.with_lock(async |_| println!("no request")).await?;
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn keep_for(self, duration: Duration) -> Self {
        Self(self.0.with(|spec| spec.reuse.keep = Span::of(duration)))
    }

    /// The lock's path, without the namespace.
    pub fn path(&self) -> &str {
        &self.0.spec.path
    }

    /// Runs `body` under the lock, and releases it on every way out.
    ///
    /// Work that the body spawns is not stopped with it. For blocking code, use
    /// [`with_lock_blocking`](Self::with_lock_blocking).
    ///
    /// # Errors
    /// Besides those of acquiring, [`Error::LockLost`] if the lock was lost before it was released. The body
    /// is then dropped at its next await. If the body finished under the lock and only the release cannot
    /// reach the server, its value is returned and the release goes on in the background.
    pub async fn with_lock<F: Future>(&self, body: impl FnOnce(Hold) -> F) -> Result<F::Output> {
        take::with_body(self.handles(), Limit::None, body).await
    }

    /// As [`with_lock`](Self::with_lock), but gives up as [`try_lock`](Self::try_lock) does.
    pub async fn try_with_lock<F: Future>(&self, body: impl FnOnce(Hold) -> F) -> Result<F::Output> {
        take::with_body(self.handles(), Limit::Try, body).await
    }

    /// As [`with_lock`](Self::with_lock), but gives up as [`lock_timeout`](Self::lock_timeout) does. The
    /// limit is on the wait alone, and never cuts the body short.
    pub async fn with_lock_timeout<F: Future>(
        &self,
        limit: Duration,
        body: impl FnOnce(Hold) -> F,
    ) -> Result<F::Output> {
        take::with_body(self.handles(), Limit::of(limit), body).await
    }

    /// As [`with_lock`](Self::with_lock), for a body that can fail. The lock's errors are converted to the
    /// body's, so that one `?` covers both.
    pub async fn with_lock_result<T, E, F>(&self, body: impl FnOnce(Hold) -> F) -> Result<T, E>
    where
        E: From<Error>,
        F: Future<Output = Result<T, E>>,
    {
        self.with_lock(body).await?
    }

    /// Runs `body` on tokio's blocking pool, and keeps the lock until it has returned, even if this future
    /// is dropped. Nothing can interrupt such code, so a long body should check [`Hold::is_held`].
    ///
    /// # Errors
    /// Those of [`with_lock`](Self::with_lock). `LockLost` comes once the body has returned.
    ///
    /// # Panics
    /// If the body does, or outside a tokio runtime.
    pub async fn with_lock_blocking<T: Send + 'static>(
        &self,
        body: impl FnOnce(Hold) -> T + Send + 'static,
    ) -> Result<T> {
        take::with_blocking_body(self.handles(), body).await
    }

    /// Waits for the lock. It may nest inside a `with_lock` or an `acquire`, but nobody re-enters the guard.
    pub async fn lock(&self) -> Result<LockGuard<'_>> {
        take::guard(self.handles(), Limit::None).await
    }

    /// Takes the lock if nobody holds it or waits for it.
    ///
    /// # Errors
    /// Also [`Error::Busy`], which leaves no node behind.
    pub async fn try_lock(&self) -> Result<LockGuard<'_>> {
        take::guard(self.handles(), Limit::Try).await
    }

    /// Waits for the lock for at most `limit` in all, whether or not a server answers. A limit of zero is a
    /// try, which does wait for the server's answer.
    ///
    /// # Errors
    /// Also [`Error::Timeout`].
    pub async fn lock_timeout(&self, limit: Duration) -> Result<LockGuard<'_>> {
        take::guard(self.handles(), Limit::of(limit)).await
    }

    /// Waits for the lock, for a guard that can be moved into another task. It never nests.
    pub async fn lock_owned(&self) -> Result<OwnedLockGuard> {
        take::owned_guard(self.handles(), Limit::None).await
    }

    /// Waits for the lock and adds one to this task's count.
    ///
    /// The hold ends with a [`release`](Self::release) on this handle, or when the handle is dropped. So
    /// clone the handle where you need it, and `?`, a panic, a timeout or an abort frees the lock.
    ///
    /// ```no_run
    /// # use zookeeper_recipes::{InterProcessMutex, Result};
    /// # async fn take_one_from_stock() -> Result<()> { Ok(()) }
    /// async fn sell(stock: &InterProcessMutex) -> Result<()> {
    ///     let mut stock = stock.clone();
    ///     stock.acquire().await?;
    ///     take_one_from_stock().await?;
    ///     stock.release().await
    /// }
    /// ```
    ///
    /// A handle that is shared would outlive an early return and keep the lock, so it cannot be used.
    ///
    /// ```compile_fail,E0596
    /// # use zookeeper_recipes::{InterProcessMutex, Result};
    /// async fn sell(stock: std::sync::Arc<InterProcessMutex>) -> Result<()> {
    ///     stock.acquire().await
    /// }
    /// ```
    pub fn acquire(&mut self) -> impl Future<Output = Result<()>> {
        self.0.acquire(Limit::None)
    }

    /// As [`acquire`](Self::acquire), but gives up as [`try_lock`](Self::try_lock) does.
    ///
    /// ```compile_fail,E0596
    /// # use zookeeper_recipes::{InterProcessMutex, Result};
    /// async fn sell(stock: &'static InterProcessMutex) -> Result<()> {
    ///     stock.try_acquire().await
    /// }
    /// ```
    pub fn try_acquire(&mut self) -> impl Future<Output = Result<()>> {
        self.0.acquire(Limit::Try)
    }

    /// As [`acquire`](Self::acquire), but gives up as [`lock_timeout`](Self::lock_timeout) does.
    ///
    /// ```compile_fail,E0596
    /// # use zookeeper_recipes::{InterProcessMutex, Result};
    /// async fn sell(stock: &InterProcessMutex) -> Result<()> {
    ///     stock.acquire_timeout(std::time::Duration::from_secs(1)).await
    /// }
    /// ```
    pub async fn acquire_timeout(&mut self, limit: Duration) -> Result<()> {
        self.0.acquire(Limit::of(limit)).await
    }

    /// Undoes one [`acquire`](Self::acquire) that this task made through this handle. When the task's last
    /// hold is undone, `Ok` means that the node is gone or has passed to a waiter in this process.
    ///
    /// # Errors
    /// [`Error::NotOwner`] changes nothing. With any other error the hold has ended all the same:
    /// [`Error::LockLost`] says that it had been lost before, and the rest that the deletion is not
    /// confirmed and goes on in the background.
    ///
    /// # Cancel safety
    /// The hold ends when the future is first polled.
    ///
    /// ```compile_fail,E0596
    /// # use zookeeper_recipes::{InterProcessMutex, Result};
    /// async fn release_someone_elses(stock: &InterProcessMutex) -> Result<()> {
    ///     stock.release().await
    /// }
    /// ```
    pub fn release(&mut self) -> impl Future<Output = Result<()>> {
        self.0.release()
    }

    /// How many times this task holds the lock by `acquire` and `with_lock`. It is 0 once the lock is lost.
    /// A guard is its own owner, and does not count.
    pub fn hold_count(&self) -> usize {
        self.0.own_count()
    }

    /// Whether [`hold_count`](Self::hold_count) is above 0.
    pub fn is_owned_by_current_task(&self) -> bool {
        self.0.own_grant().is_some()
    }

    /// Whether anyone holds the lock through this client. It turns false when the lock is lost.
    pub fn is_acquired_in_this_process(&self) -> bool {
        self.0.is_held()
    }

    /// This task's [`Hold`], for the token and the loss signal of a lock taken with `acquire`.
    pub fn hold(&self) -> Option<Hold> {
        Some(Hold::of(self.0.own_grant()?, self.0.spec.clone()))
    }

    /// Who holds the lock and who waits for it, in order, in all processes.
    pub async fn participants(&self) -> Result<Vec<Participant>> {
        participant::queue_at(&self.0.spec.client, self.path()).await
    }

    /// Asks whoever holds the lock to let go, and returns how many were asked. See [`Hold::revoked`].
    pub async fn revoke(&self) -> Result<usize> {
        participant::revoke(&self.0.spec.client, self.path()).await
    }
}

impl InterProcessLock for InterProcessMutex {
    #[inline]
    fn handles(&self) -> &[Handle] {
        slice::from_ref(&self.0)
    }
}
