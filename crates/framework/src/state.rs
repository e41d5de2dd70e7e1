//! The connection's state, as users see it.

use std::fmt;

use crate::Changes;

/// Where a [`Client`](crate::Client) stands with the servers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ConnectionState {
    /// There has been no session yet.
    Connecting,
    /// The first session is open.
    Connected,
    /// The connection is down, and the session may yet be saved.
    Suspended,
    /// The connection is back: with the same session, or after [`Lost`](Self::Lost) with a new one.
    Reconnected,
    /// The session is over, and its ephemeral nodes go with it. A new one is on its way.
    Lost,
    /// The client was closed, its credentials were refused, or its task panicked. This is final.
    Closed,
}

impl ConnectionState {
    /// Whether requests can be sent.
    pub fn is_connected(self) -> bool {
        matches!(self, Self::Connected | Self::Reconnected)
    }
}

impl fmt::Display for ConnectionState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// The stream of [`Client::state_changes`](crate::Client::state_changes). It ends after `Closed`.
pub type StateChanges = Changes<ConnectionState>;
