//! Who the client is, whom it trusts, and who may use the nodes that it creates.

mod acl;
mod credentials;
#[cfg(feature = "tls")]
mod handshake;
mod secret;
mod tls;

pub use self::acl::Acl;
pub(crate) use self::acl::AclProvider;
pub use self::credentials::{AuthScheme, Credentials};
#[cfg(feature = "tls")]
pub(crate) use self::handshake::{Diagnosis, Handshaker};
pub use self::secret::Secret;
pub use self::tls::Tls;
use crate::Error;

pub(crate) fn invalid(setting: &'static str, reason: impl Into<String>) -> Error {
    Error::InvalidSetting { setting, reason: reason.into() }
}

pub(crate) fn missing_feature(setting: &'static str, feature: &str) -> Error {
    invalid(setting, format!("this program was built without the cargo feature `{feature}`"))
}
