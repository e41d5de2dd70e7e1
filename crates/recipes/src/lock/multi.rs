//! Several locks as one.

use super::InterProcessLock;
use crate::local::{Handle, Spec};
use crate::{Error, Result, path};

/// Takes several locks, all or none, through the methods of [`InterProcessLock`].
///
/// They are taken in the order of their paths on the server, however they were listed, so two multi-locks
/// cannot deadlock. Curator's `InterProcessMultiLock` goes in the order given: sort its list by path.
/// Locks that are free are taken together: in one round trip if they are new or this client keeps taking them
/// alone, and otherwise in two. One timeout covers them all, and losing one loses the whole.
///
/// If the locks are of different namespaces, [`Hold::tokens`](crate::Hold::tokens) and errors name each by
/// its namespace and path, and a guarded write names its namespace with [`Hold::commit_in`](crate::Hold::commit_in).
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
    handles: Vec<Handle>,
}

impl InterProcessMultiLock {
    /// Combines locks of any kind. One that is listed twice is taken once, and a write lock covers its
    /// own read lock. No I/O is done.
    ///
    /// # Errors
    /// [`Error::InvalidSetting`] if there is no lock, or if they are not all of one client.
    pub fn new<'a>(locks: impl IntoIterator<Item = &'a dyn InterProcessLock>) -> Result<Self> {
        let mut handles: Vec<_> = locks.into_iter().flat_map(|lock| lock.handles()).cloned().collect();
        let invalid = |reason| Error::InvalidSetting { setting: "multi-lock", reason, source: None };
        let first = handles.first().ok_or_else(|| invalid("it has no locks".into()))?.spec.clone();
        let specs = || handles.iter().map(|handle| &handle.spec);
        if let Some(other) = specs().find(|spec| spec.client.id() != first.client.id()) {
            return Err(invalid(format!("{:?} and {:?} are of different clients", first.path, other.path)));
        }
        if specs().any(|spec| spec.spans_namespaces || spec.client.namespace() != first.client.namespace()) {
            handles = handles.into_iter().map(|handle| handle.with(put_namespace_in_path)).collect();
        }
        handles.sort_by(|a, b| (a.address(), a.spec.mode).cmp(&(b.address(), b.spec.mode)));
        handles.dedup_by(|later, earlier| later.address() == earlier.address());
        Ok(Self { handles })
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

fn put_namespace_in_path(spec: &mut Spec) {
    let namespace = path::join("/", spec.client.namespace());
    spec.path = if spec.path == "/" { namespace } else { path::join(&namespace, &spec.path[1..]) };
    (spec.client, spec.spans_namespaces) = (spec.client.without_namespace(), true);
}

impl InterProcessLock for InterProcessMultiLock {
    fn handles(&self) -> &[Handle] {
        &self.handles
    }
}
