//! TLS for `zookeeper-client`, and a handshake of our own to learn why one of its handshakes failed: that
//! crate reports a bad certificate just as it does a server that is down.

use std::sync::{Arc, Mutex};
use std::{fmt, io};

use futures_rustls::TlsConnector;
use futures_rustls::rustls::crypto::{CryptoProvider, aws_lc_rs};
use futures_rustls::rustls::pki_types::pem::PemObject;
use futures_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use futures_rustls::rustls::{self, AlertDescription, ClientConfig, RootCertStore};
use futures_util::{AsyncReadExt, AsyncWriteExt};

use super::tls::Pem;
use super::{Secret, Tls, invalid, invalid_because};
use crate::hosts::Host;
use crate::platform::zk;
use crate::{Error, Result};

const CA: &str = "TLS authority";
const CERTIFICATE: &str = "TLS certificate";
const KEY: &str = "TLS key";

/// [`Tls`] settings that have been read and checked.
pub(crate) struct Handshaker {
    source: Tls,
    loaded: Mutex<Loaded>,
}

/// The same certificates, for each of the two handshakes.
struct Loaded {
    theirs: zk::TlsOptions,
    ours: Arc<ClientConfig>,
    /// The authorities and our certificate, to tell a renewal by.
    pem: (Secret, Option<Secret>),
}

/// Why a server that takes connections gives no TLS session.
pub(crate) enum Diagnosis {
    /// One side has turned the other down.
    Refusal(String),
    /// It may be a passing fault.
    Doubt(String),
}

impl Handshaker {
    pub(crate) fn new(source: Tls, hosts: &[Host]) -> Result<Self> {
        hosts.iter().try_for_each(Self::check_host)?;
        Ok(Self { loaded: Mutex::new(load(&source)?), source })
    }

    /// Refuses a name on which `zookeeper-client` would panic.
    pub(crate) fn check_host(host: &Host) -> Result<()> {
        match ServerName::try_from(&*host.name) {
            Ok(_) => Ok(()),
            Err(_) => Err(invalid("TLS host", format!("no certificate can name {:?}", host.name))),
        }
    }

    pub(crate) fn options(&self) -> zk::TlsOptions {
        self.loaded.lock().unwrap().theirs.clone()
    }

    /// `None` if TLS is not what is wrong with `host`.
    pub(crate) async fn diagnose(&self, host: &Host) -> Option<Diagnosis> {
        let socket = async_net::TcpStream::connect((&*host.name, host.port)).await.ok()?;
        let name = ServerName::try_from(host.name.clone()).ok()?;
        let connector = TlsConnector::from(self.loaded.lock().unwrap().ours.clone());
        let diagnosis = match connector.connect(name, socket).await {
            Err(error) => self.explain(&error).unwrap_or_else(|| {
                Diagnosis::Doubt(format!("{error} in the TLS handshake: is this the secure port?"))
            }),
            Ok(mut stream) => {
                // In TLS 1.3 the server's verdict on our certificate comes after the handshake.
                let _ = stream.close().await;
                self.explain(&stream.read(&mut [0]).await.err()?)?
            }
        };
        // The files may have been renewed. If they are half written, the next failure reads them again.
        let source = self.source.clone();
        match blocking::unblock(move || load(&source)).await {
            Ok(loaded) => {
                let mut current = self.loaded.lock().unwrap();
                if std::mem::replace(&mut *current, loaded).pem != current.pem {
                    // The verdict was on the old ones.
                    return None;
                }
            }
            Err(error) => tracing::debug!(%error, "cannot read the certificates again"),
        }
        Some(diagnosis)
    }

    fn explain(&self, error: &io::Error) -> Option<Diagnosis> {
        use AlertDescription::*;
        Some(match error.get_ref()?.downcast_ref::<rustls::Error>()? {
            rustls::Error::InvalidCertificate(flaw) => {
                Diagnosis::Refusal(format!("the server's certificate is not trusted: {flaw}"))
            }
            rustls::Error::AlertReceived(
                alert @ (AccessDenied
                | BadCertificate
                | CertificateExpired
                | CertificateRequired
                | CertificateRevoked
                | CertificateUnknown
                | DecryptError
                | HandshakeFailure
                | UnknownCA
                | UnsupportedCertificate),
            ) => Diagnosis::Refusal(match self.source.identity {
                Some(_) => format!("the server refused our certificate or ciphers ({alert:?})"),
                None => {
                    format!("the server wants a client certificate or other ciphers ({alert:?})")
                }
            }),
            other => Diagnosis::Doubt(format!("the TLS handshake failed: {other}")),
        })
    }
}

fn load(tls: &Tls) -> Result<Loaded> {
    let ca = tls.ca.read(CA)?;
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates(&ca));
    let theirs = zk::TlsOptions::new().with_pem_ca(ca.expose());
    let theirs = theirs.map_err(|_| tls.ca.lacks(CA, "certificate"))?;
    let ours = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(|error| invalid_because("TLS provider", "it has no safe protocol version", error))?
        .with_root_certificates(roots);
    let Some((cert_source, key_source)) = &tls.identity else {
        return Ok(Loaded { theirs, ours: ours.with_no_client_auth().into(), pem: (ca, None) });
    };

    // The parsers' own errors are dropped, because they quote lines of the key.
    let (cert, key) = (cert_source.read(CERTIFICATE)?, key_source.read(KEY)?);
    let no_certificate = || cert_source.lacks(CERTIFICATE, "certificate");
    let chain = Some(certificates(&cert)).filter(|chain| !chain.is_empty());
    let chain = chain.ok_or_else(no_certificate)?;
    let private_key = PrivateKeyDer::from_pem_slice(key.expose().as_bytes())
        .map_err(|_| key_source.lacks(KEY, "unencrypted private key"))?;
    let ours = ours
        .with_client_auth_cert(chain, private_key)
        .map_err(|error| invalid_because(KEY, "it does not go with the certificate", error))?;
    let theirs = theirs.with_pem_identity(cert.expose(), key.expose());
    Ok(Loaded { theirs: theirs.map_err(|_| no_certificate())?, ours: ours.into(), pem: (ca, Some(cert)) })
}

/// The process's provider. `zookeeper-client` asks rustls for it too, which panics if none was chosen and
/// two are compiled in, so we choose one unless the application has.
fn provider() -> Arc<CryptoProvider> {
    let ours = aws_lc_rs::default_provider();
    let _ = ours.clone().install_default();
    CryptoProvider::get_default().map_or_else(|| ours.into(), Arc::clone)
}

fn certificates(pem: &Secret) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem.expose().as_bytes()).map_while(Result::ok).collect()
}

impl Pem {
    fn read(&self, setting: &'static str) -> Result<Secret> {
        match self {
            Self::File(path) => Secret::read(setting, path),
            Self::Text(text) => Ok(Secret::from_line(text.expose())),
        }
    }

    fn lacks(&self, setting: &'static str, what: &str) -> Error {
        match self {
            Self::File(path) => invalid(setting, format!("{path:?} holds no {what} in PEM form")),
            Self::Text(_) => invalid(setting, format!("the text holds no {what} in PEM form")),
        }
    }
}

impl fmt::Debug for Handshaker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.fmt(f)
    }
}
