//! A task's life: turn after turn, of which some are cancelled or parked at some await.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use world::machine::{sleep, tick, up_to};
use zookeeper_recipes::unstable::RecipeSupport;
use zookeeper_recipes::unstable::background::timeout;
use zookeeper_recipes::{Client, Error, Result};

use super::Workload;
use super::fleet::{Worker, until_next_beat};
use crate::checks;
use crate::plan::{Plan, SMALL_BUFFER, one_in, pick};

/// One task's attempt at one workload.
#[derive(Clone)]
pub struct Turn {
    pub worker: Arc<Worker>,
    pub workload: &'static Workload,
    /// Whether it is going to be cancelled or parked.
    pub is_disturbed: bool,
}

pub async fn take_turns(worker: Arc<Worker>, task: usize, workload: &'static Workload) {
    let plan = &worker.plan;
    while worker.stop.or(sleep(until_next_beat(plan) + up_to(plan.scatter))).await.is_some() {
        for _ in 0..fastrand::usize(1..=plan.burst) {
            let turn = Turn { worker: worker.clone(), workload, is_disturbed: one_in(plan.disturbance_odds) };
            let (began, work) = (tick(), (workload.turn)(&turn));
            let result = if turn.is_disturbed { turn.disturb(work).await } else { Some(work.await) };
            match result {
                Some(result) => turn.judge(result),
                None => checks::count("turns cancelled", 1),
            }
            checks::turn_ended(task, began);
        }
    }
}

impl Turn {
    pub fn client(&self) -> &Client {
        &self.worker.client
    }

    pub fn plan(&self) -> &Plan {
        &self.worker.plan
    }

    /// A limit for a `*_timeout`, from nothing to about a second.
    pub fn limit(&self) -> Duration {
        Duration::from_micros((1 << fastrand::u8(..21)) - 1)
    }

    /// Reports an error that the documentation does not allow.
    pub fn judge(&self, result: Result<()>) {
        match result {
            Ok(()) => checks::count_one("turns completed", self.workload.name),
            Err(Error::Busy { .. } | Error::Timeout { .. } | Error::LockLost { .. }) => {}
            Err(Error::ConnectionLoss { .. } | Error::OutcomeUnknown { .. }) => {}
            Err(Error::EndsConnection { .. }) => checks::count("requests blamed for ending connections", 1),
            Err(Error::Closed { .. }) if self.client().is_closing() => {}
            Err(Error::SessionFull { .. }) if self.plan().ensemble.max_buffer == SMALL_BUFFER => {
                checks::count("requests refused by a full session", 1);
            }
            Err(error) => checks::violation(format!("{}: {error:?}", self.workload.name)),
        }
    }

    async fn disturb<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        if one_in(3) {
            return timeout(self.limit(), work).await;
        }
        let mut work = pin!(work);
        if let Some(value) = poll_times(fastrand::usize(1..8), work.as_mut()).await {
            return Some(value);
        } else if one_in(4) && !checks::is_recovering() {
            checks::count("futures parked", 1);
            sleep(up_to(self.plan().session_timeout / pick([1, 20, 400]))).await;
            return if one_in(2) { Some(work.await) } else { None };
        }
        None
    }
}

/// Gives up on `future` when it has been polled so often and is woken again: just as its grant arrives, say.
async fn poll_times<F: Future>(mut polls: usize, mut future: Pin<&mut F>) -> Option<F::Output> {
    poll_fn(|cx| {
        let Some(left) = polls.checked_sub(1) else { return Poll::Ready(None) };
        polls = left;
        future.as_mut().poll(cx).map(Some)
    })
    .await
}
