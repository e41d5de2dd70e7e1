//! Leading for the length of a closure.

use std::ops::ControlFlow;
use std::slice;

use super::LeaderObserver;
use super::sendable::{Sendable, Work};
use crate::local::{Handle, Limit};
use crate::lock::take;
use crate::queue::Mode;
use crate::{Client, Error, Hold, Participant, Result};

/// Runs work while leading an election that it shares with Curator's `LeaderSelector`.
///
/// ```no_run
/// # use std::ops::ControlFlow;
/// # use zookeeper_recipes::{Client, LeaderSelector, Result};
/// # async fn compact_once() -> bool { true }
/// # async fn example(client: Client) -> Result<()> {
/// let selector = LeaderSelector::new(&client, "/leaders/compactor", "replica-1")?;
/// let mut terms = 0;
/// selector
///     .lead_repeatedly(async |_term| {
///         terms += 1;
///         if compact_once().await { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
///     })
///     .await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct LeaderSelector {
    handle: Handle,
}

impl LeaderSelector {
    /// A candidate for the election at `path`, under `id`. No I/O is done.
    ///
    /// # Errors
    /// [`Error::InvalidPath`], or [`Error::TooLarge`] for an id over 64 KiB.
    pub fn new(client: &Client, path: &str, id: &str) -> Result<Self> {
        Ok(Self { handle: super::candidate(client, path, Mode::Mutex, id)? })
    }

    /// Waits to lead, runs `work`, and steps down. Errors, loss and cancel safety are those of
    /// [`InterProcessMutex::with_lock`](crate::InterProcessMutex::with_lock).
    pub async fn lead<F: Future>(&self, work: impl FnOnce(Hold) -> F) -> Result<F::Output> {
        take::with_body(slice::from_ref(&self.handle), Limit::None, work).await
    }

    /// As [`lead`](Self::lead), but queues again after a loss, an outage or `Continue`, until `work`
    /// returns `Break` in a term that it held to the end. An async closure can keep state between terms.
    ///
    /// The future can be spawned unless the work holds something that cannot be sent.
    ///
    /// ```compile_fail,E0277
    /// # fn example(selector: &'static zookeeper_recipes::LeaderSelector) {
    /// tokio::spawn(selector.lead_repeatedly(async |_| {
    ///     let not_send = std::rc::Rc::new(());
    ///     tokio::task::yield_now().await;
    ///     std::ops::ControlFlow::Break(drop(not_send))
    /// }));
    /// # }
    /// ```
    #[expect(unsafe_code)]
    pub fn lead_repeatedly<'a, T: 'a, W>(&'a self, work: W) -> impl Future<Output = Result<T>>
    where
        W: AsyncFnMut(Hold) -> ControlFlow<T> + Work + 'a,
    {
        // SAFETY: `campaign` holds the work and its futures, and what `lead` holds, which is `Send`.
        unsafe { Sendable::<_, W, W::Future>::new(self.campaign(work)) }
    }

    async fn campaign<T>(&self, mut work: impl AsyncFnMut(Hold) -> ControlFlow<T>) -> Result<T> {
        loop {
            match self.lead(async |term| work(term).await).await {
                Ok(ControlFlow::Break(value)) => return Ok(value),
                Ok(ControlFlow::Continue(()))
                | Err(Error::LockLost { .. } | Error::ConnectionLoss { .. }) => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// The election's path, without the namespace.
    pub fn path(&self) -> &str {
        &self.handle.spec.path
    }

    /// As [`LeaderObserver::leader`].
    pub async fn leader(&self) -> Result<Option<Participant>> {
        LeaderObserver::of(&self.handle).leader().await
    }

    /// As [`LeaderObserver::participants`].
    pub async fn participants(&self) -> Result<Vec<Participant>> {
        LeaderObserver::of(&self.handle).participants().await
    }
}

/// `lead_repeatedly` relies on this.
const _: fn(&LeaderSelector) -> Box<dyn Send + '_> = |selector| Box::new(selector.lead(async |_| ()));
