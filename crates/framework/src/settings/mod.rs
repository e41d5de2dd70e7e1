//! A client's checked settings, the limits that follow from them, and what the servers have made of them.

mod limits;
mod refusals;

use std::sync::Mutex;
use std::time::Duration;

pub use self::limits::MAX_REQUEST_BYTES;
use self::refusals::Refusals;
use crate::hosts::Host;
use crate::security::AclProvider;
use crate::{Credentials, Error, RetryPolicy};

/// Settings that have passed their checks.
#[derive(Debug)]
pub(crate) struct Settings {
    pub(crate) hosts: Vec<Host>,
    pub(crate) chroot: String,
    pub(crate) session_timeout: Duration,
    pub(crate) connection_timeout: Duration,
    pub(crate) retry_policy: RetryPolicy,
    pub(crate) jute_maxbuffer: usize,
    pub(crate) credentials: Option<Credentials>,
    #[cfg(feature = "tls")]
    pub(crate) tls: Option<crate::security::Handshaker>,
    pub(crate) acl: AclProvider,
    /// What the servers have made of these settings.
    pub(crate) refusals: Mutex<Refusals>,
}

impl Settings {
    pub(crate) fn uses_tls(&self) -> bool {
        #[cfg(feature = "tls")]
        return self.tls.is_some();
        #[cfg(not(feature = "tls"))]
        false
    }

    /// Why there is no connection, as far as is known.
    pub(crate) fn unreachable(&self) -> Error {
        let refusals = self.refusals.lock().unwrap();
        refusals.latest.clone().unwrap_or_else(|| {
            let hosts = self.hosts.iter().map(|host| refusals.describe(host)).collect::<Vec<_>>().join(", ");
            Error::Unreachable { hosts, timeout: self.connection_timeout }
        })
    }
}
