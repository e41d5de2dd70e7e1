//! Distributed locks and other coordination recipes on ZooKeeper, wire-compatible with Apache Curator.
//!
//! ```no_run
//! use zookeeper_recipes::{Client, InterProcessMutex};
//!
//! # async fn example() -> zookeeper_recipes::Result<()> {
//! let client = Client::builder("zk1:2181,zk2:2181,zk3:2181").namespace("shop").connect().await?;
//! let stock = InterProcessMutex::new(&client, "/locks/stock")?;
//!
//! // Released on every way out. If the lock is lost, the body is cancelled.
//! stock.with_lock(|hold| async move { println!("mine, with token {}", hold.token()) }).await?;
//! client.close().await;
//! # Ok(()) }
//! ```
//!
//! All of `zookeeper-framework` is re-exported, so this is the only dependency that you need.

mod barrier;
#[cfg(feature = "blocking")]
pub mod blocking;
mod cache;
mod hold;
mod leader;
mod local;
mod lock;
mod member;
mod nodes;
mod observe;
mod participant;
mod queue;
mod schedule;
mod shard;
mod token;
mod value;

pub use barrier::{DistributedBarrier, DistributedDoubleBarrier};
pub use cache::{Cache, CacheEvent, CacheEvents, CacheScope, CachedNode};
pub use hold::Hold;
pub use leader::{LeaderLatch, LeaderObserver, LeaderSelector};
pub use lock::{
    InterProcessLock, InterProcessMultiLock, InterProcessMutex, InterProcessReadWriteLock,
    InterProcessSemaphore, Keyed, KeyedMutex, KeyedReadWriteLock, KeyedSemaphore, LockGuard, OwnedLockGuard,
};
pub use member::{GroupMember, PersistentNode, PersistentTtlNode};
pub use participant::{Participant, participants, revoke, revoke_holders};
pub use queue::NodeKind;
pub use schedule::{AtMostEvery, JobOutcome};
pub use shard::ShardGroup;
pub use token::{FencingToken, ParseTokenError, TokenRangeError};
#[cfg(feature = "json")]
pub use value::SharedJson;
pub use value::{AtomicChange, DistributedAtomicLong, SharedCount, SharedValue, Versioned};
pub use zookeeper_framework::{
    Acl, AuthScheme, Changes, Client, ClientBuilder, Config, ConnectionState, CreateMode, CreateOptions,
    Credentials, CredentialsConfig, DeleteOptions, Error, ErrorSource, Event, EventKind, LossCause,
    MAX_REQUEST_BYTES, Outcome, Permission, Result, RetryConfig, RetryKind, RetryPolicy, Secret, Stat,
    StateChanges, Tls, TlsConfig, Transaction, TreeWatch, Watch, parse_duration, path, unstable,
};

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(2181);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
