//! Reads a [`Config`] from the environment.

use std::collections::BTreeMap;
use std::ffi::OsString;

use super::Config;
use super::keys::{KEYS, Key};
use crate::Result;
use crate::path::trimmed;
use crate::security::invalid;

pub(super) const PREFIX: &str = "ZOOKEEPER_";

impl Config {
    /// Reads `ZOOKEEPER_HOSTS`, `ZOOKEEPER_NAMESPACE` and the like. An empty variable counts as unset.
    ///
    /// Other programs use the prefix too, so `ZOOKEEPER_HOME` and the like are ignored. A name that is
    /// nearly one of ours is taken for a misspelling, unless ours is there as well, even if empty.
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
        let vars: BTreeMap<String, OsString> = vars
            .into_iter()
            .filter_map(|(name, value)| Some((name.into().into_string().ok()?, value.into())))
            .collect();
        let mut config = Self::default();
        for (name, value) in &vars {
            let refuse = |reason: String| invalid("environment", format!("{name:?}: {reason}"));
            let Some(key) = meant_by(name) else { continue };
            let ours = format!("{PREFIX}{}", key.variable);
            if *name == ours {
                let text = value.to_str().ok_or_else(|| refuse("it is not UTF-8".into()))?;
                if !trimmed(text).is_empty() {
                    (key.set)(&mut config, text).map_err(refuse)?;
                }
            } else if !vars.contains_key(&ours) {
                return Err(refuse(format!(
                    "no such setting. Did you mean {ours}? If not, set that too, even to nothing"
                )));
            }
        }
        Ok(config)
    }
}

/// The setting that `name` is, or is a slip away from: a letter in four, the case, or an ending like `_MS`.
fn meant_by(name: &str) -> Option<&'static Key> {
    let name = trimmed(name).to_uppercase();
    let name = name.strip_prefix(PREFIX)?;
    let distance = |key: &Key| strsim::osa_distance(name, key.variable);
    let is_near = |key: &&Key| {
        let slips = key.variable.len() / 4;
        distance(key) <= slips
            || name.starts_with(key.variable)
            || key.variable.strip_suffix("_FILE") == Some(name)
            || key.variable.strip_prefix("RETRY_") == Some(name)
            || (key.variable.starts_with("RETRY_") && name.starts_with("RETRY"))
    };
    KEYS.iter().filter(is_near).min_by_key(|key| distance(key))
}
