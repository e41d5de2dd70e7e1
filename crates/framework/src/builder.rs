//! A client's settings, and their checks.

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::watch;

use crate::security::{self, AclProvider};
use crate::settings::{HostList, Settings};
use crate::{Acl, Client, Credentials, Error, Permission, Result, RetryPolicy, Tls, hosts};

/// The settings of a [`Client`] to be. Each has a default.
#[derive(Clone, Debug)]
#[must_use]
pub struct ClientBuilder {
    connect_string: String,
    follow_ensemble: bool,
    namespace: Option<String>,
    session_timeout: Duration,
    connection_timeout: Duration,
    retry_policy: RetryPolicy,
    jute_maxbuffer: usize,
    credentials: Option<Credentials>,
    tls: Option<Tls>,
    acl: Option<AclProvider>,
}

impl Client {
    /// Starts on the settings for a client of `host:port,host:port/chroot`. Ports default to 2181.
    pub fn builder(connect_string: impl Into<String>) -> ClientBuilder {
        ClientBuilder::new(connect_string.into())
    }
}

impl ClientBuilder {
    fn new(connect_string: String) -> Self {
        Self {
            connect_string,
            follow_ensemble: false,
            namespace: None,
            session_timeout: Duration::from_secs(30),
            connection_timeout: Duration::from_secs(15),
            retry_policy: RetryPolicy::default(),
            jute_maxbuffer: 0xf_ffff,
            credentials: None,
            tls: None,
            acl: None,
        }
    }

    /// Learns the servers from `/zookeeper/config`, and keeps up as the ensemble is reconfigured. The hosts of
    /// the connect string stay in use as a fallback. Default: off.
    ///
    /// Turn it on only if the addresses in the servers' own configuration lead to them from this client too.
    pub fn follow_ensemble(self, follow_ensemble: bool) -> Self {
        Self { follow_ensemble, ..self }
    }

    /// Puts every path under `/namespace`, which is created when it is first needed. An empty one is refused.
    /// Default: none.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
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

    /// The servers' `jute.maxbuffer`, if it has been changed. The size of a request and the number of a
    /// session's ephemeral nodes are limited by it. Default: ZooKeeper's own, 1,048,575.
    pub fn jute_maxbuffer(self, bytes: usize) -> Self {
        Self { jute_maxbuffer: bytes, ..self }
    }

    /// Authenticates every connection, and changes the default [`acl`](Self::acl) to the creator alone.
    /// Default: none.
    pub fn credentials(self, credentials: Credentials) -> Self {
        Self { credentials: Some(credentials), ..self }
    }

    /// Connects over TLS, which needs the feature `tls`. Default: plain TCP.
    ///
    /// If the process has no default rustls `CryptoProvider` when the client starts, aws-lc becomes it.
    pub fn tls(self, tls: Tls) -> Self {
        Self { tls: Some(tls), ..self }
    }

    /// The ACL of every node that the client creates. Default: everything is allowed to the creator if
    /// there are [`credentials`](Self::credentials), and to anyone if not.
    pub fn acl(self, acl: impl IntoIterator<Item = Acl>) -> Self {
        let acl: Vec<_> = acl.into_iter().collect();
        self.acl_provider(move |_| acl.clone())
    }

    /// Chooses the ACL of each node that the client creates: parents, the namespace and the chroot too.
    ///
    /// `provider` gets the server's full path, without the number of a sequential node. It must not block.
    ///
    /// ```
    /// use zookeeper_framework::{Acl, Client, Permission};
    ///
    /// let builder = Client::builder("zk1/apps").namespace("shop").acl_provider(|path| match path {
    ///     "/apps" => vec![Acl::anyone(Permission::READ | Permission::CREATE)],
    ///     _ => vec![Acl::creator(Permission::ALL)],
    /// });
    /// ```
    pub fn acl_provider(self, provider: impl Fn(&str) -> Vec<Acl> + Send + Sync + 'static) -> Self {
        Self { acl: Some(AclProvider::new(provider)), ..self }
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
    /// A setting is invalid. The error names it and the cause. Or [`Error::Forked`].
    pub fn start(self) -> Result<Client> {
        if crate::background::is_forked() {
            return Err(Error::Forked);
        }
        let (hosts, chroot) = hosts::parse(&self.connect_string)?;
        check_timeout("session timeout", self.session_timeout)?;
        check_timeout("connection timeout", self.connection_timeout)?;
        check_jute_maxbuffer(self.jute_maxbuffer)?;
        self.retry_policy.validate()?;
        self.credentials.as_ref().map_or(Ok(()), Credentials::validate)?;
        if self.tls.is_some() && !cfg!(feature = "tls") {
            return Err(security::missing_feature("TLS settings", "tls"));
        }
        // A certificate alone does not close the ACL: replicas often have one each, and must share locks.
        let allow = if self.credentials.is_some() { Acl::creator } else { Acl::anyone };
        let settings = Settings {
            #[cfg(feature = "tls")]
            tls: self.tls.map(|tls| security::Handshaker::new(tls, &hosts)).transpose()?,
            #[cfg(feature = "kerberos")]
            kerberos: self
                .credentials
                .as_ref()
                .and_then(Credentials::kerberos_service)
                .map(security::Kerberos::new),
            hosts: watch::Sender::new(HostList::new(hosts)),
            follows_ensemble: self.follow_ensemble,
            chroot,
            session_timeout: self.session_timeout,
            connection_timeout: self.connection_timeout,
            retry_policy: self.retry_policy,
            jute_maxbuffer: self.jute_maxbuffer,
            credentials: self.credentials,
            acl: self.acl.unwrap_or_else(|| AclProvider::new(move |_| vec![allow(Permission::ALL)])),
            refusals: Mutex::default(),
        };
        Client::start(settings, self.namespace.as_deref())
    }
}

/// The protocol counts time in milliseconds, in an `i32`.
fn check_timeout(setting: &'static str, timeout: Duration) -> Result<()> {
    match i32::try_from(timeout.as_millis()) {
        Ok(1..) => Ok(()),
        _ => Err(Error::InvalidSetting {
            setting,
            reason: format!("{timeout:?} is not between 1 ms and 24 days"),
            source: None,
        }),
    }
}

/// The server keeps it in an `int`. Below 4 KiB, not even a SASL exchange is sure to fit.
fn check_jute_maxbuffer(bytes: usize) -> Result<()> {
    match i32::try_from(bytes) {
        Ok(4096..) => Ok(()),
        _ => Err(Error::InvalidSetting {
            setting: "jute_maxbuffer",
            reason: format!("{bytes} is not between 4096 and {} bytes", i32::MAX),
            source: None,
        }),
    }
}
