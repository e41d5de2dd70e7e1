//! The handshake.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::driver::Driver;
use super::{Client, Error, Result, SessionId, SessionState};
use crate::ensemble::protocol::{Message, Request};
use crate::ensemble::{Socket, server_at};
use crate::machine::sleep;

#[derive(Default)]
pub struct Connector {
    session: i64,
    timeout: Duration,
}

#[derive(Clone, Debug)]
pub struct SessionInfo(i64);

#[derive(Clone, Debug)]
pub struct StateWatcher(pub(super) Arc<Mutex<SessionState>>);

impl Connector {
    pub fn with_fail_eagerly(self) -> Self {
        self
    }

    /// The model has no ACLs.
    pub fn with_auth(self, _scheme: &str, _auth: &[u8]) -> Self {
        self
    }

    pub fn with_session(self, session: SessionInfo) -> Self {
        Self { session: session.0, ..self }
    }

    pub fn with_session_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub async fn connect(self, address: &str) -> Result<Client> {
        let mut socket = Socket::open(server_at(address), self.session, self.timeout);
        let (session, timeout) = match next(&mut socket, self.timeout).await? {
            Message::Accepted { session, timeout } => (session, timeout),
            _ => return Err(Error::SessionExpired),
        };
        socket.send(Request::Ping);
        next(&mut socket, timeout).await?;

        let state = StateWatcher(Arc::new(Mutex::new(SessionState::SyncConnected)));
        let (driver, commands) = Driver::new(socket, timeout, state.clone());
        spawns_core::spawn(driver.run());
        Ok(Client { session: SessionInfo(session), timeout, state, commands })
    }
}

/// For how long a server may be silent before its connection is given up.
pub(super) fn patience(session_timeout: Duration) -> Duration {
    (session_timeout * 2 / 5).max(Duration::from_millis(8))
}

async fn next(socket: &mut Socket, session_timeout: Duration) -> Result<Message> {
    tokio::select! {
        message = socket.receive() => match message {
            Message::HungUp => Err(Error::NoHosts),
            message => Ok(message),
        },
        () = sleep(patience(session_timeout)) => Err(Error::NoHosts),
    }
}

impl SessionInfo {
    pub fn id(&self) -> SessionId {
        SessionId(self.0)
    }
}

impl StateWatcher {
    pub fn peek_state(&self) -> SessionState {
        *self.0.lock().unwrap()
    }
}
