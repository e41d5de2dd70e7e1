//! The keys of a configuration file.
//!
//! The derives are on private twins of the public types, so that each is only ever read through a [`Table`].
//! On its own, a derive would quote a value of the wrong type in its error, password or not.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Deserializer};

use super::table::Table;
use super::text::{Shape, read};
use super::{Config, CredentialsConfig, RetryConfig, RetryKind, TlsConfig, parse};
use crate::{Acl, AuthScheme, Secret};

impl<'de> Deserialize<'de> for Config {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        ConfigKeys::deserialize(Table::new("", deserializer))
    }
}

#[derive(Deserialize)]
#[serde(remote = "Config")]
struct ConfigKeys {
    #[serde(default, deserialize_with = "hosts")]
    hosts: Option<String>,
    #[serde(default, deserialize_with = "namespace")]
    namespace: Option<String>,
    #[serde(default, deserialize_with = "follow_ensemble")]
    follow_ensemble: Option<bool>,
    #[serde(default, deserialize_with = "session_timeout")]
    session_timeout: Option<Duration>,
    #[serde(default, deserialize_with = "connection_timeout")]
    connection_timeout: Option<Duration>,
    #[serde(default, deserialize_with = "jute_maxbuffer")]
    jute_maxbuffer: Option<usize>,
    #[serde(default, deserialize_with = "acl")]
    acl: Option<Vec<Acl>>,
    #[serde(default, deserialize_with = "retry")]
    retry: Option<RetryConfig>,
    #[serde(default, deserialize_with = "credentials")]
    credentials: Option<CredentialsConfig>,
    #[serde(default, deserialize_with = "tls")]
    tls: Option<TlsConfig>,
}

#[derive(Deserialize)]
#[serde(remote = "RetryConfig")]
struct RetryKeys {
    #[serde(default, deserialize_with = "policy")]
    policy: Option<RetryKind>,
    #[serde(default, deserialize_with = "pause")]
    pause: Option<Duration>,
    #[serde(default, deserialize_with = "retries")]
    retries: Option<u32>,
    #[serde(default, deserialize_with = "limit")]
    limit: Option<Duration>,
    #[serde(default, deserialize_with = "cap")]
    cap: Option<Duration>,
    #[serde(default, deserialize_with = "jitter")]
    jitter: Option<f64>,
}

#[derive(Deserialize)]
#[serde(remote = "CredentialsConfig")]
struct CredentialsKeys {
    #[serde(default, deserialize_with = "scheme")]
    scheme: Option<AuthScheme>,
    #[serde(default, deserialize_with = "user")]
    user: Option<String>,
    #[serde(default, deserialize_with = "password")]
    password: Option<Secret>,
    #[serde(default, deserialize_with = "password_file")]
    password_file: Option<PathBuf>,
    #[serde(default, deserialize_with = "service")]
    service: Option<String>,
}

#[derive(Deserialize)]
#[serde(remote = "TlsConfig")]
struct TlsKeys {
    #[serde(default, deserialize_with = "ca_file")]
    ca_file: Option<PathBuf>,
    #[serde(default, deserialize_with = "cert_file")]
    cert_file: Option<PathBuf>,
    #[serde(default, deserialize_with = "key_file")]
    key_file: Option<PathBuf>,
}

/// Defines the function that reads each value.
macro_rules! values {
    ($($function:ident: $type:ty = ($key:literal, $shape:expr, $parse:path);)*) => {$(
        fn $function<'de, D: Deserializer<'de>>(value: D) -> Result<Option<$type>, D::Error> {
            read(value, $key, $shape, $parse)
        }
    )*};
}

values! {
    hosts: String = ("hosts", Shape::List(","), parse::text);
    follow_ensemble: bool = ("follow_ensemble", Shape::Single, parse::switch);
    namespace: String = ("namespace", Shape::Single, parse::text);
    session_timeout: Duration = ("session_timeout", Shape::Single, parse::duration);
    connection_timeout: Duration = ("connection_timeout", Shape::Single, parse::duration);
    jute_maxbuffer: usize = ("jute_maxbuffer", Shape::Single, parse::bytes);
    acl: Vec<Acl> = ("acl", Shape::List(";"), parse::acl);
    policy: RetryKind = ("retry.policy", Shape::Single, parse::policy);
    pause: Duration = ("retry.pause", Shape::Single, parse::duration);
    retries: u32 = ("retry.retries", Shape::Single, parse::count);
    limit: Duration = ("retry.limit", Shape::Single, parse::duration);
    cap: Duration = ("retry.cap", Shape::Single, parse::duration);
    jitter: f64 = ("retry.jitter", Shape::Single, parse::fraction);
    scheme: AuthScheme = ("credentials.scheme", Shape::Single, parse::scheme);
    user: String = ("credentials.user", Shape::Single, parse::text);
    password: Secret = ("credentials.password", Shape::Quoted, parse::password);
    password_file: PathBuf = ("credentials.password_file", Shape::Single, parse::text);
    service: String = ("credentials.service", Shape::Single, parse::text);
    ca_file: PathBuf = ("tls.ca_file", Shape::Single, parse::text);
    cert_file: PathBuf = ("tls.cert_file", Shape::Single, parse::text);
    key_file: PathBuf = ("tls.key_file", Shape::Single, parse::text);
}

/// Defines the function that reads each table. An empty one counts: `[tls]` must not end in a plain connection.
macro_rules! tables {
    ($($name:ident: $type:ty = $keys:ty;)*) => {$(
        fn $name<'de, D: Deserializer<'de>>(table: D) -> Result<Option<$type>, D::Error> {
            struct Present($type);

            impl<'de> Deserialize<'de> for Present {
                fn deserialize<D: Deserializer<'de>>(table: D) -> Result<Self, D::Error> {
                    <$keys>::deserialize(Table::new(stringify!($name), table)).map(Self)
                }
            }

            Ok(Option::deserialize(table)?.map(|Present(table)| table))
        }
    )*};
}

tables! {
    retry: RetryConfig = RetryKeys;
    credentials: CredentialsConfig = CredentialsKeys;
    tls: TlsConfig = TlsKeys;
}
