//! Group commit: the writes that arrive while one request is in flight share the next.

mod commit;

use std::collections::VecDeque;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Notify, oneshot};

use self::commit::commit;
use super::link::{Link, unsent};
use crate::background::{timeout, yield_now};
use crate::op::{Op, Outcome};
use crate::platform::Instant;
use crate::{Error, Result};

/// A batch takes no more once it has this many bytes, far below the size that closes a connection.
const BATCH_BYTES: usize = 128 * 1024;

/// A batch that is being gathered goes once nothing has joined it for this long.
const LULL: Duration = Duration::from_micros(200);

/// A batch goes after this long even if it is being held, since holds can overlap without end.
const LONGEST_HOLD: Duration = Duration::from_millis(20);

pub(super) struct Batcher {
    /// `None` once the link is cut.
    queue: Mutex<Option<VecDeque<Entry>>>,
    arrived: Notify,
    holds: AtomicUsize,
}

/// No batch leaves while one of these lives. Keep it for no longer than a poll.
#[must_use]
pub struct BatchHold(Option<Arc<Link>>);

impl BatchHold {
    pub(crate) fn new(link: Option<Arc<Link>>) -> Self {
        Self(link.inspect(|link| _ = link.batcher.holds.fetch_add(1, SeqCst)))
    }
}

impl Drop for BatchHold {
    fn drop(&mut self) {
        if let Some(link) = &self.0 {
            link.batcher.holds.fetch_sub(1, SeqCst);
            link.batcher.arrived.notify_one();
        }
    }
}

/// One caller's transaction. If it is dropped unanswered, the caller takes it to be in doubt.
struct Entry {
    ops: Vec<Op>,
    reply: oneshot::Sender<Result<Vec<Outcome>>>,
}

impl Link {
    /// Whether the two share a connection, and so a batcher.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        std::ptr::eq::<Batcher>(&self.batcher, &other.batcher)
    }
}

impl Default for Batcher {
    fn default() -> Self {
        Self { queue: Mutex::new(Some(VecDeque::new())), arrived: Notify::new(), holds: AtomicUsize::new(0) }
    }
}

impl Batcher {
    pub(super) async fn submit(&self, ops: Vec<Op>) -> Result<Vec<Outcome>> {
        let Some(path) = ops.last().map(|op| op.path.clone()) else { return Ok(Vec::new()) };
        let (reply, answer) = oneshot::channel();
        self.queue.lock().unwrap().as_mut().ok_or_else(|| unsent(&path))?.push_back(Entry { ops, reply });
        self.arrived.notify_one();
        answer.await.unwrap_or_else(|_| {
            Err(Error::OutcomeUnknown { path: path.local().into(), cause: "the connection dropped".into() })
        })
    }

    pub(super) fn close(&self) {
        self.queue.lock().unwrap().take();
    }

    pub(super) async fn run(&self, link: &Link) {
        tokio::join!(biased; self.send_batches(link), link.audit());
    }

    async fn send_batches(&self, link: &Link) {
        let limit = BATCH_BYTES.min(link.settings.max_request_bytes());
        loop {
            if self.len() > 0 {
                timeout(LONGEST_HOLD, self.holds_ended()).await;
                // The tasks that are ready to run may have writes for this batch.
                yield_now().await;
            }
            let batch = self.next_batch(limit);
            if batch.is_empty() {
                self.arrived.notified().await;
            } else {
                let (callers, sent) = (batch.len(), Instant::now());
                commit(link, batch).await;
                timeout(sent.elapsed() / 2, self.gather(callers)).await;
            }
        }
    }

    async fn holds_ended(&self) {
        while self.holds.load(SeqCst) > 0 {
            self.arrived.notified().await;
        }
    }

    /// Waits for the `callers` who have just been answered, for as long as they keep coming back. Were a few
    /// others to go ahead of them, the two groups would take turns, and each write would wait for two requests.
    async fn gather(&self, callers: usize) {
        let others = self.len();
        // A larger group is not held up for a smaller, and a lone caller has nobody to join.
        if others > callers || others + callers == 1 {
            return;
        }
        // Yield first, so that the callers we just woke can queue their next write before the timer starts.
        yield_now().await;
        while self.len() < others + callers && timeout(LULL, self.arrived.notified()).await.is_some() {}
    }

    fn len(&self) -> usize {
        self.queue.lock().unwrap().as_ref().map_or(0, VecDeque::len)
    }

    fn next_batch(&self, limit: usize) -> Vec<Entry> {
        let mut queue = self.queue.lock().unwrap();
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while let Some(entry) = queue.as_mut().and_then(VecDeque::pop_front) {
            bytes += entry.ops.iter().map(Op::size).sum::<usize>();
            if bytes > limit && !batch.is_empty() {
                queue.get_or_insert_default().push_front(entry);
                break;
            }
            // Whoever cleans up after a cancelled create may have looked for the node already.
            if !entry.reply.is_closed() {
                batch.push(entry);
            }
        }
        batch
    }
}
