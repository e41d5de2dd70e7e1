//! Keeps a client connected.
//!
//! A [`Link`] is one TCP connection. A session outlives its links, and the connection its sessions.

mod addresses;
mod batch;
mod contact;
mod dial;
mod fault;
mod flow;
mod follow;
mod heartbeat;
mod lease;
pub(crate) mod ledger;
mod link;
mod moving;
mod session_health;
mod supervisor;
mod survey;
mod unwatch;
mod wire;
mod writes;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use tokio::sync::{Notify, mpsc, watch};

pub use self::batch::BatchHold;
use self::flow::Suspects;
pub(crate) use self::flow::{Lane, Load, Route, first_blind_reads};
pub use self::lease::Lease;
pub(crate) use self::link::{Link, Shared};
pub use self::session_health::LeaseKeeper;
pub(crate) use self::session_health::SessionHealth;
use crate::background::{self, Cleanup, EXITING, Signal};
use crate::settings::Settings;
use crate::{ConnectionState, Error, Result, StateChanges};

/// What the supervisor has published, for everyone else to read and wait on.
pub(crate) struct Connection {
    pub(crate) settings: Arc<Settings>,
    pub(crate) closing: Signal,
    pub(crate) closed: Signal,
    /// Ends the session of a closing client at once, whoever still holds a lock.
    pub(crate) hurried: Signal,
    status: watch::Sender<Status>,
    /// Follows the state in `status`, and changes before its subscribers are told.
    is_connected: AtomicBool,
    /// Rung when the link goes or closing begins. It takes less of each waiter's memory than `status` would.
    disruption: Notify,
    failure: OnceLock<Error>,
    suspects: Arc<Mutex<Suspects>>,
    dropped_rounds: AtomicU64,
}

struct Status {
    state: ConnectionState,
    link: Option<Arc<Link>>,
    subscribers: Vec<mpsc::UnboundedSender<ConnectionState>>,
}

impl Connection {
    pub(crate) fn start(settings: Arc<Settings>) -> Arc<Self> {
        let status = Status { state: ConnectionState::Connecting, link: None, subscribers: Vec::new() };
        let connection = Arc::new(Self {
            settings,
            closing: Signal::default(),
            closed: Signal::default(),
            hurried: Signal::default(),
            status: watch::Sender::new(status),
            is_connected: false.into(),
            disruption: Notify::new(),
            failure: OnceLock::new(),
            suspects: Arc::default(),
            dropped_rounds: AtomicU64::new(0),
        });
        background::spawn(supervisor::run(connection.clone())).detach();
        connection
    }

    pub(crate) async fn close(&self) {
        self.closing.raise();
        self.closed.raised().await;
    }

    /// For a client whose `close` has returned ahead of the session's end. No exit must leave that session open.
    pub(crate) async fn hurry_at_exit(self: Arc<Self>) {
        if self.closed.or(EXITING.raised()).await.is_some() {
            let _cleanup = Cleanup::begin();
            self.hurried.raise();
            self.closed.raised().await;
        }
    }

    pub(crate) fn state(&self) -> ConnectionState {
        self.status.borrow().state
    }

    #[inline]
    pub(crate) fn is_connected(&self) -> bool {
        self.is_connected.load(Ordering::SeqCst)
    }

    pub(crate) fn subscribe(&self) -> StateChanges {
        let (sender, mut receiver) = mpsc::unbounded_channel();
        self.status.send_if_modified(|status| {
            let _ = sender.send(status.state);
            // Pruning only before the list would grow keeps this cheap however many there are.
            if status.subscribers.len() == status.subscribers.capacity() {
                status.subscribers.retain(|subscriber| !subscriber.is_closed());
            }
            if status.state != ConnectionState::Closed {
                status.subscribers.push(sender);
            }
            false
        });
        StateChanges::new(futures_util::stream::poll_fn(move |cx| receiver.poll_recv(cx)))
    }

    pub(crate) fn link(&self) -> Option<Arc<Link>> {
        self.status.borrow().link.clone().filter(|link| link.is_up())
    }

    /// Waits for a link: of `session` if one is given, or else of any.
    pub(crate) async fn next_link(&self, session: Option<&SessionHealth>, path: &str) -> Result<Arc<Link>> {
        let mut status = self.status.subscribe();
        loop {
            {
                let status = status.borrow_and_update();
                if status.state == ConnectionState::Closed {
                    return Err(self.refusal(path));
                } else if session.is_some_and(|session| session.ended.is_raised()) {
                    return Err(Error::SessionExpired { path: path.into() });
                } else if let Some(link) = status.link.as_ref().filter(|link| link.is_up()) {
                    return Ok(link.clone());
                }
            }
            let _ = status.changed().await;
        }
    }

    /// Waits until there is no link, which gives `true`, or for `stop`, which is `closing` or `closed`.
    pub(crate) async fn disrupted(&self, stop: &Signal) -> bool {
        loop {
            let disruption = self.disruption.notified();
            if stop.is_raised() || self.status.borrow().link.is_none() {
                return !stop.is_raised();
            }
            disruption.await;
        }
    }

    /// How often every server has been tried in vain, with a connection being refused or closed at once.
    pub(crate) fn dropped_rounds(&self) -> u64 {
        self.dropped_rounds.load(Ordering::Relaxed)
    }

    /// Why a closing client takes no more work.
    pub(crate) fn refusal(&self, path: &str) -> Error {
        self.failure.get().cloned().unwrap_or_else(|| Error::Closed { path: path.into() })
    }

    fn publish(&self, state: ConnectionState, link: Option<Arc<Link>>) {
        let mut has_changed = false;
        self.status.send_modify(|status| {
            status.link = link;
            self.is_connected.store(state.is_connected(), Ordering::SeqCst);
            has_changed = std::mem::replace(&mut status.state, state) != state;
            if has_changed {
                status
                    .subscribers
                    .retain(|subscriber| subscriber.send(state).is_ok() && state != ConnectionState::Closed);
            }
        });
        if !state.is_connected() {
            self.disruption.notify_waiters();
        }
        // Last, and outside the lock: a log's writer may block, and callers read the status.
        if has_changed {
            crate::observe::state_changed(state);
        }
    }
}
