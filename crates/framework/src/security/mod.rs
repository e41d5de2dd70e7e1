//! Who the client is, whom it trusts, and who may use the nodes that it creates.

mod acl;
mod credentials;
#[cfg(feature = "kerberos")]
mod gssapi;
#[cfg(feature = "tls")]
mod handshake;
#[cfg(feature = "kerberos")]
mod kerberos;
mod secret;
mod tls;

pub use self::acl::Acl;
pub(crate) use self::acl::AclProvider;
pub use self::credentials::{AuthScheme, Credentials};
#[cfg(feature = "kerberos")]
pub(crate) use self::gssapi::{Exchange, presenting};
#[cfg(feature = "tls")]
pub(crate) use self::handshake::{Diagnosis, Handshaker};
#[cfg(feature = "kerberos")]
pub(crate) use self::kerberos::{Kerberos, NoTicket};
pub use self::secret::Secret;
pub use self::tls::Tls;
use crate::{Error, ErrorSource};

pub(crate) fn invalid(setting: &'static str, reason: impl Into<String>) -> Error {
    Error::InvalidSetting { setting, reason: reason.into(), source: None }
}

/// As [`invalid`], with the error that showed it.
fn invalid_because(setting: &'static str, reason: &str, source: impl Into<ErrorSource>) -> Error {
    let source = source.into();
    Error::InvalidSetting { setting, reason: format!("{reason}: {}", &*source), source: Some(source) }
}

pub(crate) fn missing_feature(setting: &'static str, feature: &str) -> Error {
    invalid(setting, format!("this program was built without the cargo feature `{feature}`"))
}
