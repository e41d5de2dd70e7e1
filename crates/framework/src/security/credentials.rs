//! What a client authenticates with.

use std::fmt;

use super::{Secret, invalid, missing_feature};
use crate::Result;
use crate::platform::zk;

/// The server keeps the user's name in each node's ACL, and SASL's messages have 4 KiB in all.
const MAX_BYTES: usize = 1024;

/// How a client proves who it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum AuthScheme {
    /// ZooKeeper's `digest` scheme, which needs no set-up on the server. The password is sent as it is,
    /// so use TLS. A wrong one is just another identity, which gets [`NoAuth`](crate::Error::NoAuth).
    #[default]
    Digest,
    /// SASL with DIGEST-MD5, against the users in the server's JAAS file. It needs the feature `sasl`.
    Sasl,
    /// SASL with GSSAPI, which uses the process's Kerberos ticket. It needs the feature `kerberos`.
    Kerberos,
}

/// What a client authenticates with, on every connection of every session.
#[derive(Clone, PartialEq, Eq)]
pub struct Credentials(Kind);

#[derive(Clone, PartialEq, Eq)]
enum Kind {
    Digest(Login),
    Sasl(Login),
    Kerberos { service: String },
}

#[derive(Clone, PartialEq, Eq)]
struct Login {
    user: String,
    password: Secret,
}

impl Credentials {
    /// Credentials for [`AuthScheme::Digest`].
    pub fn digest(user: impl Into<String>, password: impl Into<Secret>) -> Self {
        Self(Kind::Digest(Login { user: user.into(), password: password.into() }))
    }

    /// Credentials for [`AuthScheme::Sasl`].
    pub fn sasl(user: impl Into<String>, password: impl Into<Secret>) -> Self {
        Self(Kind::Sasl(Login { user: user.into(), password: password.into() }))
    }

    /// Credentials for [`AuthScheme::Kerberos`], for servers whose principals are `zookeeper/HOST`.
    ///
    /// Each connection takes its ticket from the credential cache that `kinit` fills. If `KRB5_CLIENT_KTNAME`
    /// names a keytab, tickets are obtained from that as they are needed.
    pub fn kerberos() -> Self {
        Self::kerberos_for("zookeeper")
    }

    /// As [`kerberos`](Self::kerberos), for servers with other principals.
    ///
    /// `service` is their first part, such as `zk`, or a whole principal, such as `zk/_HOST@EXAMPLE.COM`.
    /// In that, `_HOST` stands for the name of the server that is being connected to.
    pub fn kerberos_for(service: impl Into<String>) -> Self {
        Self(Kind::Kerberos { service: service.into() })
    }

    pub(crate) fn scheme(&self) -> AuthScheme {
        match self.0 {
            Kind::Digest(_) => AuthScheme::Digest,
            Kind::Sasl(_) => AuthScheme::Sasl,
            Kind::Kerberos { .. } => AuthScheme::Kerberos,
        }
    }

    #[cfg(feature = "kerberos")]
    pub(crate) fn kerberos_service(&self) -> Option<&str> {
        match &self.0 {
            Kind::Kerberos { service } => Some(service),
            Kind::Digest(_) | Kind::Sasl(_) => None,
        }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        match &self.0 {
            Kind::Sasl(_) if !cfg!(feature = "sasl") => Err(missing_feature("credentials", "sasl")),
            Kind::Kerberos { .. } if !cfg!(feature = "kerberos") => {
                Err(missing_feature("credentials", "kerberos"))
            }
            Kind::Digest(login) | Kind::Sasl(login) => login.validate(),
            Kind::Kerberos { service } => validate_service(service),
        }
    }

    pub(crate) fn present(&self, connector: zk::Connector) -> zk::Connector {
        match &self.0 {
            Kind::Digest(Login { user, password }) => {
                connector.with_auth("digest", format!("{user}:{}", password.expose()).as_bytes())
            }
            #[cfg(feature = "sasl")]
            Kind::Sasl(Login { user, password }) => {
                connector.with_sasl(zk::SaslOptions::digest_md5(user.clone(), password.expose().to_owned()))
            }
            #[cfg(feature = "kerberos")]
            Kind::Kerberos { .. } => connector.with_sasl(zk::SaslOptions::gssapi()),
            #[cfg(not(all(feature = "sasl", feature = "kerberos")))]
            _ => unreachable!("`validate` refuses a scheme whose feature is missing"),
        }
    }

    /// Someone may have given `user:password` as the user.
    pub(crate) fn shown_user(user: &str) -> &str {
        user.split(':').next().unwrap_or_default()
    }
}

impl Login {
    fn validate(&self) -> Result<()> {
        let (user, password) = (&self.user, self.password.expose());
        let reason = if user.is_empty() || password.is_empty() {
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
}

fn validate_service(service: &str) -> Result<()> {
    let is_odd = |c: char| c.is_whitespace() || c.is_control();
    if service.is_empty() || service.len() > MAX_BYTES || service.contains(is_odd) {
        let reason = "write a name such as zookeeper or zookeeper/_HOST@REALM, in 1,024 bytes with no spaces";
        return Err(invalid("Kerberos service", reason));
    }
    Ok(())
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (field, name) = match &self.0 {
            Kind::Digest(login) | Kind::Sasl(login) => ("user", Self::shown_user(&login.user)),
            Kind::Kerberos { service } => ("service", service.as_str()),
        };
        f.debug_struct("Credentials")
            .field("scheme", &self.scheme())
            .field(field, &name)
            .finish_non_exhaustive()
    }
}
