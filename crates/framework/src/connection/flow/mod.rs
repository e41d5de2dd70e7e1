//! Flow control: what is in flight on one link, and who may send next.
//!
//! A request stays in flight until it or a later one is answered. Replies come in order, so that is right even
//! if its caller has gone or is not being polled.

mod load;
mod queue;
mod suspects;
mod window;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Notify, oneshot};

pub(crate) use self::load::{Lane, Load, Route};
use self::queue::{Offer, Queue};
pub(super) use self::suspects::{Suspect, Suspects};
pub(crate) use self::window::first_blind_reads;
use self::window::{Sample, Tally};
use crate::path::NodePath;
use crate::platform::Instant;
use crate::{Error, Result};

pub(super) struct Flow {
    state: Mutex<State>,
    /// Rung when a caller begins to wait.
    crowding: Notify,
    /// Where the suspects are kept between links.
    record: Arc<Mutex<Suspects>>,
    session_timeout: Duration,
}

struct State {
    queues: [Queue; Lane::ALL.len()],
    /// Oldest first. Requests are numbered as they are sent, and `retired` is the number of the first here.
    in_flight: VecDeque<Suspect>,
    retired: u64,
    fastest: Duration,
    suspects: Suspects,
    is_closed: bool,
}

/// One call, from its arrival in a lane until it returns or is dropped.
pub(super) struct Call<'a> {
    flow: &'a Flow,
    pub(super) request: Suspect,
    stage: Stage,
}

enum Stage {
    Waiting(oneshot::Receiver<Offer>),
    Sent { number: u64, at: Instant, in_flight: Tally },
    Unsent,
}

impl Flow {
    pub(super) fn new(session_timeout: Duration, record: Arc<Mutex<Suspects>>) -> Self {
        let state = State {
            queues: Lane::ALL.map(|lane| Queue::new(lane, session_timeout)),
            in_flight: VecDeque::new(),
            retired: 0,
            fastest: Duration::MAX,
            suspects: record.lock().unwrap().clone(),
            is_closed: false,
        };
        Self { state: Mutex::new(state), crowding: Notify::new(), record, session_timeout }
    }

    /// Waits for room for a request, or for the link to be cut.
    ///
    /// # Errors
    /// [`Error::EndsConnection`].
    pub(super) async fn admit(&self, route: Route, load: Load, path: &NodePath) -> Result<Call<'_>> {
        let (lane, request) = (route.lane, Suspect::new(route, load, path));
        let stage = {
            let (now, mut state) = (Instant::now(), self.state.lock().unwrap());
            if let Some(cause) = state.suspects.verdict(request, now) {
                return Err(Error::EndsConnection { path: path.local().into(), cause });
            }
            let wait = state.queues[lane as usize].arrive(load);
            state.advance(request, wait, now)
        };
        let mut call = Call { flow: self, request, stage };
        while let Stage::Waiting(offer) = &mut call.stage {
            self.crowding.notify_one();
            let offer = offer.await;
            let (now, mut state) = (Instant::now(), self.state.lock().unwrap());
            let wait = offer.ok().and_then(|offer| state.queues[lane as usize].accept(offer, load));
            call.stage = state.advance(request, wait, now);
        }
        Ok(call)
    }

    /// Clears a request whose answer was lost, and which turns out to have been applied.
    pub(super) fn acquit(&self, request: Suspect) {
        self.state.lock().unwrap().suspects.clear(request);
    }

    /// How many requests have been sent, and how many of them are known to be answered.
    pub(super) fn counts(&self) -> (u64, u64) {
        let state = self.state.lock().unwrap();
        (state.retired + state.in_flight.len() as u64, state.retired)
    }

    /// Whether a reply that may be long is awaited.
    pub(super) fn is_fetching(&self) -> bool {
        self.state.lock().unwrap().in_flight.iter().any(|request| matches!(request.load, Load::Fetch { .. }))
    }

    /// Resolves once a caller is waiting.
    pub(super) async fn crowded(&self) {
        while !self.state.lock().unwrap().queues.iter().any(Queue::is_crowded) {
            self.crowding.notified().await;
        }
    }

    /// Passes room on in each lane where callers wait and nothing has been sent since the last call. Says
    /// whether there is such a lane.
    pub(super) fn unblock(&self) -> bool {
        let queues = &mut self.state.lock().unwrap().queues;
        queues.iter_mut().map(Queue::withdraw_if_stalled).filter(|&is_stalled| is_stalled).count() > 0
    }

    /// Turns the waiters away, and notes what the connection ended on.
    pub(super) fn close(&self) {
        let mut guard = self.state.lock().unwrap();
        let state = &mut *guard;
        state.is_closed = true;
        state.suspects.blame(state.in_flight.make_contiguous(), Instant::now(), self.session_timeout);
        *self.record.lock().unwrap() = state.suspects.clone();
        let waiters = state.queues.each_mut().map(Queue::close);
        drop(guard);
        drop(waiters);
    }
}

impl State {
    fn advance(&mut self, request: Suspect, wait: Option<oneshot::Receiver<Offer>>, at: Instant) -> Stage {
        match wait {
            _ if self.is_closed => Stage::Unsent,
            Some(offer) => Stage::Waiting(offer),
            None => {
                let number = self.retired + self.in_flight.len() as u64;
                self.in_flight.push_back(request);
                Stage::Sent {
                    number,
                    at,
                    in_flight: self.queues[request.route.lane as usize].send(request.load),
                }
            }
        }
    }
}

impl Call<'_> {
    /// Notes that the server has answered, with `reply` bytes of data or names.
    pub(super) fn answered(self, reply: usize) {
        let Stage::Sent { number, at, in_flight } = self.stage else { return };
        let (lane, load, latency) = (self.request.route.lane, self.request.load, at.elapsed());
        let state = &mut *self.flow.state.lock().unwrap();
        while state.retired <= number
            && let Some(request) = state.in_flight.pop_front()
        {
            state.retired += 1;
            state.queues[request.route.lane as usize].retire(request.load);
        }
        state.suspects.clear(self.request);
        state.fastest = state.fastest.min(latency);
        state.queues[lane as usize].learn(&Sample {
            load,
            in_flight,
            reply,
            latency,
            fastest: state.fastest,
        });
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        let queues = &mut self.flow.state.lock().unwrap().queues;
        let queue = &mut queues[self.request.route.lane as usize];
        if let Stage::Waiting(offer) = &mut self.stage {
            offer.close();
            if let Ok(offer) = offer.try_recv() {
                queue.release(offer, self.request.load);
            }
        }
        queue.depart();
        queues.iter_mut().for_each(Queue::make_offers);
    }
}
