//! Curator, go-zookeeper and kazoo as child processes, for interoperability tests and benchmarks.
//!
//! ```no_run
//! # async fn example(connect_string: &str) -> anyhow::Result<()> {
//! use peers::{Language, Peer};
//!
//! let mut curator = Peer::start(Language::Java, connect_string, "shop").await?;
//! assert_eq!(curator.ask("mutex try /stock 100").await?, "true");
//!
//! // A command that blocks is sent now and answered later.
//! curator.send("mutex acquire /orders").await?;
//! curator.answer().await?;
//! # Ok(())
//! # }
//! ```
//!
#![doc = include_str!("../README.md")]

mod language;
mod peer;

pub use language::Language;
pub use peer::Peer;
