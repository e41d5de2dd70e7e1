//! One-shot faults, aimed at one request.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use super::relay::Shared;
use super::{Framing, Proxy, Request};
use crate::wait::{PATIENCE, Wait};

/// A fault that waits for the first request that its predicate accepts.
///
/// Several can be armed at once. A request is caught by one trap at most, the oldest that wants it.
/// Predicates see handshakes and heartbeats too, and run inside the proxy: they must not call it.
///
/// If another fault destroys the request or its reply first, the trap is spent and never springs.
///
/// Dropping a trap lets go of what it holds. A trap that loses something stays armed.
#[derive(Debug)]
pub struct Trap {
    state: Arc<TrapState>,
    relay: Weak<Shared>,
}

#[derive(Debug, Default)]
struct TrapState {
    sprung_by: OnceLock<Request>,
    released: AtomicBool,
}

#[derive(Clone, Copy)]
pub(super) enum Target {
    Request,
    Reply,
}

#[derive(Clone, Copy)]
pub(super) enum Action {
    Lose,
    Hold,
}

/// The proxy's side of a trap, until it has picked a request.
pub(super) struct Armed {
    wants: Box<dyn FnMut(&Request) -> bool + Send>,
    target: Target,
    action: Action,
    state: Arc<TrapState>,
}

/// A trap that has picked its request, and springs when its frame is next to be delivered.
pub(super) struct Catch {
    pub(super) target: Target,
    action: Action,
    request: Request,
    state: Arc<TrapState>,
}

impl Armed {
    pub(super) fn try_catch(&mut self, request: &Request) -> Option<Catch> {
        (self.wants)(request).then(|| Catch {
            target: self.target,
            action: self.action,
            request: request.clone(),
            state: Arc::clone(&self.state),
        })
    }
}

impl Catch {
    /// Says what becomes of the frame, or `None` if it may go on.
    pub(super) fn spring(&self) -> Option<Action> {
        self.state.sprung_by.get_or_init(|| self.request.clone());
        match self.action {
            Action::Hold if self.state.released.load(Ordering::SeqCst) => None,
            action => Some(action),
        }
    }
}

impl Trap {
    /// Waits until the trap has sprung, and returns the request that it caught.
    ///
    /// # Panics
    ///
    /// After a minute.
    pub async fn sprung(&self) -> Request {
        let mut wait = Wait::new(PATIENCE);
        loop {
            match self.state.sprung_by.get() {
                Some(request) => return request.clone(),
                None => wait.pause_for("the proxy's trap springs").await,
            }
        }
    }

    /// Whether the trap has sprung.
    pub fn has_sprung(&self) -> bool {
        self.state.sprung_by.get().is_some()
    }

    /// Lets a held request or reply go on, with all that waited behind it.
    pub fn release(&self) {
        self.state.released.store(true, Ordering::SeqCst);
        if let Some(shared) = self.relay.upgrade() {
            shared.relay.lock().deliver_all();
        }
    }
}

impl Drop for Trap {
    fn drop(&mut self) {
        self.release();
    }
}

impl Proxy {
    /// Resets the connection in place of delivering a request, so the server never sees it.
    pub fn lose_request(&self, wants: impl FnMut(&Request) -> bool + Send + 'static) -> Trap {
        self.arm(Target::Request, Action::Lose, Box::new(wants))
    }

    /// Lets the server apply a request, and resets the connection in place of delivering the reply.
    /// To keep the client away afterwards, call [`refuse`](Self::refuse) beforehand.
    pub fn lose_reply(&self, wants: impl FnMut(&Request) -> bool + Send + 'static) -> Trap {
        self.arm(Target::Reply, Action::Lose, Box::new(wants))
    }

    /// Holds a request back until [`Trap::release`], even if the client hangs up meanwhile. Later
    /// requests on its connection wait behind it, pings included.
    #[must_use = "dropping the trap releases it"]
    pub fn hold_request(&self, wants: impl FnMut(&Request) -> bool + Send + 'static) -> Trap {
        self.arm(Target::Request, Action::Hold, Box::new(wants))
    }

    /// Lets the server apply a request, and holds the reply back until [`Trap::release`]. Later
    /// replies and events on its connection wait behind it.
    #[must_use = "dropping the trap releases it"]
    pub fn hold_reply(&self, wants: impl FnMut(&Request) -> bool + Send + 'static) -> Trap {
        self.arm(Target::Reply, Action::Hold, Box::new(wants))
    }

    fn arm(&self, target: Target, action: Action, wants: Box<dyn FnMut(&Request) -> bool + Send>) -> Trap {
        let state = Arc::<TrapState>::default();
        let mut relay = self.relay();
        assert!(relay.network.framing == Framing::Client, "an opaque proxy sees no requests");
        relay.network.tap.traps.push(Armed { wants, target, action, state: Arc::clone(&state) });
        Trap { state, relay: Arc::downgrade(&self.shared) }
    }
}
