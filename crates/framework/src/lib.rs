//! A ZooKeeper client that stays healthy: it reconnects, replaces expired sessions, retries under a
//! policy and keeps its paths inside a namespace. Locks and elections are in `zookeeper-recipes`.
//!
//! ```no_run
//! use zookeeper_framework::{Client, CreateMode};
//!
//! # async fn example() -> zookeeper_framework::Result<()> {
//! let client = Client::builder("zk1:2181,zk2:2181").namespace("shop").connect().await?;
//! client.create("/config/currency", b"EUR", CreateMode::Persistent.with_parents()).await?;
//! let (currency, _stat) = client.get("/config/currency").await?;
//! client.close().await;
//! # Ok(()) }
//! ```
//!
//! [`Client`] is all that an application needs. [`unstable`] is for writing recipes.

mod attempt;
mod background;
mod builder;
mod changes;
mod client;
mod config;
mod connection;
mod error;
mod extension;
mod hosts;
mod node;
mod observe;
mod op;
pub mod path;
mod platform;
mod retry;
mod security;
mod session;
mod settings;
mod state;
pub mod unstable;

pub use builder::ClientBuilder;
pub use changes::Changes;
pub use client::Client;
pub use config::{Config, CredentialsConfig, RetryConfig, RetryKind, TlsConfig, parse_duration};
pub use error::{Error, ErrorSource, LossCause, Result};
pub use node::{CreateOptions, DeleteOptions, Event, EventKind, Transaction, TreeWatch, Watch};
pub use op::{CreateMode, Outcome};
pub use retry::RetryPolicy;
pub use security::{Acl, AuthScheme, Credentials, Secret, Tls};
pub use settings::MAX_REQUEST_BYTES;
pub use state::{ConnectionState, StateChanges};
pub use zookeeper_client::{Permission, Stat};

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(2181);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
