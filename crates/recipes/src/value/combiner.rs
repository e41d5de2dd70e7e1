//! Makes one write of all the changes to a counter that wait in this process.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::oneshot;
use zookeeper_framework::unstable::RecipeSupport;
use zookeeper_framework::unstable::background::{self, catch_panic, sleep};
use zookeeper_framework::unstable::session::Extension;

use super::change::{AtomicChange, Step};
use super::number_bytes;
use super::write::{Stamp, replace};
use crate::nodes::{ensure, existing, latest};
use crate::{Client, Error, Result};

/// After losing to another process, we pause for up to this long, doubled for each further loss.
const FIRST_PAUSE: Duration = Duration::from_micros(250);
const LONGEST_PAUSE: Duration = Duration::from_millis(8);

/// A client's calls that wait, by full path. A counter has an entry for as long as it has a task.
#[derive(Default)]
struct Waiting(Mutex<HashMap<String, Vec<Call>>>);

impl Extension for Waiting {}

struct Call {
    step: Step,
    reply: oneshot::Sender<Result<AtomicChange>>,
}

/// One counter, as one client reaches it.
#[derive(Clone, Debug)]
pub(super) struct Counter {
    pub(super) client: Client,
    pub(super) path: String,
    full_path: String,
}

impl Counter {
    pub(super) fn new(client: &Client, path: &str) -> Result<Self> {
        Ok(Self { client: client.clone(), path: path.into(), full_path: client.full_path(path)? })
    }

    /// The value and the node's state, from a server that has caught up with the others.
    pub(super) async fn read_latest(&self) -> Result<(i64, Option<Stamp>)> {
        latest(&self.client, &self.path, self.read()).await
    }

    async fn read(&self) -> Result<(i64, Option<Stamp>)> {
        let Some((data, stat)) = existing(self.client.get(&self.path).await)? else {
            return Ok((0, None));
        };
        Ok((i64::from_be_bytes(number_bytes(&self.path, &data)?), Some((&stat).into())))
    }

    /// Creates the node, unless there is one. It reads as before, so this is safe to repeat.
    pub(super) async fn create(&self) -> Result<()> {
        ensure(&self.client, &self.path, &0_i64.to_be_bytes()).await.map_err(|error| match error {
            Error::OutcomeUnknown { path, cause } => Error::ConnectionLoss { path, cause },
            error => error,
        })
    }

    pub(super) async fn submit(&self, step: Step) -> Result<AtomicChange> {
        let (reply, answer) = oneshot::channel();
        let call = Call { step, reply };
        let waiting = self.client.extension::<Waiting>();
        let has_task = match waiting.0.lock().unwrap().entry(self.full_path.clone()) {
            Entry::Occupied(calls) => {
                calls.into_mut().push(call);
                true
            }
            Entry::Vacant(place) => {
                place.insert(vec![call]);
                false
            }
        };
        if !has_task {
            // The callers own the task between them: it ends when none of them is left.
            background::spawn(self.clone().serve()).detach();
        }
        answer.await.unwrap_or_else(|_| Err(Error::Closed { path: self.path.clone() }))
    }

    async fn serve(self) {
        let mut batch = Vec::new();
        let mut longest_pause = FIRST_PAUSE;
        loop {
            self.gather(&mut batch);
            if batch.is_empty() {
                if self.retire() {
                    return;
                }
                continue;
            }
            match catch_panic(self.attempt(&mut batch)).await.and_then(|before| before).transpose() {
                Some(before) => {
                    self.answer(std::mem::take(&mut batch), before);
                    longest_pause = FIRST_PAUSE;
                }
                None => {
                    sleep(longest_pause.mul_f32(fastrand::f32())).await;
                    longest_pause = LONGEST_PAUSE.min(2 * longest_pause);
                }
            }
        }
    }

    /// Removes the counter's entry, unless a call has just come.
    fn retire(&self) -> bool {
        let waiting = self.client.extension::<Waiting>();
        let mut waiting = waiting.0.lock().unwrap();
        waiting.get(&self.full_path).is_some_and(Vec::is_empty) && waiting.remove(&self.full_path).is_some()
    }

    /// Adds the calls that have come, and takes out those that were cancelled.
    fn gather(&self, batch: &mut Vec<Call>) {
        if let Some(calls) = self.client.extension::<Waiting>().0.lock().unwrap().get_mut(&self.full_path) {
            batch.append(calls);
        }
        batch.retain(|call| !call.reply.is_closed());
    }

    /// Gives the value that `batch` was applied to, or `None` if nothing was and it should be tried again.
    async fn attempt(&self, batch: &mut Vec<Call>) -> Result<Option<i64>> {
        let steps: Vec<_> = batch.iter().map(|call| call.step).collect();
        let keep = |value| steps.iter().all(|step| step.keeps(value));
        let read = async {
            match self.read().await? {
                // Nothing would be written, so no version check would expose a stale reading.
                (value, _) if keep(value) => self.read_latest().await,
                reading => Ok(reading),
            }
        };
        let Some((before, stamp)) = for_callers(batch, read).await? else { return Ok(None) };
        if keep(before) {
            return Ok(Some(before));
        }
        let Some(stamp) = stamp else {
            return for_callers(batch, self.create()).await.map(|_| None);
        };
        self.gather(batch);
        let mut after = before;
        batch.iter().for_each(|call| drop(call.step.apply(&self.path, &mut after)));
        let after = after.to_be_bytes();
        let write = replace(&self.client, &self.path, stamp, &after);
        let written = existing(for_callers(batch, write).await)?.flatten();
        Ok(written.flatten().map(|_| before))
    }

    fn answer(&self, batch: Vec<Call>, mut value: Result<i64>) {
        for Call { step, reply } in batch {
            let value = value.as_mut().map_err(|error| error.clone());
            let _ = reply.send(value.and_then(|value| step.apply(&self.path, value)));
        }
    }
}

/// Gives `work` up once every caller in `batch` has.
async fn for_callers<T>(batch: &mut [Call], work: impl Future<Output = Result<T>>) -> Result<Option<T>> {
    let abandoned = async {
        for call in batch {
            call.reply.closed().await;
        }
    };
    tokio::select! {
        biased;
        () = abandoned => Ok(None),
        result = work => result.map(Some),
    }
}
