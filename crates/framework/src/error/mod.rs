//! What can go wrong, named for the caller's next move.

mod source;

use std::time::Duration;

pub use self::source::ErrorSource;

/// The result of a ZooKeeper operation or a recipe.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed. Paths are as the caller wrote them, without the namespace.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Error {
    /// ZooKeeper would not accept `path`. Nothing was sent.
    #[error("invalid path {path:?}: {reason}")]
    InvalidPath { path: String, reason: String },

    /// The namespace is not a path.
    #[error("invalid namespace {namespace:?}: {reason}")]
    InvalidNamespace { namespace: String, reason: String },

    /// The connect string is not a list of servers.
    #[error("invalid connect string {connect_string:?}: {reason}")]
    InvalidConnectString { connect_string: String, reason: String },

    /// The retry policy contradicts itself.
    #[error("invalid retry policy: {reason}")]
    InvalidRetryPolicy { reason: String },

    /// Another setting or argument is out of range; `reason` gives its value.
    #[error("invalid {setting}: {reason}")]
    InvalidSetting { setting: &'static str, reason: String, source: Option<ErrorSource> },

    /// The request has more bytes than a server takes. Nothing was sent.
    #[error("the request for {path:?} is too large: {size} bytes, and the limit is {limit}")]
    TooLarge { path: String, size: usize, limit: usize },

    /// One more ephemeral node would take the session past `limit` bytes of paths. Nothing was sent.
    #[error(
        "cannot create {path:?}: the paths of this session's ephemeral nodes would pass {limit} bytes. The \
         servers end a session in one transaction that names them all, and cannot read or restart from one \
         that is too large. Release some locks, use shorter keys, or spread them over several clients"
    )]
    SessionFull { path: String, limit: usize },

    /// None of `hosts` gave us a session within the connection timeout.
    #[error("no ZooKeeper server answered within {timeout:?}; tried {hosts}")]
    Unreachable { hosts: String, timeout: Duration },

    /// The retry policy gave up. The operation had no effect and may be tried again.
    #[error("no connection to ZooKeeper for {path:?}: {cause}")]
    ConnectionLoss { path: String, cause: String },

    /// A write may or may not have been applied. Read before you write again.
    #[error("the write to {path:?} may or may not have been applied: {cause}")]
    OutcomeUnknown { path: String, cause: String },

    /// The connection has ended each time that this request was sent, so for a session timeout it is not
    /// sent again. This call had no effect.
    #[error("gave up on {path:?}: {cause}")]
    EndsConnection { path: String, cause: String },

    /// The client is connected, but cannot open the second connection that tree watches need.
    #[error(
        "cannot watch {path:?}: that takes a second connection, and no server accepts one although the first \
         works. Check the servers' maxClientCnxns, which limits the connections from one address"
    )]
    TooManyConnections { path: String },

    /// A background task of the library has panicked, perhaps in a callback or a log subscriber. The client
    /// or the recipe that it served has stopped.
    #[error("a background task of the ZooKeeper client panicked: {message}")]
    Panicked { message: String },

    /// This process was forked from one that had already started a client.
    #[error(
        "this process was forked after a ZooKeeper client had been started, and the library's thread does not \
         survive a fork. Fork before the first client starts, or exec in the child"
    )]
    Forked,

    /// The [`Session`](crate::unstable::session::Session) that the operation was tied to has ended.
    #[error("the session ended during an operation on {path:?}")]
    SessionExpired { path: String },

    /// The server refused our credentials or there is no valid Kerberos ticket, and the client has stopped.
    #[error("authentication with {host} failed: {cause}")]
    AuthFailed { host: String, cause: String },

    /// [`Client::close`](crate::Client::close) was called.
    #[error("cannot use {path:?}: the client is closed")]
    Closed { path: String },

    /// The node, or the parent of a node to be created, does not exist.
    #[error("{path:?} or its parent does not exist")]
    NoNode { path: String },

    /// The node to be created exists.
    #[error("{path:?} already exists")]
    NodeExists { path: String },

    /// The node to be deleted has children.
    #[error("{path:?} has children")]
    NotEmpty { path: String },

    /// The node has changed since the given version was read.
    #[error("{path:?} is not at the expected version")]
    BadVersion { path: String },

    /// The ACL of the node or of its parent forbids the operation.
    #[error("not allowed to access {path:?}: check its ACL and the client's credentials")]
    NoAuth { path: String },

    /// The server refused the operation for another reason, which a retry will not cure.
    #[error("the server refused the operation on {path:?}: {cause}")]
    Refused { path: String, cause: String },

    /// The node's data is not what the recipe keeps there. Nothing changed.
    #[error("unexpected data in {path:?}: {reason}")]
    InvalidData { path: String, reason: String, source: Option<ErrorSource> },

    /// The counter's new value would not fit in an `i64`. Nothing changed.
    #[error("adding {delta} to {path:?}, which is {value}, would overflow")]
    Overflow { path: String, value: i64, delta: i128 },

    /// A `try` found the lock held, or others waiting for it.
    #[error("the lock {path:?} is busy")]
    Busy { path: String },

    /// The time limit of a `*_timeout` call passed. The call has left nothing behind.
    #[error("timed out waiting for {path:?}")]
    Timeout { path: String },

    /// A task waited for 10 s for a lock that it holds itself, and that it cannot re-enter.
    #[error(
        "this task has waited 10 s for {path:?}, which it holds itself. A guard from `lock()` is never \
         re-entered: to nest, take the outer hold with `with_lock` or `acquire`; to give a guard to another \
         task, use `lock_owned()`; to run side by side in one task, use `with_lock` in each branch"
    )]
    Deadlock { path: String },

    /// `release` was called on a handle that has no `acquire` to undo. Nothing changed.
    #[error(
        "cannot release {path:?}: this handle has not acquired it. Call `acquire` and `release` on the same \
         handle; a temporary one, as in `mutex.clone().acquire()`, frees the lock as soon as it is dropped"
    )]
    NotOwner { path: String },

    /// The hold has ended, and someone else may have the lock. Stop the work that it guarded.
    #[error("the lock {path:?} was lost: {cause}")]
    LockLost { path: String, cause: LossCause },

    /// A reader asked for the write lock, and would have waited for itself.
    #[error("cannot take the write lock {path:?} while holding its read lock")]
    Upgrade { path: String },
}

/// Why a hold has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum LossCause {
    /// Its owner released it, and its `Hold` was used afterwards.
    #[error("it has been released")]
    Released,
    /// The client was closed, as in a deploy.
    #[error("the client was closed")]
    Closed,
    /// No server confirmed the session in time, as in an outage or after a long pause.
    #[error("ZooKeeper was out of reach for too long")]
    Disconnected,
    /// The servers ended the session.
    #[error("the session expired")]
    SessionExpired,
    /// Someone deleted the lock's node.
    #[error("its node was deleted")]
    NodeDeleted,
}

impl Error {
    /// The same error from a create, with its path changed to `to` if it is `from`.
    pub(crate) fn renamed(mut self, from: &str, to: &str) -> Self {
        if let Self::NoNode { path }
        | Self::NoAuth { path }
        | Self::Refused { path, .. }
        | Self::TooLarge { path, .. }
        | Self::ConnectionLoss { path, .. }
        | Self::EndsConnection { path, .. }
        | Self::OutcomeUnknown { path, .. } = &mut self
            && path == from
        {
            *path = to.into();
        }
        self
    }
}
