//! The counting semaphore.

use std::slice;
use std::time::Duration;

use super::{InterProcessLock, OwnedLockGuard, take};
use crate::local::{Handle, Limit, Span};
use crate::queue::Mode;
use crate::{Client, Error, Participant, Result, participant, path};

/// At most `limit` permits across processes. It shares its path with Curator's `InterProcessSemaphoreV2`.
///
/// If holders give different limits, the least of them is obeyed, so a rolling deploy can change the limit.
/// Curator and version 0.1 of this library neither state their limit nor read that of others.
///
/// Permits are guards, and belong to no task. With a limit of one, this is a mutex that does not re-enter,
/// as Curator's `InterProcessSemaphoreMutex`. [`InterProcessLock`] gives it `with_lock`, for one permit.
/// Errors and cancel safety are those of [`InterProcessMutex`](crate::InterProcessMutex).
///
/// ```no_run
/// # use zookeeper_recipes::{Client, InterProcessSemaphore, Result};
/// # async fn example(client: Client) -> Result<()> {
/// let exports = InterProcessSemaphore::new(&client, "/limits/exports", 4)?;
/// let permits = exports.acquire(2).await?;
/// permits.unlock().await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct InterProcessSemaphore {
    one: Handle,
    limit: usize,
}

impl InterProcessSemaphore {
    /// A handle to the semaphore at `path`. No I/O is done.
    ///
    /// # Errors
    /// [`Error::InvalidPath`], or [`Error::InvalidSetting`] for a limit of 0.
    pub fn new(client: &Client, path: &str, limit: usize) -> Result<Self> {
        if limit == 0 {
            return Err(Error::InvalidSetting {
                setting: "permit limit",
                reason: format!("0 lets nobody into {path:?}"),
                source: None,
            });
        }
        Ok(Self { one: Handle::new(client, path, Mode::permits(1, limit))?, limit })
    }

    /// As [`InterProcessMutex::time_slice`](crate::InterProcessMutex::time_slice).
    #[must_use]
    pub fn time_slice(self, slice: Duration) -> Self {
        Self { one: self.one.with(|spec| spec.reuse.slice = Span::of(slice)), ..self }
    }

    /// As [`InterProcessMutex::strict`](crate::InterProcessMutex::strict).
    #[must_use]
    pub fn strict(self) -> Self {
        self.time_slice(Duration::ZERO)
    }

    /// The semaphore's path, without the namespace.
    pub fn path(&self) -> &str {
        &self.one.spec.path
    }

    /// Waits for `count` permits, and takes them all at once.
    ///
    /// # Errors
    /// Also [`Error::InvalidSetting`], unless `count` is from 1 to the limit.
    pub async fn acquire(&self, count: usize) -> Result<OwnedLockGuard> {
        take::owned_guard(&[self.permits(count)?], Limit::None).await
    }

    /// Takes `count` permits if they are free, and otherwise fails with [`Error::Busy`].
    pub async fn try_acquire(&self, count: usize) -> Result<OwnedLockGuard> {
        take::owned_guard(&[self.permits(count)?], Limit::Try).await
    }

    /// Waits for `count` permits, and fails with [`Error::Timeout`] after `limit` in all.
    pub async fn acquire_timeout(&self, count: usize, limit: Duration) -> Result<OwnedLockGuard> {
        take::owned_guard(&[self.permits(count)?], Limit::of(limit)).await
    }

    /// One participant for each permit that is taken, and for each that the first waiter is asking for.
    pub async fn participants(&self) -> Result<Vec<Participant>> {
        let mut leases =
            participant::queue_at(&self.one.spec.client, &path::join(self.path(), "leases")).await?;
        // A lease that states no limit is taken to have ours.
        for (ahead, lease) in leases.iter_mut().enumerate() {
            lease.is_holder &= ahead < lease.limit().unwrap_or(self.limit);
        }
        Ok(leases)
    }

    /// Asks all who have permits to let go, and returns how many permits that is.
    pub async fn revoke(&self) -> Result<usize> {
        participant::revoke_holders(&self.one.spec.client, &self.participants().await?).await
    }

    fn permits(&self, count: usize) -> Result<Handle> {
        let limit = self.limit;
        match count {
            1 => Ok(self.one.clone()),
            2.. if count <= limit => {
                Ok(self.one.clone().with(|spec| spec.mode = Mode::permits(count, limit)))
            }
            _ => Err(Error::InvalidSetting {
                setting: "permit count",
                reason: format!("{count} is not from 1 to {limit}, the limit of {:?}", self.path()),
                source: None,
            }),
        }
    }
}

impl InterProcessLock for InterProcessSemaphore {
    fn handles(&self) -> &[Handle] {
        slice::from_ref(&self.one)
    }
}
