//! The certificates of a TLS connection, and where they come from.

use std::path::PathBuf;

use super::Secret;

/// Whom a client trusts and, for mutual TLS, who it is. Connecting with it needs the feature `tls`.
///
/// A server's certificate must name the host as the connect string does. Files are read when the client
/// starts, and again after a failed handshake, so renewed certificates need no restart.
///
/// ```
/// use zookeeper_framework::{Client, Tls};
///
/// let tls = Tls::with_ca_file("ca.pem").identity_files("client.pem", "client.key");
/// let builder = Client::builder("zk1:2281").tls(tls);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Tls {
    pub(super) ca: Pem,
    /// A certificate chain and its key.
    pub(super) identity: Option<(Pem, Pem)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Pem {
    File(PathBuf),
    Text(Secret),
}

impl Tls {
    /// Trusts the authorities in a PEM file, and no others.
    pub fn with_ca_file(path: impl Into<PathBuf>) -> Self {
        Self { ca: Pem::File(path.into()), identity: None }
    }

    /// Trusts the authorities in PEM text, and no others.
    pub fn with_ca_pem(pem: impl Into<Secret>) -> Self {
        Self { ca: Pem::Text(pem.into()), identity: None }
    }

    /// Presents the certificate chain in one PEM file, with the unencrypted key in another or the same.
    pub fn identity_files(self, cert: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        Self { identity: Some((Pem::File(cert.into()), Pem::File(key.into()))), ..self }
    }

    /// As [`identity_files`](Self::identity_files), from PEM text.
    pub fn identity_pem(self, cert: impl Into<Secret>, key: impl Into<Secret>) -> Self {
        Self { identity: Some((Pem::Text(cert.into()), Pem::Text(key.into()))), ..self }
    }
}
