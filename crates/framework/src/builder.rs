//! A client's settings, and their checks.

use std::time::Duration;

use crate::hosts::{self, Host};
use crate::{Client, Error, Result, RetryPolicy};

/// The settings of a [`Client`] to be. Each has a default.
#[derive(Clone, Debug)]
#[must_use]
pub struct ClientBuilder {
    connect_string: String,
    namespace: String,
    session_timeout: Duration,
    connection_timeout: Duration,
    retry_policy: RetryPolicy,
}

/// Settings that have passed their checks.
#[derive(Debug)]
pub(crate) struct Settings {
    pub(crate) hosts: Vec<Host>,
    pub(crate) chroot: String,
    pub(crate) session_timeout: Duration,
    pub(crate) connection_timeout: Duration,
    pub(crate) retry_policy: RetryPolicy,
}

impl ClientBuilder {
    pub(crate) fn new(connect_string: String) -> Self {
        Self {
            connect_string,
            namespace: String::new(),
            session_timeout: Duration::from_secs(30),
            connection_timeout: Duration::from_secs(15),
            retry_policy: RetryPolicy::default(),
        }
    }

    /// Puts every path under `/namespace`, which is created when it is first needed. Default: none.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), ..self }
    }

    /// How long the servers keep the locks of a client that has gone silent. Default: 30 s.
    ///
    /// The server has the last word, and usually allows 4 to 40 s: see [`Client::session_timeout`].
    pub fn session_timeout(self, session_timeout: Duration) -> Self {
        Self { session_timeout, ..self }
    }

    /// How long [`connect`](Self::connect), and each attempt of an operation, waits for a connection.
    /// Default: 15 s.
    pub fn connection_timeout(self, connection_timeout: Duration) -> Self {
        Self { connection_timeout, ..self }
    }

    /// How operations are retried. Default: [`RetryPolicy::default`].
    pub fn retry_policy(self, retry_policy: RetryPolicy) -> Self {
        Self { retry_policy, ..self }
    }

    /// Connects, and returns once there is a session.
    ///
    /// # Errors
    /// Those of [`start`](Self::start), [`Error::AuthFailed`], and [`Error::Unreachable`] after the
    /// connection timeout.
    pub async fn connect(self) -> Result<Client> {
        let client = self.start()?;
        let settings = &client.connection().settings;
        crate::background::timeout(settings.connection_timeout, client.connected())
            .await
            .ok_or_else(|| settings.unreachable())??;
        Ok(client)
    }

    /// Returns at once and connects in the background, for as long as that takes. It suits a service that
    /// may start before ZooKeeper does; [`Client::connected`] waits for the first session.
    ///
    /// # Errors
    /// A setting is invalid. The error names it and the cause.
    pub fn start(self) -> Result<Client> {
        let Self { connect_string, namespace, session_timeout, connection_timeout, retry_policy } =
            self;
        let (hosts, chroot) = hosts::parse(&connect_string)?;
        check_timeout("session timeout", session_timeout)?;
        check_timeout("connection timeout", connection_timeout)?;
        retry_policy.validate()?;
        Client::start(
            Settings { hosts, chroot, session_timeout, connection_timeout, retry_policy },
            &namespace,
        )
    }
}

impl Settings {
    pub(crate) fn unreachable(&self) -> Error {
        let hosts = self.hosts.iter().map(Host::to_string).collect::<Vec<_>>().join(", ");
        Error::Unreachable { hosts, timeout: self.connection_timeout }
    }
}

/// The protocol counts time in milliseconds, in an `i32`.
fn check_timeout(setting: &'static str, timeout: Duration) -> Result<()> {
    match i32::try_from(timeout.as_millis()) {
        Ok(1..) => Ok(()),
        _ => Err(Error::InvalidSetting {
            setting,
            reason: format!("{timeout:?} is not between 1 ms and 24 days"),
        }),
    }
}
