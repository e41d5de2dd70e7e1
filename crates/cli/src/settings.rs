//! How to reach ZooKeeper: flags, over the environment, over a file.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use zookeeper_recipes::{ClientBuilder, Config, CredentialsConfig, TlsConfig, parse_duration};

use crate::exit::{Failure, Result, SETTINGS};

const LARGEST_FILE: u64 = 1024 * 1024;

// There is no flag for the password itself, since every user of the machine can read a command line.
#[derive(clap::Args)]
#[command(next_help_heading = "Settings, which override ZOOKEEPER_* variables and the file")]
pub(crate) struct Settings {
    /// A TOML file of settings [env: ZKLOCK_CONFIG]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The servers, as in zk1:2181,zk2:2181
    #[arg(long, global = true)]
    hosts: Option<String>,
    /// A prefix for every path
    #[arg(long, global = true)]
    namespace: Option<String>,
    /// How long the servers keep the lock of a holder that has gone silent [default: 30s]
    #[arg(long, global = true, value_name = "DURATION", value_parser = parse_duration)]
    session_timeout: Option<Duration>,
    /// How long to wait for a connection [default: 15s]
    #[arg(long, global = true, value_name = "DURATION", value_parser = parse_duration)]
    connection_timeout: Option<Duration>,
    /// The user to authenticate as
    #[arg(long, global = true)]
    user: Option<String>,
    /// A file that holds the user's password
    #[arg(long, global = true, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// Use TLS, and trust the authorities in this PEM file
    #[arg(long, global = true, value_name = "FILE")]
    tls_ca_file: Option<PathBuf>,
    /// Our certificate, for mutual TLS
    #[arg(long, global = true, value_name = "FILE")]
    tls_cert_file: Option<PathBuf>,
    /// The private key of that certificate
    #[arg(long, global = true, value_name = "FILE")]
    tls_key_file: Option<PathBuf>,
}

impl Settings {
    pub(crate) fn builder(mut self) -> Result<ClientBuilder> {
        // As with the other variables, an empty one is not set.
        let named = std::env::var_os("ZKLOCK_CONFIG").filter(|name| !name.is_empty());
        let file = match self.config.take().or(named.map(PathBuf::from)) {
            Some(path) => {
                read(&path).map_err(|cause| Failure::new(SETTINGS, format!("{}: {cause}", path.display())))?
            }
            None => Config::default(),
        };
        let config = self.flags().or(Config::from_env()?).or(file);
        if config.hosts.is_none() {
            let advice = "no servers are named: give --hosts, set ZOOKEEPER_HOSTS, or use --config";
            return Err(Failure::new(SETTINGS, advice));
        }
        Ok(config.builder()?)
    }

    fn flags(self) -> Config {
        let Self { hosts, namespace, session_timeout, connection_timeout, .. } = self;
        let Self { user, password_file, .. } = self;
        let Self { tls_ca_file: ca_file, tls_cert_file: cert_file, tls_key_file: key_file, .. } = self;
        Config {
            hosts,
            namespace,
            session_timeout,
            connection_timeout,
            credentials: if_given(CredentialsConfig { user, password_file, ..Default::default() }),
            tls: if_given(TlsConfig { ca_file, cert_file, key_file }),
            ..Config::default()
        }
    }
}

fn if_given<T: Default + PartialEq>(table: T) -> Option<T> {
    (table != T::default()).then_some(table)
}

fn read(path: &Path) -> io::Result<Config> {
    let mut bytes = Vec::new();
    File::open(path)?.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > LARGEST_FILE {
        return Err(io::Error::other("it is over 1 MiB, which is too large for settings"));
    }
    let text = String::from_utf8(bytes).map_err(|_| io::Error::other("save it as UTF-8"))?;
    // The error's own display quotes the line, which may hold a password.
    toml::from_str(&text).map_err(|error: toml::de::Error| {
        let Some(span) = error.span() else { return io::Error::other(error.message()) };
        let line = 1 + text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
        // Text pasted from a web page has spaces that TOML does not take, and that nobody can see.
        let is_odd = |character: char| character.is_whitespace() && !character.is_ascii();
        let has_odd = text.lines().nth(line - 1).is_some_and(|line| line.contains(is_odd));
        let hint = if has_odd { "; the line has a no-break or other unusual space" } else { "" };
        io::Error::other(format!("line {line}: {}{hint}", error.message()))
    })
}
