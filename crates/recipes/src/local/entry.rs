//! Acquiring, from the caller's side.

use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, pending, poll};
use tokio::sync::oneshot;
use tracing::Instrument;
use zookeeper_framework::background::{timeout, yield_now};

use super::owner::Asker;
use super::reentry::Reentry;
use super::seating::{Seating, Waiter};
use super::tenure::{Key, Tenure};
use super::{Gate, Part};
use crate::hold::Grant;
use crate::queue::Mode;
use crate::{Error, Result, observe};

/// How long a request waits for a holder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Patience {
    None,
    Until(Instant),
    Endless,
}

impl Patience {
    pub(crate) fn of(limit: Duration) -> Self {
        Instant::now().checked_add(limit).map_or(Self::Endless, Self::Until)
    }
}

/// One acquisition. Someone must [`exit`](Gate::exit) it.
pub(crate) struct Entry {
    pub(crate) frame: u64,
    pub(crate) grant: Arc<Grant>,
}

/// What comes of asking once.
enum Asked<'a> {
    Entered(Entry),
    Refused,
    /// Ask again after this.
    Crowded(BoxFuture<'a, ()>),
    Queued(Pending<'a>),
}

/// A request that has been admitted. Dropping it withdraws the request, unless it has been accepted.
struct Pending<'a> {
    gate: &'a Arc<Gate>,
    id: Option<u64>,
    reply: oneshot::Receiver<Result<bool>>,
}

impl Part {
    /// Acquires the lock. `None` if patience ran out.
    pub(crate) async fn enter(&self, key: Key, patience: Patience) -> Result<Option<Entry>> {
        let key = if matches!(self.terms.mode, Mode::Permits { .. }) { Key::Owned } else { key };
        let patient = patience != Patience::None;
        // Boxed, so that a re-entry does not pay for the size of a wait.
        let wait = match self.ask(key, patient).await? {
            Asked::Entered(entry) => return Ok(Some(entry)),
            asked => {
                let span = tracing::debug_span!("wait", path = self.terms.path);
                Box::pin(self.wait(asked, key, patient).instrument(span))
            }
        };
        let Patience::Until(deadline) = patience else { return wait.await };
        Box::pin(timeout(deadline.saturating_duration_since(Instant::now()), wait))
            .await
            .unwrap_or(Ok(None))
    }

    async fn wait<'a>(
        &'a self,
        mut asked: Asked<'a>,
        key: Key,
        patient: bool,
    ) -> Result<Option<Entry>> {
        let mut observed = observe::Wait::begin(&self.terms);
        let entry = loop {
            match asked {
                Asked::Entered(entry) => break entry,
                Asked::Refused => return Ok(None),
                Asked::Crowded(frame_ended) => frame_ended.await,
                Asked::Queued(mut pending) => {
                    if !self.answer(&mut pending).await? {
                        return Ok(None);
                    }
                    // If it was lost while this task was not running, it was never ours. Ask again.
                    if let Some(entry) = Asker::current(|asker| pending.accept(key, asker)).await {
                        break entry;
                    }
                }
            }
            asked = self.ask(key, patient).await?;
        };
        observed.granted(&entry.grant);
        Ok(Some(entry))
    }

    fn ask(&self, key: Key, patient: bool) -> impl Future<Output = Result<Asked<'_>>> {
        Asker::current(move |asker| {
            self.gate.with(|seating| {
                Ok(match self.reentry(seating, key, asker)? {
                    Reentry::Open(index) => {
                        Asked::Entered(Entry::new(&mut seating.tenures[index], key, asker))
                    }
                    Reentry::Crowded(_) if !patient => Asked::Refused,
                    Reentry::Crowded(index) => {
                        let tenure = &mut seating.tenures[index];
                        tenure.is_crowded = true;
                        Asked::Crowded(
                            tenure.grant.clone().or_lost(self.gate.frame_ended.notified()).boxed(),
                        )
                    }
                    Reentry::Downgrade(writer) => self.queue(seating, asker, patient, Some(writer)),
                    Reentry::Closed => self.queue(seating, asker, patient, None),
                })
            })
        })
    }

    fn queue(
        &self,
        seating: &mut Seating,
        asker: &Asker<'_>,
        patient: bool,
        writer: Option<usize>,
    ) -> Asked<'_> {
        let (id, (sender, reply)) = (seating.next_id(), oneshot::channel());
        seating.admit(
            Waiter { id, task: asker.task, terms: self.terms.clone(), reply: sender },
            patient,
            writer,
        );
        Asked::Queued(Pending { gate: &self.gate, id: Some(id), reply })
    }

    async fn answer(&self, pending: &mut Pending<'_>) -> Result<bool> {
        // A grant is never taken in the poll that asked for it, so that the branches of a `join!` that
        // start together all ask before any of them holds, and are seen as rivals.
        let reply = async {
            match poll!(&mut pending.reply) {
                Poll::Ready(reply) => yield_now().map(|()| reply).await,
                Poll::Pending => {
                    // The reply has our waker now. Looking again at once could find it answered.
                    pending!();
                    (&mut pending.reply).await
                }
            }
        };
        tokio::select! {
            biased;
            error = self.terms.client.gives_up(&self.terms.path) => Err(error),
            reply = reply => reply.unwrap_or_else(|_| Err(Error::Closed { path: self.terms.path.clone() })),
        }
    }
}

impl Entry {
    fn new(tenure: &mut Tenure, key: Key, asker: &Asker<'_>) -> Self {
        Self { frame: tenure.push(key, asker), grant: tenure.grant.clone() }
    }
}

impl Pending<'_> {
    fn accept(&mut self, key: Key, asker: &Asker<'_>) -> Option<Entry> {
        self.gate.with(|seating| {
            let tenure = seating.tenures.iter_mut().rfind(|tenure| Some(tenure.id) == self.id)?;
            tenure.grant.is_held().then(|| {
                self.id = None;
                // The future may have moved to another task since it asked.
                tenure.task = asker.task;
                Entry::new(tenure, key, asker)
            })
        })
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            self.gate.with(|seating| seating.withdraw(id));
        }
    }
}
