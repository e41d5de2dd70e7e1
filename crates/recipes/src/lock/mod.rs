//! The locks, and what they have in common.

mod common;
mod gather;
mod guard;
mod keyed;
mod multi;
mod mutex;
mod read_write;
mod semaphore;
pub(crate) mod take;

pub use self::common::InterProcessLock;
pub use self::guard::{LockGuard, OwnedLockGuard};
pub use self::keyed::{Keyed, KeyedMutex, KeyedReadWriteLock, KeyedSemaphore};
pub use self::multi::InterProcessMultiLock;
pub use self::mutex::InterProcessMutex;
pub use self::read_write::InterProcessReadWriteLock;
pub use self::semaphore::InterProcessSemaphore;
