//! One TCP connection of `zookeeper-client`, which is never allowed to reconnect.
//!
//! Left to reconnect by itself, that crate spins when the network is unreachable, backs off for longer
//! than a lease lasts, sends stale requests late, drops persistent watches, and loops until the session
//! expires when it has over 128 KiB of watched paths. So we catch the task that it spawns, run it
//! ourselves, and drop it when its connection ends. The supervisor then attaches a new wire to the session.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::Duration;

use zookeeper_client::{self as zk, SessionState};

use super::Vitals;
use super::clock::{self, Moment};
use crate::builder::Settings;
use crate::hosts::Host;

/// The moving half of a connection. Dropping it closes the socket and leaves the session open.
pub(super) struct Wire {
    pub(super) host: Host,
    /// When the handshake began, and how long it took.
    pub(super) dialed: Moment,
    pub(super) handshake: Duration,
    driver: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
    state: zk::StateWatcher,
}

/// Why there is no wire, or no longer one.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Break {
    /// Another attempt may do better.
    Dropped,
    Expired,
    /// No attempt with these settings will do better.
    Rejected(crate::Error),
}

impl Wire {
    /// Makes one attempt on one host, for `session` or else for a new session.
    pub(super) async fn dial(
        settings: &Settings,
        host: &Host,
        session: Option<&Vitals>,
    ) -> Result<(Self, zk::Client), Break> {
        let connector = zk::Client::connector().with_fail_eagerly();
        let connector = match session {
            Some(session) => {
                connector.with_session(session.info.clone()).with_session_timeout(session.timeout)
            }
            None => connector.with_session_timeout(settings.session_timeout),
        };
        let address = host.to_string();
        let dialed = clock::now();
        let mut connect = pin!(connector.connect(&address));
        let mut driver = None;
        let connected = poll_fn(|cx| {
            let catcher = Catcher::default();
            let scope = spawns_core::enter(&catcher);
            let poll = connect.as_mut().poll(cx);
            drop(scope);
            driver = catcher.0.take().map(|task| Box::into_pin(task.future));
            poll
        });
        match connected.await {
            Ok(client) => {
                let (handshake, state) = (clock::since(dialed), client.state_watcher());
                Ok((Self { host: host.clone(), dialed, handshake, driver, state }, client))
            }
            Err(zk::Error::SessionExpired) if session.is_some() => Err(Break::Expired),
            Err(zk::Error::AuthFailed) => Err(rejected(host)),
            Err(error) => {
                tracing::debug!(%host, %error, "cannot connect");
                Err(Break::Dropped)
            }
        }
    }

    /// Moves requests and replies until the connection ends.
    pub(super) async fn run(&mut self) -> Break {
        poll_fn(|cx| {
            if self.state.peek_state() == SessionState::SyncConnected
                && self.driver.as_mut().is_some_and(|driver| driver.as_mut().poll(cx).is_ready())
            {
                self.driver = None;
            }
            // The state changes only inside that poll, so no change is missed.
            match self.state.peek_state() {
                SessionState::SyncConnected if self.driver.is_some() => Poll::Pending,
                SessionState::AuthFailed => Poll::Ready(rejected(&self.host)),
                // The crate says `Expired` for a session that has only moved, too. The next dial will tell.
                _ => Poll::Ready(Break::Dropped),
            }
        })
        .await
    }

    /// Whether the session was closed, which it is once every `zk::Client` of this wire has been dropped.
    pub(super) async fn hang_up(mut self) -> bool {
        self.run().await;
        self.state.peek_state() == SessionState::Closed
    }
}

fn rejected(host: &Host) -> Break {
    Break::Rejected(crate::Error::AuthFailed {
        host: host.to_string(),
        cause: "the server refused the credentials".into(),
    })
}

#[derive(Default)]
struct Catcher(Cell<Option<spawns_core::Task>>);

impl spawns_core::Spawn for Catcher {
    fn spawn(&self, task: spawns_core::Task) {
        self.0.set(Some(task));
    }
}
