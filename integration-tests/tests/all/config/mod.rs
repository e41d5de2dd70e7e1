//! Settings from files and the environment.

mod environment;
mod files;
mod secrets;

use zookeeper_recipes::Config;

/// Reads TOML, and words an error as a careful program would.
fn file(text: &str) -> Result<Config, String> {
    toml::from_str(text).map_err(|error: toml::de::Error| error.message().into())
}

/// Reads variables, named without their prefix.
fn environment(vars: &[(&str, &str)]) -> Result<Config, String> {
    Config::from_vars(vars.iter().map(|(name, value)| (format!("ZOOKEEPER_{name}"), value)))
        .map_err(|error| error.to_string())
}

/// Why a client cannot be started from `text`.
fn refusal(text: &str) -> String {
    let start = |config: Config| config.builder()?.start();
    file(text).and_then(|config| start(config).map_err(|error| error.to_string())).unwrap_err()
}
