//! Throwaway certificates, and servers that use them.

use std::path::{Path, PathBuf};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;
use zookeeper_recipes::Tls;
use zookeeper_testkit::{Builder, Port, Server, eventually};

/// A certificate authority, with a directory for what it issues.
pub(super) struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    directory: TempDir,
}

/// A server with a TLS port beside its plain one.
pub(super) struct Secure {
    pub(super) server: Server,
    pub(super) port: Port,
}

impl Authority {
    pub(super) fn new(name: &str) -> Self {
        let mut params = subject(name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let authority = Self { issuer, directory: TempDir::new().unwrap() };
        std::fs::write(authority.file("ca"), authority.issuer.pem()).unwrap();
        authority
    }

    pub(super) fn file(&self, name: &str) -> PathBuf {
        self.directory.path().join(format!("{name}.pem"))
    }

    /// Writes one file with a new key and its certificate, for `CN=name` at 127.0.0.1.
    pub(super) fn issue(&self, name: &str) -> PathBuf {
        self.sign(name, subject(name))
    }

    pub(super) fn issue_expired(&self, name: &str) -> PathBuf {
        let mut params = subject(name);
        params.not_after = rcgen::date_time_ymd(2001, 1, 1);
        self.sign(name, params)
    }

    fn sign(&self, name: &str, params: CertificateParams) -> PathBuf {
        let key = KeyPair::generate().unwrap();
        let certificate = params.signed_by(&key, &self.issuer).unwrap();
        std::fs::write(self.file(name), key.serialize_pem() + &certificate.pem()).unwrap();
        self.file(name)
    }

    pub(super) fn trust(&self) -> Tls {
        Tls::with_ca_file(self.file("ca"))
    }

    /// Trusts this authority, and presents the key and certificate in `identity`.
    pub(super) fn trust_as(&self, identity: &Path) -> Tls {
        self.trust().identity_files(identity, identity)
    }

    /// Starts a server that requires a client certificate, unless `server` says otherwise.
    pub(super) async fn serve(&self, server: Builder<Server>) -> Secure {
        let port = Port::reserve();
        let server = server
            // Debian installs this jar with the server, but leaves it off the classpath.
            .classpath("/usr/share/java/netty-codec.jar")
            .setting("secureClientPort", port.number())
            .setting("serverCnxnFactory", "org.apache.zookeeper.server.NettyServerCnxnFactory")
            .setting("ssl.keyStore.location", self.issue("server").display())
            .setting("ssl.trustStore.location", self.file("ca").display());
        let secure = Secure { server: server.start().await, port };
        let listens = async || tokio::net::TcpStream::connect(secure.port.address()).await.is_ok();
        eventually("the secure port is open", listens).await;
        secure
    }
}

impl Secure {
    pub(super) fn hosts(&self) -> String {
        self.port.address().to_string()
    }
}

fn subject(name: &str) -> CertificateParams {
    let mut params = CertificateParams::new(["127.0.0.1".into()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    params
}
