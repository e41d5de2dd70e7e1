//! Service discovery on ZooKeeper, in the format of Apache Curator and Spring Cloud Zookeeper.
//!
//! ```no_run
//! use zookeeper_discovery::{Client, ServiceDiscovery, ServiceInstance};
//!
//! # async fn example() -> zookeeper_discovery::Result<()> {
//! let client = Client::builder("zk1:2181,zk2:2181,zk3:2181").connect().await?;
//! let discovery = ServiceDiscovery::new(&client, "/services")?;
//!
//! // Others find this process for as long as `registration` lives.
//! let registration = discovery.register(ServiceInstance::new("orders", "10.0.0.7", 8080)).await?;
//!
//! // A local copy, which follows the server and outlasts an outage.
//! let payments = discovery.watch("payments").await?;
//! if let Some(instance) = payments.round_robin() {
//!     println!("calling {:?}", instance.uri());
//! }
//! registration.deregister().await?;
//! # Ok(()) }
//! ```
//!
//! With the feature `tower`, `ServiceWatch::discover` feeds a tower load balancer.

mod changes;
#[cfg(feature = "tower")]
mod discover;
mod discovery;
mod follow;
mod format;
mod instance;
mod payload;
mod registration;
mod uri;
mod watch;

pub use changes::{ServiceChange, ServiceChanges};
#[cfg(feature = "tower")]
pub use discover::ServiceDiscover;
pub use discovery::ServiceDiscovery;
pub use format::ServiceType;
pub use instance::ServiceInstance;
pub use payload::Payload;
pub use registration::Registration;
pub use watch::ServiceWatch;
pub use zookeeper_recipes::{Changes, Client, Error, Result};

/// A setting without the white space and byte order mark that editors leave around it.
fn trimmed(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

fn invalid(setting: &'static str, reason: impl Into<String>) -> Error {
    Error::InvalidSetting { setting, reason: reason.into(), source: None }
}

fn invalid_payload(error: serde_json::Error) -> Error {
    Error::InvalidSetting { setting: "payload", reason: error.to_string(), source: Some(error.into()) }
}
