//! Removes dropped watches at a pace that the connection can take.
//!
//! `zookeeper-client` sends a request for each watcher that is dropped, and does not wait for its reply.
//! Thousands at once would hold up every heartbeat behind them.

use std::any::Any;
use std::sync::Mutex;

use tokio::sync::Notify;

use super::Link;

/// How many removals may be sent before a later request has been answered.
const PORTION: usize = 256;

type Watcher = Box<dyn Any + Send>;

#[derive(Default)]
pub(crate) struct Unwatcher {
    state: Mutex<State>,
    held_back: Notify,
}

#[derive(Default)]
struct State {
    unconfirmed: usize,
    backlog: Vec<Watcher>,
}

impl Unwatcher {
    /// Drops `watcher`, now or in its turn.
    pub(crate) fn discard(&self, watcher: impl Any + Send) {
        let mut state = self.state.lock().unwrap();
        if state.unconfirmed < PORTION {
            state.unconfirmed += 1;
        } else {
            state.backlog.push(Box::new(watcher));
            self.held_back.notify_one();
        }
    }

    pub(super) async fn run(&self, link: &Link) {
        loop {
            while self.state.lock().unwrap().backlog.is_empty() {
                self.held_back.notified().await;
            }
            link.catch_up().await;
            let mut state = self.state.lock().unwrap();
            state.unconfirmed = state.backlog.len().min(PORTION);
            let rest = state.backlog.len() - state.unconfirmed;
            state.backlog.truncate(rest);
        }
    }
}
