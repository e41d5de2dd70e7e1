//! The client and the locks for code that has no async runtime. It needs the feature `blocking`.
//!
//! ```no_run
//! use zookeeper_recipes::blocking::{Client, InterProcessMutex};
//!
//! fn main() -> zookeeper_recipes::Result<()> {
//!     let client = Client::connect(zookeeper_recipes::Client::builder("zk1:2181,zk2:2181"))?;
//!     let stock = InterProcessMutex::new(&client, "/locks/stock")?;
//!     stock.with_lock(|hold| println!("selling, with token {}", hold.token()))?;
//!     client.close();
//!     Ok(())
//! }
//! ```
//!
//! Each call waits for the async one of the same name, with the thread in the place of the task. Sessions run on
//! the library's own thread, so they stay alive between calls.
//!
//! # Panics
//!
//! A call that would block an async runtime's thread panics. `spawn_blocking` and `block_in_place` are fine.

mod client;
mod guard;
mod kinds;
mod lock;
mod reentry;
mod wait;

pub use self::client::Client;
pub use self::guard::{Hold, LockGuard};
pub use self::kinds::{
    InterProcessMultiLock, InterProcessMutex, InterProcessReadWriteLock, InterProcessSemaphore,
};
pub use self::lock::Lock;
pub use self::wait::wait;
