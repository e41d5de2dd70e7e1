//! Acquiring, from the caller's side.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::oneshot;
use tracing::Instrument;
use zookeeper_framework::background::{timeout, yield_now};

use super::owner::{Asker, last_id, unique_id};
use super::reentry::Reentry;
use super::seat::{Reply, Waiter};
use super::seating::Seating;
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

/// One call's way of asking, which is the same for each lock that it takes.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    pub(super) key: Key,
    /// When the call began, in unique ids. It cannot be nested in a tenure that began later, so the
    /// branches of a `join!` stay rivals even if one gets to a lock only after the other holds it.
    pub(super) began: u64,
    patience: Patience,
}

impl Request {
    pub(crate) fn new(key: Key, patience: Patience) -> Self {
        Self { key, began: last_id(), patience }
    }

    pub(crate) fn is_patient(&self) -> bool {
        self.patience != Patience::None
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
    reply: oneshot::Receiver<Reply>,
}

impl Part {
    /// Acquires the lock. `None` if patience ran out.
    ///
    /// This and `wait` are not `async fn`s, whose arguments every waiting task would hold twice.
    pub(crate) fn enter(&self, mut request: Request) -> impl Future<Output = Result<Option<Entry>>> {
        if let Mode::Permits { .. } = self.terms.mode {
            request.key = Key::Owned;
        }
        async move {
            let wait = pin!(match self.ask(&request).await? {
                Asked::Entered(entry) => return Ok(Some(entry)),
                asked => self.wait(asked, &request),
            });
            let Patience::Until(deadline) = request.patience else { return wait.await };
            Box::pin(timeout(deadline.saturating_duration_since(Instant::now()), wait))
                .await
                .unwrap_or(Ok(None))
        }
    }

    fn wait<'a>(
        &'a self,
        mut asked: Asked<'a>,
        request: &Request,
    ) -> impl Future<Output = Result<Option<Entry>>> {
        let wait = async move {
            let mut observed = observe::Wait::begin(&self.terms);
            let entry = loop {
                match asked {
                    Asked::Entered(entry) => break entry,
                    Asked::Refused => return Ok(None),
                    Asked::Crowded(ref mut frame_ended) => frame_ended.await,
                    Asked::Queued(ref mut pending) => {
                        if !self.answer(pending).await? {
                            return Ok(None);
                        }
                        // If it was lost while this task was not running, it was never ours. Ask again.
                        if let Some(entry) = Asker::current(|asker| pending.accept(request.key, asker)).await
                        {
                            break entry;
                        }
                    }
                }
                // The old request is withdrawn before the new one is made.
                drop(asked);
                asked = self.ask(request).await?;
            };
            observed.granted(&entry.grant);
            Ok(Some(entry))
        };
        wait.instrument(tracing::debug_span!("wait", path = self.terms.path))
    }

    fn ask<'a>(&'a self, request: &Request) -> impl Future<Output = Result<Asked<'a>>> {
        Asker::current(move |asker| {
            let (key, patient) = (request.key, request.is_patient());
            self.gate.with(|seating| {
                Ok(match self.reentry(seating, request, asker)? {
                    Reentry::Open(index) => {
                        Asked::Entered(Entry::new(&mut seating.tenures[index], key, asker))
                    }
                    Reentry::Crowded(_) if !patient => Asked::Refused,
                    Reentry::Crowded(index) => {
                        let tenure = &mut seating.tenures[index];
                        tenure.is_crowded = true;
                        Asked::Crowded(tenure.grant.clone().or_lost(self.gate.frame_ended.notified()).boxed())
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
        let mut polls = 0_u64;
        let reply = poll_fn(|cx| {
            polls += 1;
            Pin::new(&mut pending.reply).poll(cx)
        });
        let reply = tokio::select! {
            biased;
            error = self.terms.client.gives_up(&self.terms.path) => return Err(error),
            reply = reply => reply.unwrap_or_else(|_| Err(Error::Closed { path: self.terms.path.clone() }.into())),
        };
        // A grant is never taken in the poll that asked for it, so that the branches of a `join!` that
        // start together all ask before any of them holds, and are seen as rivals.
        if polls == 1 {
            yield_now().await;
        }
        reply.map_err(|error| *error)
    }
}

impl Entry {
    #[inline]
    pub(super) fn new(tenure: &mut Tenure, key: Key, asker: &Asker<'_>) -> Self {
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
                (tenure.task, tenure.began) = (asker.task, unique_id());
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
