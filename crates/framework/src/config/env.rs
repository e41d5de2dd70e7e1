//! Reads a [`Config`] from the environment.

use std::collections::BTreeMap;
use std::ffi::OsString;

use super::parse::{self, Parsed};
use super::{Config, CredentialsConfig, RetryConfig, TlsConfig};
use crate::Result;
use crate::path::trimmed;
use crate::security::invalid;

pub(super) const PREFIX: &str = "ZOOKEEPER_";

impl Config {
    /// Reads `ZOOKEEPER_HOSTS`, `ZOOKEEPER_NAMESPACE` and the like. An empty variable counts as unset.
    ///
    /// Other programs use the prefix too, so unknown names such as `ZOOKEEPER_HOME` are ignored.
    ///
    /// # Errors
    /// [`Error::InvalidSetting`](crate::Error::InvalidSetting), which names the variable.
    pub fn from_env() -> Result<Self> {
        Self::from_vars(std::env::vars_os())
    }

    /// As [`from_env`](Self::from_env), from these names and values.
    pub fn from_vars(
        vars: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Result<Self> {
        let vars = Variables(vars.into_iter().map(|(name, value)| (name.into(), value.into())).collect());
        Ok(Self {
            hosts: vars.read("HOSTS", parse::text)?,
            follow_ensemble: vars.read("FOLLOW_ENSEMBLE", parse::switch)?,
            namespace: vars.read("NAMESPACE", parse::text)?,
            session_timeout: vars.read("SESSION_TIMEOUT", parse::duration)?,
            connection_timeout: vars.read("CONNECTION_TIMEOUT", parse::duration)?,
            jute_maxbuffer: vars.read("JUTE_MAXBUFFER", parse::bytes)?,
            retry: if_any_is_set(RetryConfig {
                policy: vars.read("RETRY_POLICY", parse::policy)?,
                pause: vars.read("RETRY_PAUSE", parse::duration)?,
                retries: vars.read("RETRY_RETRIES", parse::count)?,
                limit: vars.read("RETRY_LIMIT", parse::duration)?,
                cap: vars.read("RETRY_CAP", parse::duration)?,
                jitter: vars.read("RETRY_JITTER", parse::fraction)?,
            }),
            credentials: if_any_is_set(CredentialsConfig {
                scheme: vars.read("AUTH_SCHEME", parse::scheme)?,
                user: vars.read("USER", parse::text)?,
                password: vars.read("PASSWORD", parse::password)?,
                password_file: vars.read("PASSWORD_FILE", parse::text)?,
                service: vars.read("KERBEROS_SERVICE", parse::text)?,
            }),
            tls: if_any_is_set(TlsConfig {
                ca_file: vars.read("TLS_CA_FILE", parse::text)?,
                cert_file: vars.read("TLS_CERT_FILE", parse::text)?,
                key_file: vars.read("TLS_KEY_FILE", parse::text)?,
            }),
            acl: vars.read("ACL", parse::acl)?,
        })
    }
}

struct Variables(BTreeMap<OsString, OsString>);

impl Variables {
    /// `name` is without the prefix.
    fn read<T>(&self, name: &str, parse: fn(&str) -> Parsed<T>) -> Result<Option<T>> {
        let name = OsString::from(format!("{PREFIX}{name}"));
        let refuse = |reason: String| invalid("environment", format!("{name:?}: {reason}"));
        let Some(value) = self.0.get(&name) else { return Ok(None) };
        let text = value.to_str().ok_or_else(|| refuse("it is not UTF-8".into()))?;
        (!trimmed(text).is_empty()).then(|| parse(text)).transpose().map_err(refuse)
    }
}

fn if_any_is_set<T: Default + PartialEq>(table: T) -> Option<T> {
    (table != T::default()).then_some(table)
}
