//! Several locks as one.

use std::sync::Arc;

use super::InterProcessLock;
use crate::local::Part;
use crate::{Error, Result};

/// Takes several locks, all or none, through the methods of [`InterProcessLock`].
///
/// They are taken in the order of their paths on the server, however they were listed, so two multi-locks
/// cannot deadlock. Curator's `InterProcessMultiLock` goes in the order given: sort its list by path.
/// One timeout covers them all, and losing one loses the whole.
///
/// ```no_run
/// # use zookeeper_recipes::{Client, InterProcessLock, InterProcessMultiLock, Result};
/// # async fn example(client: Client) -> Result<()> {
/// let accounts = InterProcessMultiLock::from_paths(&client, ["/accounts/bob", "/accounts/ann"])?;
/// accounts.with_lock(|_| async { println!("transferring") }).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct InterProcessMultiLock {
    parts: Vec<Part>,
}

impl InterProcessMultiLock {
    /// Combines locks of any kind. One that is listed twice is taken once, and a write lock covers its
    /// own read lock. No I/O is done.
    ///
    /// # Errors
    /// [`Error::InvalidSetting`] if there is no lock, or if they are not all of one client.
    pub fn new<'a>(locks: impl IntoIterator<Item = &'a dyn InterProcessLock>) -> Result<Self> {
        let mut parts: Vec<_> = locks.into_iter().flat_map(|lock| lock.parts()).cloned().collect();
        parts.sort_by(|a, b| (&a.gate.address, a.terms.mode).cmp(&(&b.gate.address, b.terms.mode)));
        parts.dedup_by(|later, earlier| Arc::ptr_eq(&later.gate, &earlier.gate));
        let reason = match parts.as_slice() {
            [] => "it has no locks".into(),
            [first, rest @ ..] => {
                match rest.iter().find(|part| part.terms.client.id() != first.terms.client.id()) {
                    Some(other) => {
                        format!("{:?} and {:?} are of different clients", first.terms.path, other.terms.path)
                    }
                    None => return Ok(Self { parts }),
                }
            }
        };
        Err(Error::InvalidSetting { setting: "multi-lock", reason })
    }

    /// Combines the mutexes at `paths`.
    ///
    /// # Errors
    /// [`Error::InvalidPath`], or [`Error::InvalidSetting`] if there is no path.
    pub fn from_paths(client: &crate::Client, paths: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        let mutexes = paths.into_iter().map(|path| super::InterProcessMutex::new(client, path.as_ref()));
        Self::new(mutexes.collect::<Result<Vec<_>>>()?.iter().map(|mutex| mutex as &dyn InterProcessLock))
    }
}

impl InterProcessLock for InterProcessMultiLock {
    fn parts(&self) -> &[Part] {
        &self.parts
    }
}
