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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Client, ClientBuilder};

    fn asks_for(feature: &str, configure: fn(ClientBuilder) -> ClientBuilder) -> bool {
        let error = configure(Client::builder("127.0.0.1:1")).start().unwrap_err();
        error.to_string().contains(&format!("feature `{feature}`"))
    }

    #[test]
    fn a_feature_is_asked_for_by_name_if_it_is_missing() {
        let tls = asks_for("tls", |builder| builder.tls(Tls::with_ca_pem("")));
        let sasl = asks_for("sasl", |builder| builder.credentials(Credentials::sasl("", "")));
        assert_eq!((tls, sasl), (!cfg!(feature = "tls"), !cfg!(feature = "sasl")));
    }
}
