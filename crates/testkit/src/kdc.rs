//! A throwaway Kerberos realm.

use std::ffi::OsString;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use parking_lot::Mutex;

use crate::server::Process;
use crate::wait::{PATIENCE, Wait};
use crate::{Builder, Port};

/// Where `scripts/install` unpacks Debian's packages, which would start services if they were installed.
const UNPACKED: &str = "/opt/zookeeper-testkit/krb5/usr";
const OTHER_PREFIXES: [&str; 3] = ["/usr", "/opt/homebrew/opt/krb5", "/usr/local/opt/krb5"];

/// MIT's Kerberos KDC on a free loopback port, for the realm [`REALM`](Self::REALM).
///
/// It has its own configuration, which turns DNS lookups off. A client finds it through the variable
/// `KRB5_CONFIG`, so run that client in a process of its own. Every method panics if it fails.
///
/// ```no_run
/// # async fn example() {
/// use zookeeper_testkit::{Kdc, Server};
///
/// let kdc = Kdc::start().await;
/// let server = Server::builder().kerberos(&kdc).start().await;
/// let keytab = kdc.add_principal("ann");
/// let mut service = std::process::Command::new("my-service");
/// service.env("KRB5_CONFIG", kdc.config_file()).env("KRB5_CLIENT_KTNAME", keytab);
/// service.env("KRB5CCNAME", kdc.cache_file()).env("ZOOKEEPER_HOSTS", server.connect_string());
/// # }
/// ```
#[derive(Debug)]
pub struct Kdc {
    process: Mutex<Process>,
    home: PathBuf,
    port: Port,
}

impl Kdc {
    /// The name of the realm.
    pub const REALM: &str = "ZOOKEEPER.TEST";

    /// Makes a realm with the principal `zookeeper/127.0.0.1`, and waits until its KDC listens.
    pub async fn start() -> Self {
        let process = Process::new().expect("cannot make a directory for the KDC");
        let kdc = Self { home: process.home().into(), process: Mutex::new(process), port: Port::reserve() };
        kdc.write_settings().expect("cannot write the KDC's settings");
        kdc.run("kdb5_util", &["create", "-s", "-P", "throwaway"]);
        let keytab = kdc.add_principal("zookeeper/127.0.0.1");
        let jaas = format!(
            "Server {{ com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true \
             isInitiator=false keyTab={keytab:?} principal=\"zookeeper/127.0.0.1@{}\"; }};",
            Self::REALM
        );
        fs::write(kdc.home.join("jaas.conf"), jaas).expect("cannot write the servers' JAAS file");
        kdc.restart().await;
        kdc
    }

    /// The value for a client's `KRB5_CONFIG`.
    pub fn config_file(&self) -> PathBuf {
        self.home.join("krb5.conf")
    }

    /// The credential cache that [`kinit`](Self::kinit) fills: the value for a client's `KRB5CCNAME`.
    pub fn cache_file(&self) -> PathBuf {
        self.home.join("cache")
    }

    /// Adds a principal, and returns a keytab with its keys.
    pub fn add_principal(&self, name: &str) -> PathBuf {
        let keytab = self.home.join(format!("{}.keytab", name.replace('/', "_")));
        self.run("kadmin.local", &["addprinc", "-randkey", name]);
        self.run("kadmin.local", &["ktadd", "-k", &keytab.to_string_lossy(), name]);
        keytab
    }

    /// Runs `kinit` in this realm. Tickets are forwardable and renewable.
    pub fn kinit(&self, arguments: &[&str]) {
        self.run("kinit", arguments);
    }

    /// The KDC's log, which has a line for each request.
    pub fn output(&self) -> String {
        self.process.lock().output()
    }

    /// Freezes the KDC. It accepts connections and does not answer.
    pub fn pause(&self) {
        self.process.lock().pause().expect("cannot pause the KDC");
    }

    /// Lets a paused KDC go on.
    pub fn resume(&self) {
        self.process.lock().resume().expect("cannot resume the KDC");
    }

    /// Kills the KDC. It keeps its port and its principals.
    pub fn stop(&self) {
        self.process.lock().kill();
    }

    /// Stops the KDC if it runs, starts it, and waits until it listens.
    pub async fn restart(&self) {
        self.process.lock().spawn(&self.command_line("krb5kdc", &["-n"])).expect("cannot start the KDC");
        let mut wait = Wait::new(PATIENCE);
        while TcpStream::connect(self.port.address()).is_err() {
            let is_alive = self.process.lock().is_alive();
            assert!(is_alive && wait.pause().await, "the KDC did not start:\n{}", self.output());
        }
    }

    fn write_settings(&self) -> std::io::Result<()> {
        let (realm, address, home) = (Self::REALM, self.port.address(), self.home.display());
        let client = format!(
            "[libdefaults]
             default_realm = {realm}
             dns_lookup_kdc = false
             dns_lookup_realm = false
             dns_uri_lookup = false
             dns_canonicalize_hostname = false
             rdns = false
             qualify_shortname = \"\"
             udp_preference_limit = 1
             forwardable = true
             renew_lifetime = 1d
             [realms]
             {realm} = {{
                 kdc = {address}
             }}\n"
        );
        // The KDC's database driver is found by itself only if its package is installed.
        let libraries = fs::read_dir(Path::new(UNPACKED).join("lib")).into_iter().flatten().flatten();
        let drivers = libraries.map(|directory| directory.path().join("krb5/plugins/kdb"));
        let drivers: String = drivers.map(|path| format!("db_module_dir = {}\n", path.display())).collect();
        let server = format!(
            "[realms]
             {realm} = {{
                 kdc_listen = \"\"
                 kdc_tcp_listen = {address}
                 database_name = {home}/principals
                 key_stash_file = {home}/stash
                 max_renewable_life = 1d
             }}
             [logging]
             default = STDERR
             [dbmodules]
             {drivers}"
        );
        fs::write(self.config_file(), client)?;
        fs::write(self.home.join("kdc.conf"), server)
    }

    fn run(&self, name: &str, arguments: &[&str]) {
        let line = self.command_line(name, arguments);
        let output = Command::new(&line[0]).args(&line[1..]).output();
        let output = output.unwrap_or_else(|error| panic!("cannot run {name}: {error}"));
        assert!(output.status.success(), "{name} failed: {}", String::from_utf8_lossy(&output.stderr));
    }

    fn command_line(&self, name: &str, arguments: &[&str]) -> Vec<OsString> {
        let variables =
            [("KRB5_CONFIG", "krb5.conf"), ("KRB5_KDC_PROFILE", "kdc.conf"), ("KRB5CCNAME", "cache")];
        let mut line = vec!["env".into()];
        line.extend(variables.map(|(key, file)| format!("{key}={}", self.home.join(file).display()).into()));
        line.push(find(name).into());
        line.extend(arguments.iter().map(OsString::from));
        line
    }
}

impl<T> Builder<T> {
    /// Lets clients authenticate with tickets from `kdc`, which must outlive the server.
    pub fn kerberos(self, kdc: &Kdc) -> Self {
        self.setting("authProvider.1", "org.apache.zookeeper.server.auth.SASLAuthenticationProvider")
            .property("java.security.auth.login.config", kdc.home.join("jaas.conf").display())
            .property("java.security.krb5.conf", kdc.config_file().display())
    }
}

/// One of MIT's programs, from the installation that has the KDC. macOS has another `kinit` of its own.
fn find(name: &str) -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&path).filter_map(|directory| Some(directory.parent()?.to_owned()));
    let prefixes = [UNPACKED].into_iter().chain(OTHER_PREFIXES).map(PathBuf::from).chain(on_path);
    prefixes
        .filter(|prefix| prefix.join("sbin/krb5kdc").is_file())
        .flat_map(|prefix| ["sbin", "bin"].map(|directory| prefix.join(directory).join(name)))
        .find(|program| program.is_file())
        .unwrap_or_else(|| {
            panic!(
                "MIT Kerberos's {name} is not installed. Install krb5-kdc, krb5-admin-server and krb5-user \
                 (Debian, Ubuntu), or run `brew install krb5` (macOS)"
            )
        })
}
