//! Standing for leader until one resigns.

use std::slice;
use std::sync::Arc;

use tokio::sync::watch;
use zookeeper_framework::unstable::background::{self, Signal, Task};

use super::LeaderObserver;
use crate::local::{Handle, Limit};
use crate::lock::take;
use crate::queue::Mode;
use crate::{Client, Error, Hold, Participant, Result};

/// A candidate in an election that it shares with Curator's `LeaderLatch`.
///
/// It stands until it resigns or is dropped. After a loss it stands again by itself, at the back of the
/// queue, and each term has its own [`Hold`] and a greater token.
///
/// ```no_run
/// # use zookeeper_recipes::{Client, LeaderLatch, Result};
/// # async fn run_scheduler() {}
/// # async fn example(client: Client) -> Result<()> {
/// let latch = LeaderLatch::join(&client, "/leaders/scheduler", "replica-1")?;
/// let term = latch.await_leadership().await?;
/// tokio::select! {
///     () = term.lost() => println!("no longer the leader"),
///     () = run_scheduler() => {}
/// }
/// latch.resign().await?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "the candidate resigns when the latch is dropped"]
pub struct LeaderLatch {
    handle: Handle,
    /// The latest term, or why there will be no more.
    term: watch::Receiver<Option<Result<Hold>>>,
    resigned: Arc<Signal>,
    candidacy: Task<Result<()>>,
}

impl LeaderLatch {
    /// Joins the election at `path` under `id`, in the background.
    ///
    /// # Errors
    /// [`Error::InvalidPath`], or [`Error::TooLarge`] for an id over 64 KiB.
    pub fn join(client: &Client, path: &str, id: &str) -> Result<Self> {
        let handle = super::candidate(client, path, Mode::Latch, id)?;
        let (announce, term) = watch::channel(None);
        let resigned = Arc::new(Signal::default());
        let candidacy = background::spawn(stand(handle.clone(), announce, resigned.clone()));
        Ok(Self { handle, term, resigned, candidacy })
    }

    /// Waits until this candidate leads, through any outage. It is cancel safe.
    ///
    /// # Errors
    /// The candidacy has ended, with [`Error::Closed`] or a refusal such as [`Error::NoAuth`].
    pub async fn await_leadership(&self) -> Result<Hold> {
        let mut term = self.term.clone();
        let decided =
            term.wait_for(|term| term.as_ref().is_some_and(|term| term.as_ref().map_or(true, Hold::is_held)));
        let decided = decided.await.ok().and_then(|term| term.clone());
        decided.unwrap_or_else(|| Err(Error::Closed { path: self.path().into() }))
    }

    /// The current term, if this candidate leads. It does no I/O.
    pub fn leadership(&self) -> Option<Hold> {
        self.term.borrow().clone()?.ok().filter(Hold::is_held)
    }

    /// Whether this candidate leads. It does no I/O.
    pub fn has_leadership(&self) -> bool {
        self.leadership().is_some()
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

    /// Leaves the election, and waits until this candidate's node is gone.
    ///
    /// # Errors
    /// The deletion is not confirmed, and goes on in the background.
    pub async fn resign(self) -> Result<()> {
        self.resigned.raise();
        self.candidacy.await
    }
}

async fn stand(
    handle: Handle,
    announce: watch::Sender<Option<Result<Hold>>>,
    resigned: Arc<Signal>,
) -> Result<()> {
    // A lost term's guard is kept, so that its node stays while the leader has time to stop.
    let mut last_term = None;
    let terms = async {
        loop {
            match take::owned_guard(slice::from_ref(&handle), Limit::None).await {
                Ok(guard) => {
                    announce.send_replace(Some(Ok(guard.hold())));
                    last_term.insert(guard).lost().await;
                }
                Err(Error::ConnectionLoss { .. }) => {}
                Err(error) => break error,
            }
        }
    };
    if let Some(error) =
        resigned.or(background::catch_panic(terms)).await.map(|ended| ended.unwrap_or_else(|panic| panic))
    {
        announce.send_replace(Some(Err(error)));
        resigned.raised().await;
    }
    drop(last_term);
    handle.deletions_finished().await
}
