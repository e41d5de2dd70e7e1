//! A user and a password.

use std::fmt;

use super::{Secret, invalid, missing_feature};
use crate::Result;
use crate::platform::zk;

/// The server keeps the user's name in each node's ACL, and SASL's messages have 4 KiB in all.
const MAX_BYTES: usize = 1024;

/// How a password is presented to the server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum AuthScheme {
    /// ZooKeeper's `digest` scheme, which needs no set-up on the server. The password is sent as it is,
    /// so use TLS. A wrong one is just another identity, which gets [`NoAuth`](crate::Error::NoAuth).
    #[default]
    Digest,
    /// SASL with DIGEST-MD5, against the users in the server's JAAS file. It needs the feature `sasl`.
    Sasl,
}

/// What a client authenticates with, on every connection of every session.
#[derive(Clone, PartialEq, Eq)]
pub struct Credentials {
    pub(crate) scheme: AuthScheme,
    user: String,
    password: Secret,
}

impl Credentials {
    /// Credentials for [`AuthScheme::Digest`].
    pub fn digest(user: impl Into<String>, password: impl Into<Secret>) -> Self {
        Self::new(AuthScheme::Digest, user, password)
    }

    /// Credentials for [`AuthScheme::Sasl`].
    pub fn sasl(user: impl Into<String>, password: impl Into<Secret>) -> Self {
        Self::new(AuthScheme::Sasl, user, password)
    }

    pub(crate) fn new(scheme: AuthScheme, user: impl Into<String>, password: impl Into<Secret>) -> Self {
        Self { scheme, user: user.into(), password: password.into() }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let (user, password) = (&self.user, self.password.expose());
        let reason = if self.scheme == AuthScheme::Sasl && !cfg!(feature = "sasl") {
            return Err(missing_feature("credentials", "sasl"));
        } else if user.is_empty() || password.is_empty() {
            "neither the user nor the password may be empty"
        } else if user.len().max(password.len()) > MAX_BYTES {
            "the user and the password may have 1,024 bytes each"
        } else if user.contains([':', '"', '\\']) || user.contains(char::is_control) {
            // A colon would end the name in the digest scheme, and SASL's quoting is not done for us.
            "the user may not contain a colon, a quote, a backslash or a control character"
        } else {
            return Ok(());
        };
        Err(invalid("credentials", reason))
    }

    pub(crate) fn present(&self, connector: zk::Connector) -> zk::Connector {
        let (user, password) = (&self.user, self.password.expose());
        #[cfg(feature = "sasl")]
        if self.scheme == AuthScheme::Sasl {
            return connector.with_sasl(zk::SaslOptions::digest_md5(user.clone(), password.to_owned()));
        }
        connector.with_auth("digest", format!("{user}:{password}").as_bytes())
    }

    /// Someone may have given `user:password` as the user.
    pub(crate) fn shown_user(user: &str) -> &str {
        user.split(':').next().unwrap_or_default()
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials")
            .field("scheme", &self.scheme)
            .field("user", &Self::shown_user(&self.user))
            .finish_non_exhaustive()
    }
}
