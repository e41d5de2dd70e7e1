//! The read-write lock.

use std::time::Duration;

use super::InterProcessMutex;
use crate::local::Handle;
use crate::queue::Mode;
use crate::{Client, Result};

/// A fair lock for many readers or one writer, which shares its path with Curator's
/// `InterProcessReadWriteLock`. As in Curator, each side is an [`InterProcessMutex`].
///
/// Reads nest in reads, and in a write that was taken with `with_lock` or `acquire`. A write guard becomes a
/// read guard through `downgrade`. A reader that asks for the write lock gets
/// [`Upgrade`](crate::Error::Upgrade) at once. For `acquire`, clone the side that you need.
///
/// ```no_run
/// # use zookeeper_recipes::{Client, InterProcessReadWriteLock, Result};
/// # async fn example(client: Client) -> Result<()> {
/// let catalog = InterProcessReadWriteLock::new(&client, "/locks/catalog")?;
///
/// let writing = catalog.write_lock().lock().await?;
/// let reading = writing.downgrade().await?; // Other readers may come in now, and writers still may not.
/// reading.unlock().await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct InterProcessReadWriteLock {
    read: InterProcessMutex,
    write: InterProcessMutex,
}

impl InterProcessReadWriteLock {
    /// A handle to the lock at `path`. No I/O is done.
    ///
    /// # Errors
    /// [`InvalidPath`](crate::Error::InvalidPath).
    pub fn new(client: &Client, path: &str) -> Result<Self> {
        let write = Handle::new(client, path, Mode::Write)?;
        let read = write.clone().with(|spec| spec.mode = Mode::Read);
        Ok(Self { read: InterProcessMutex(read), write: InterProcessMutex(write) })
    }

    /// As [`InterProcessMutex::time_slice`]. It is also how long new readers may join a node that readers
    /// of this process hold, and so the most that they can overtake a writer by.
    #[must_use]
    pub fn time_slice(self, slice: Duration) -> Self {
        Self { read: self.read.time_slice(slice), write: self.write.time_slice(slice) }
    }

    /// As [`InterProcessMutex::strict`].
    #[must_use]
    pub fn strict(self) -> Self {
        self.time_slice(Duration::ZERO)
    }

    /// As [`InterProcessMutex::keep_for`], for both sides. A read node is kept beside other readers.
    #[must_use]
    pub fn keep_for(self, duration: Duration) -> Self {
        Self { read: self.read.keep_for(duration), write: self.write.keep_for(duration) }
    }

    /// The side that many may hold together.
    pub fn read_lock(&self) -> &InterProcessMutex {
        &self.read
    }

    /// The side that one holds alone.
    pub fn write_lock(&self) -> &InterProcessMutex {
        &self.write
    }
}
