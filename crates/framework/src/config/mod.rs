//! Settings as data: from a file, the environment or flags.

mod env;
mod file;
mod parse;
mod retry;
mod table;
mod text;

use std::path::PathBuf;
use std::time::Duration;

pub use self::parse::parse_duration;
pub use self::retry::{RetryConfig, RetryKind};
use crate::error::Result;
use crate::security::invalid;
use crate::{Acl, AuthScheme, Client, ClientBuilder, Credentials, Secret, Tls};

/// A client's settings, read with serde or [from the environment](Self::from_env). What is `None` keeps
/// the default of [`ClientBuilder`].
///
/// ```no_run
/// use zookeeper_framework::Config;
///
/// # async fn example(file: Config) -> zookeeper_framework::Result<()> {
/// let client = Config::from_env()?.or(file).builder()?.connect().await?;
/// # Ok(()) }
/// ```
///
/// Deserializing needs a self-describing format, such as TOML, JSON or YAML. Its errors name the key and
/// never hold a password. A parser may add one by quoting the file: print `toml`'s errors by `message()`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    /// The connect string, as in `zk1:2181,zk2:2181/chroot`. It has no default.
    pub hosts: Option<String>,
    /// See [`ClientBuilder::follow_ensemble`].
    pub follow_ensemble: Option<bool>,
    /// See [`ClientBuilder::namespace`].
    pub namespace: Option<String>,
    /// See [`ClientBuilder::session_timeout`].
    pub session_timeout: Option<Duration>,
    /// See [`ClientBuilder::connection_timeout`].
    pub connection_timeout: Option<Duration>,
    /// See [`ClientBuilder::jute_maxbuffer`].
    pub jute_maxbuffer: Option<usize>,
    /// See [`ClientBuilder::retry_policy`].
    pub retry: Option<RetryConfig>,
    /// See [`ClientBuilder::credentials`].
    pub credentials: Option<CredentialsConfig>,
    /// See [`ClientBuilder::tls`].
    pub tls: Option<TlsConfig>,
    /// See [`ClientBuilder::acl`].
    pub acl: Option<Vec<Acl>>,
}

/// The `credentials` table of a [`Config`]. Except with Kerberos it needs a user, and a password or a file
/// but not both.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct CredentialsConfig {
    /// How the client proves who it is. Default: [`AuthScheme::Digest`].
    pub scheme: Option<AuthScheme>,
    /// The user's name.
    pub user: Option<String>,
    /// The password.
    pub password: Option<Secret>,
    /// A file that holds the password. See [`Secret::from_file`].
    pub password_file: Option<PathBuf>,
    /// With Kerberos, the servers' service name or principal. See [`Credentials::kerberos_for`].
    pub service: Option<String>,
}

impl std::fmt::Debug for CredentialsConfig {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("CredentialsConfig")
            .field("scheme", &self.scheme)
            .field("user", &self.user.as_deref().map(crate::Credentials::shown_user))
            .field("password", &self.password)
            .field("password_file", &self.password_file)
            .field("service", &self.service)
            .finish()
    }
}

/// The `tls` table of a [`Config`], whose presence turns TLS on. The files are PEM.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TlsConfig {
    /// The authorities that may sign a server's certificate. Required.
    pub ca_file: Option<PathBuf>,
    /// The client's certificate chain, for mutual TLS.
    pub cert_file: Option<PathBuf>,
    /// The private key of that certificate.
    pub key_file: Option<PathBuf>,
}

impl Config {
    /// Takes from `fallback` whatever is not set here, as in `flags.or(environment).or(file)`.
    ///
    /// Tables are merged key by key. A password and a password file count as one setting. A retry policy
    /// takes nothing from one of another kind, and neither do credentials whose scheme has no use for it.
    #[must_use]
    pub fn or(self, fallback: Self) -> Self {
        Self {
            hosts: self.hosts.or(fallback.hosts),
            follow_ensemble: self.follow_ensemble.or(fallback.follow_ensemble),
            namespace: self.namespace.or(fallback.namespace),
            session_timeout: self.session_timeout.or(fallback.session_timeout),
            connection_timeout: self.connection_timeout.or(fallback.connection_timeout),
            jute_maxbuffer: self.jute_maxbuffer.or(fallback.jute_maxbuffer),
            retry: merge(self.retry, fallback.retry, RetryConfig::or),
            credentials: merge(self.credentials, fallback.credentials, CredentialsConfig::or),
            tls: merge(self.tls, fallback.tls, TlsConfig::or),
            acl: self.acl.or(fallback.acl),
        }
    }

    /// A builder with these settings. The password file is read now.
    ///
    /// # Errors
    /// [`Error::InvalidSetting`](crate::Error::InvalidSetting) if a setting is missing or contradicts
    /// another, or the file cannot be read. [`ClientBuilder::start`] checks the rest.
    pub fn builder(&self) -> Result<ClientBuilder> {
        let mut builder = Client::builder(required(&self.hosts, "hosts")?);
        if let Some(follow) = self.follow_ensemble {
            builder = builder.follow_ensemble(follow);
        }
        // A file, a variable or a flag has no other way to say "none".
        if let Some(namespace) =
            self.namespace.as_ref().filter(|text| crate::path::prefix(text).as_deref() != Ok(""))
        {
            builder = builder.namespace(namespace);
        }
        if let Some(timeout) = self.session_timeout {
            builder = builder.session_timeout(timeout);
        }
        if let Some(timeout) = self.connection_timeout {
            builder = builder.connection_timeout(timeout);
        }
        if let Some(bytes) = self.jute_maxbuffer {
            builder = builder.jute_maxbuffer(bytes);
        }
        if let Some(retry) = &self.retry {
            builder = builder.retry_policy(retry.to_policy()?);
        }
        if let Some(credentials) = &self.credentials {
            builder = builder.credentials(credentials.to_credentials()?);
        }
        if let Some(tls) = &self.tls {
            builder = builder.tls(tls.to_tls()?);
        }
        if let Some(acl) = &self.acl {
            builder = builder.acl(acl.clone());
        }
        Ok(builder)
    }
}

impl CredentialsConfig {
    fn or(self, fallback: Self) -> Self {
        let fallback = match self.scheme {
            Some(AuthScheme::Kerberos) => Self { service: fallback.service, ..Self::default() },
            Some(_) => Self { service: None, ..fallback },
            None => fallback,
        };
        let (password, password_file) = match (self.password, self.password_file) {
            (None, None) => (fallback.password, fallback.password_file),
            ours => ours,
        };
        let (scheme, user) = (self.scheme.or(fallback.scheme), self.user.or(fallback.user));
        Self { scheme, user, password, password_file, service: self.service.or(fallback.service) }
    }

    fn to_credentials(&self) -> Result<Credentials> {
        let credentials = match self.scheme.unwrap_or_default() {
            AuthScheme::Kerberos => return self.to_kerberos(),
            _ if self.service.is_some() => {
                return Err(invalid("credentials", "a service is set, but the scheme is not kerberos"));
            }
            AuthScheme::Digest => Credentials::digest,
            AuthScheme::Sasl => Credentials::sasl,
        };
        let user = required(&self.user, "credentials.user")?;
        let password = match (&self.password, &self.password_file) {
            (Some(_), Some(_)) => {
                return Err(invalid("credentials", "give password or password_file, not both"));
            }
            (None, Some(file)) => Secret::from_file(file)?,
            (password, None) => required(password, "credentials.password")?.clone(),
        };
        Ok(credentials(user, password))
    }

    fn to_kerberos(&self) -> Result<Credentials> {
        if self.user.is_some() || self.password.is_some() || self.password_file.is_some() {
            return Err(invalid(
                "credentials",
                "Kerberos takes no user or password: the ticket says who you are",
            ));
        }
        Ok(self.service.as_ref().map_or_else(Credentials::kerberos, Credentials::kerberos_for))
    }
}

impl TlsConfig {
    fn or(self, fallback: Self) -> Self {
        Self {
            ca_file: self.ca_file.or(fallback.ca_file),
            cert_file: self.cert_file.or(fallback.cert_file),
            key_file: self.key_file.or(fallback.key_file),
        }
    }

    fn to_tls(&self) -> Result<Tls> {
        let tls = Tls::with_ca_file(required(&self.ca_file, "tls.ca_file")?);
        if self.cert_file.is_none() && self.key_file.is_none() {
            return Ok(tls);
        }
        let cert_file = required(&self.cert_file, "tls.cert_file")?;
        Ok(tls.identity_files(cert_file, required(&self.key_file, "tls.key_file")?))
    }
}

fn merge<T>(ours: Option<T>, fallback: Option<T>, or: fn(T, T) -> T) -> Option<T> {
    match (ours, fallback) {
        (Some(ours), Some(fallback)) => Some(or(ours, fallback)),
        (ours, fallback) => ours.or(fallback),
    }
}

fn required<'a, T>(value: &'a Option<T>, key: &'static str) -> Result<&'a T> {
    value.as_ref().ok_or_else(|| {
        let variable = key.trim_start_matches("credentials.").replace('.', "_").to_uppercase();
        invalid("configuration", format!("{key} ({}{variable}) is not set", env::PREFIX))
    })
}
