//! Leading for the length of a closure.

use std::ops::ControlFlow;
use std::slice;

use super::LeaderObserver;
use crate::local::Part;
use crate::lock::scoped;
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
/// selector
///     .lead_repeatedly(|_term| async {
///         if compact_once().await { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
///     })
///     .await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct LeaderSelector {
    part: Part,
}

impl LeaderSelector {
    /// A candidate for the election at `path`, under `id`. No I/O is done.
    ///
    /// # Errors
    /// [`Error::InvalidPath`], or [`Error::TooLarge`] for an id over 64 KiB.
    pub fn new(client: &Client, path: &str, id: &str) -> Result<Self> {
        Ok(Self { part: super::candidate(client, path, Mode::Mutex, id)? })
    }

    /// Waits to lead, runs `work`, and steps down. Errors, loss and cancel safety are those of
    /// [`InterProcessMutex::with_lock`](crate::InterProcessMutex::with_lock).
    pub async fn lead<F: Future>(&self, work: impl FnOnce(Hold) -> F) -> Result<F::Output> {
        scoped(slice::from_ref(&self.part), work).await
    }

    /// As [`lead`](Self::lead), but queues again after a loss, an outage or `Continue`, until `work`
    /// returns `Break` in a term that it held to the end.
    pub async fn lead_repeatedly<T, F>(&self, mut work: impl FnMut(Hold) -> F) -> Result<T>
    where
        F: Future<Output = ControlFlow<T>>,
    {
        loop {
            match self.lead(&mut work).await {
                Ok(ControlFlow::Break(value)) => return Ok(value),
                Ok(ControlFlow::Continue(()))
                | Err(Error::LockLost { .. } | Error::ConnectionLoss { .. }) => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// The election's path, without the namespace.
    pub fn path(&self) -> &str {
        &self.part.terms.path
    }

    /// As [`LeaderObserver::leader`].
    pub async fn leader(&self) -> Result<Option<Participant>> {
        LeaderObserver::of(&self.part).leader().await
    }

    /// As [`LeaderObserver::participants`].
    pub async fn participants(&self) -> Result<Vec<Participant>> {
        LeaderObserver::of(&self.part).participants().await
    }
}
