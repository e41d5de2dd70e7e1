//! A job that runs at most once in each period, across processes.

mod record;

use std::pin::pin;
use std::time::Duration;

use self::record::Record;
use crate::{Client, Error, Hold, InterProcessMutex, Result};

/// Runs a job under a lock, unless it began anywhere less than a period ago.
///
/// Every process calls [`run`](Self::run) from its own timer, and one of them does the work. The period runs from
/// one start to the next, by the servers' clock, and outlives all the processes. Choose it a little shorter than
/// the timer's, or a tick that comes a moment early is skipped.
///
/// ```no_run
/// # use std::time::Duration;
/// # use zookeeper_recipes::{AtMostEvery, Client, Result};
/// # async fn example(client: Client) -> Result<()> {
/// let report = AtMostEvery::new(&client, "/cron/report", Duration::from_secs(50))?;
/// report.run(async |hold| println!("reporting, with token {}", hold.token())).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct AtMostEvery {
    lock: InterProcessMutex,
    record: Record,
    period: Duration,
}

/// What came of a call to [`AtMostEvery::run`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum JobOutcome<T> {
    /// It was this caller's turn, and the job returned this.
    Ran(T),
    /// Someone else has the lock, to run the job or to see whether it is due.
    Busy,
    /// The job began less than a period ago.
    #[non_exhaustive]
    TooSoon {
        /// What is left of the period.
        due_in: Duration,
    },
}

impl AtMostEvery {
    /// The job whose lock is the mutex at `path`. Its last start is kept in `<path>%last-run`. No I/O is done.
    ///
    /// # Errors
    /// [`Error::InvalidPath`], also for `/`, or [`Error::InvalidSetting`] for a period of zero.
    pub fn new(client: &Client, path: &str, period: Duration) -> Result<Self> {
        if period.is_zero() {
            return Err(Error::InvalidSetting {
                setting: "period",
                reason: format!("it is 0 for {path:?}"),
                source: None,
            });
        }
        Ok(Self {
            lock: InterProcessMutex::new(client, path)?,
            record: Record::beside(client, path)?,
            period,
        })
    }

    /// Runs `job` if it is due and the lock is free. It waits for neither.
    ///
    /// # Errors
    /// Those of [`InterProcessMutex::with_lock`], whose rules for the body hold too. [`Error::OutcomeUnknown`] if
    /// the job has not run, but its period may have been used up.
    ///
    /// # Cancel safety
    /// A call that is dropped, like a job that fails, may have used up the period.
    pub async fn run<F: Future>(&self, job: impl FnOnce(Hold) -> F) -> Result<JobOutcome<F::Output>> {
        let if_due = |hold: Hold| async move {
            Ok(match self.record.start(&hold, self.period).await? {
                Some(due_in) => JobOutcome::TooSoon { due_in },
                None => JobOutcome::Ran(job(hold).await),
            })
        };
        match self.lock.try_with_lock(if_due).await {
            Err(Error::Busy { .. }) => Ok(JobOutcome::Busy),
            outcome => outcome?,
        }
    }

    /// For a caller that has taken a lock of this client in its own way, and runs the job itself: starts a new
    /// period if the last is over. [`JobOutcome::Ran`] then says to go ahead. Errors are as in [`run`](Self::run).
    pub async fn start(&self, hold: &Hold) -> Result<JobOutcome<()>> {
        let due_in = hold.supervise(pin!(self.record.start(hold, self.period))).await??;
        Ok(due_in.map_or(JobOutcome::Ran(()), |due_in| JobOutcome::TooSoon { due_in }))
    }

    /// The lock's path, without the namespace.
    pub fn path(&self) -> &str {
        self.lock.path()
    }
}
