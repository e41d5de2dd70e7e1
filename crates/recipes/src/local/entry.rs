//! Acquiring, from the caller's side.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use tokio::sync::oneshot;
use tracing::Instrument;
use zookeeper_framework::background::{timeout, yield_now};

use super::owner::Asker;
use super::seating::{Seating, Waiter};
use super::tenure::{Key, Standing};
use super::{Gate, Part};
use crate::hold::Grant;
use crate::queue::Mode;
use crate::{Error, Result};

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

/// One acquisition. Someone must [`exit`](Gate::exit) its frame.
pub(crate) struct Entry {
    pub(crate) frame: u64,
    pub(crate) grant: Arc<Grant>,
}

/// What a request's own task already has.
enum Reentry {
    /// The lock, in the tenure at this index.
    Open(usize),
    /// The lock, but a future beside this one is in it.
    Crowded(usize),
    /// Nothing, or the write lock in the tenure at this index.
    Closed { writer: Option<usize> },
}

/// A request that has been admitted. Dropping it withdraws the request.
struct Pending<'a> {
    gate: &'a Arc<Gate>,
    id: u64,
    reply: oneshot::Receiver<Result<bool>>,
}

impl Part {
    /// Re-enters if the asker may, and returns what `then` makes of the frame. There is no I/O.
    #[inline]
    pub(crate) fn reenter<T>(
        &self,
        key: Key,
        asker: &Asker<'_>,
        then: impl FnOnce(u64, &Arc<Grant>) -> T,
    ) -> Result<Option<T>> {
        self.gate.with(|seating| match self.reentry(seating, key, asker)? {
            Reentry::Open(index) => {
                Ok(Some(then(push(seating, index, key, asker), &seating.tenures[index].grant)))
            }
            _ => Ok(None),
        })
    }

    /// Acquires the lock. `None` if patience ran out.
    pub(crate) async fn enter(&self, key: Key, patience: Patience) -> Result<Option<Entry>> {
        let key = if matches!(self.terms.mode, Mode::Permits { .. }) { Key::Owned } else { key };
        if let Some(entry) = Asker::current(|asker| self.reenter(key, asker, Entry::new)).await? {
            return Ok(Some(entry));
        }
        // Boxed, so that a re-entry does not pay for the size of a wait.
        let wait = Box::pin(
            self.wait(key, patience)
                .instrument(tracing::debug_span!("wait", path = self.terms.path)),
        );
        match patience {
            Patience::Until(deadline) => {
                Box::pin(timeout(deadline.saturating_duration_since(Instant::now()), wait))
                    .await
                    .unwrap_or(Ok(None))
            }
            _ => wait.await,
        }
    }

    async fn wait(&self, key: Key, patience: Patience) -> Result<Option<Entry>> {
        enum Step<'a, F> {
            Entered(Entry),
            Beside(F),
            Queued(Pending<'a>),
        }
        let patient = patience != Patience::None;
        loop {
            let ask = |seating: &mut Seating, asker: &Asker<'_>| {
                Ok(match self.reentry(seating, key, asker)? {
                    Reentry::Open(index) => Step::Entered(Entry::new(
                        push(seating, index, key, asker),
                        &seating.tenures[index].grant,
                    )),
                    Reentry::Crowded(index) => {
                        seating.tenures[index].is_crowded |= patient;
                        let ended = self.gate.frame_ended.notified();
                        Step::Beside(Box::pin(seating.tenures[index].grant.clone().or_lost(ended)))
                    }
                    Reentry::Closed { writer } => {
                        let (id, (sender, reply)) = (seating.next_id(), oneshot::channel());
                        seating.admit(
                            Waiter {
                                id,
                                task: asker.task,
                                terms: self.terms.clone(),
                                reply: sender,
                            },
                            patient,
                            writer,
                        );
                        Step::Queued(Pending { gate: &self.gate, id, reply })
                    }
                })
            };
            let mut pending = match Asker::current(|asker| {
                self.gate.with(|seating| ask(seating, asker))
            })
            .await?
            {
                Step::Entered(entry) => return Ok(Some(entry)),
                Step::Beside(_) if !patient => return Ok(None),
                Step::Beside(frame_ended) => {
                    frame_ended.await;
                    continue;
                }
                Step::Queued(pending) => pending,
            };
            if !self.answer(&mut pending).await? {
                return Ok(None);
            }
            // It may have been lost while this task was not running. Then it was never ours, so ask again.
            if let Some(entry) = Asker::current(|asker| pending.accept(key, asker)).await {
                tracing::debug!(token = %entry.grant.token, "lock granted");
                return Ok(Some(entry));
            }
        }
    }

    async fn answer(&self, pending: &mut Pending<'_>) -> Result<bool> {
        let closed = || Error::Closed { path: self.terms.path.clone() };
        let reply = async {
            // A grant is never taken in the poll that asked for it, so that the branches of a `join!`
            // that start together all ask before any of them holds, and are seen as rivals.
            match (&mut pending.reply).now_or_never() {
                Some(reply) => yield_now().map(|()| reply).await,
                None => (&mut pending.reply).await,
            }
        };
        tokio::select! {
            biased;
            error = self.terms.client.gives_up(&self.terms.path) => Err(error),
            reply = reply => reply.unwrap_or_else(|_| Err(closed())),
        }
    }

    #[inline]
    fn reentry(&self, seating: &mut Seating, key: Key, asker: &Asker<'_>) -> Result<Reentry> {
        let mode = self.terms.mode;
        let (mut other, mut is_reader) = (Reentry::Closed { writer: None }, false);
        for index in (0..seating.tenures.len()).rev().take_while(|_| key != Key::Owned) {
            let tenure = &mut seating.tenures[index];
            let standing = tenure.standing(asker);
            if standing == Standing::Outside {
                continue;
            }
            if let Err(lost) = tenure.grant.check() {
                if !std::mem::replace(&mut tenure.is_told, true) {
                    return Err(lost);
                }
                // The owner knows, and starts afresh. Its old node need not wait for it any longer.
                let seat = tenure.seat;
                seating.evict(seat);
                continue;
            }
            match (tenure.grant.terms.mode, mode, standing) {
                (Mode::Read, Mode::Read, _) => return Ok(Reentry::Open(index)),
                (held, _, Standing::Inside) if held == mode => return Ok(Reentry::Open(index)),
                (Mode::Read, Mode::Write, _) => is_reader = true,
                (Mode::Write, Mode::Read, Standing::Inside) => {
                    other = Reentry::Closed { writer: Some(index) }
                }
                (held, _, Standing::Beside) if held.excludes(mode) => {
                    other = Reentry::Crowded(index)
                }
                _ => {}
            }
        }
        match other {
            Reentry::Closed { .. } if is_reader => {
                Err(Error::Upgrade { path: self.terms.path.clone() })
            }
            other => Ok(other),
        }
    }
}

#[inline]
fn push(seating: &mut Seating, index: usize, key: Key, asker: &Asker<'_>) -> u64 {
    let frame = seating.next_id();
    seating.tenures[index].push(frame, key, asker);
    frame
}

impl Entry {
    fn new(frame: u64, grant: &Arc<Grant>) -> Self {
        Self { frame, grant: grant.clone() }
    }
}

impl Pending<'_> {
    fn accept(&mut self, key: Key, asker: &Asker<'_>) -> Option<Entry> {
        self.gate.with(|seating| {
            let index = seating
                .tenures
                .iter()
                .rposition(|tenure| tenure.id == self.id && tenure.grant.is_held())?;
            // The future may have moved to another task since it asked.
            seating.tenures[index].task = asker.task;
            self.id = ACCEPTED;
            Some(Entry::new(push(seating, index, key, asker), &seating.tenures[index].grant))
        })
    }
}

/// No request has this id.
const ACCEPTED: u64 = 0;

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if self.id != ACCEPTED {
            self.gate.with(|seating| seating.withdraw(self.id));
        }
    }
}
