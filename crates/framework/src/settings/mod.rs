//! A client's checked settings, the limits that follow from them, and what the servers have made of them.

mod host_list;
mod limits;
mod refusals;

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::watch;

pub(crate) use self::host_list::{HostList, Source};
pub use self::limits::MAX_REQUEST_BYTES;
use self::refusals::Refusals;
use crate::security::AclProvider;
use crate::{Credentials, Error, RetryPolicy};

/// Settings that have passed their checks.
#[derive(Debug)]
pub(crate) struct Settings {
    pub(crate) hosts: watch::Sender<HostList>,
    pub(crate) follows_ensemble: bool,
    pub(crate) chroot: String,
    pub(crate) session_timeout: Duration,
    pub(crate) connection_timeout: Duration,
    pub(crate) retry_policy: RetryPolicy,
    pub(crate) jute_maxbuffer: usize,
    pub(crate) credentials: Option<Credentials>,
    #[cfg(feature = "kerberos")]
    pub(crate) kerberos: Option<crate::security::Kerberos>,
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
        let hosts = self.hosts.borrow().all();
        let refusals = self.refusals.lock().unwrap();
        refusals.latest.clone().unwrap_or_else(|| {
            let hosts = hosts.iter().map(|host| refusals.describe(host)).collect::<Vec<_>>().join(", ");
            Error::Unreachable { hosts, timeout: self.connection_timeout }
        })
    }
}
