//! The handle that users hold: a connection, seen through a namespace.

use std::fmt;
use std::future::poll_fn;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::task::Poll;
use std::time::Duration;

use crate::connection::{Connection, SessionHealth};
use crate::extension::Extensions;
use crate::path::{self, NodePath};
use crate::settings::Settings;
use crate::{ConnectionState, Error, Result, StateChanges, background};

/// A connection to ZooKeeper that repairs itself. Clones are cheap and share one session.
///
/// The session ends with [`close`](Self::close), or once the last clone, view and recipe is dropped.
/// Call `close` before the process exits, so that holders can finish and nobody waits for the session to expire.
///
/// Operations wait for a connection and are retried under the [`RetryPolicy`](crate::RetryPolicy).
/// Besides the errors that each names, all can fail with [`Error::InvalidPath`], [`Error::NoAuth`],
/// [`Error::ConnectionLoss`], [`Error::EndsConnection`] and [`Error::Closed`].
/// A write whose future is dropped may still be applied.
#[derive(Clone)]
pub struct Client(Arc<View>);

/// One way of using a connection.
struct View {
    owner: Arc<Owner>,
    /// The chroot and the namespace: `/a/b`, or nothing.
    root: Arc<str>,
    patience: Patience,
    /// The one that [`Client::tied_to`] gave last.
    tied: Mutex<Weak<View>>,
}

/// For how long a client's operations keep trying.
#[derive(Clone)]
pub(crate) enum Patience {
    /// As the user's policy says.
    Policy,
    /// Until the client is closed.
    Endless,
    /// On this session only, until it ends.
    Session(Arc<SessionHealth>),
}

/// Stops the connection when the last client goes.
struct Owner {
    id: u64,
    connection: Arc<Connection>,
    observer: OnceLock<Arc<Owner>>,
    extensions: Extensions,
}

impl Client {
    pub(crate) fn start(settings: Settings, namespace: Option<&str>) -> Result<Self> {
        let root = root(&settings, namespace)?;
        Ok(Self::new(Owner::start(Arc::new(settings)), root, Patience::Policy))
    }

    fn new(owner: Arc<Owner>, root: Arc<str>, patience: Patience) -> Self {
        Self(Arc::new(View { owner, root, patience, tied: Mutex::default() }))
    }

    fn with_root(&self, root: Arc<str>) -> Self {
        Self::new(self.0.owner.clone(), root, self.patience().clone())
    }

    /// A view of this client under another namespace. It shares the session and the chroot, and costs no I/O.
    ///
    /// # Errors
    /// [`Error::InvalidNamespace`], also for an empty one: a missing tenant id must not open everyone's nodes.
    pub fn using_namespace(&self, namespace: &str) -> Result<Self> {
        Ok(self.with_root(root(&self.connection().settings, Some(namespace))?))
    }

    /// A view of this client under no namespace, as [`using_namespace`](Self::using_namespace) gives others.
    #[must_use]
    pub fn without_namespace(&self) -> Self {
        self.with_root(self.connection().settings.chroot.as_str().into())
    }

    /// The namespace, without its outer slashes. Empty if there is none.
    pub fn namespace(&self) -> &str {
        self.0.root[self.connection().settings.chroot.len()..].trim_start_matches('/')
    }

    /// What the server calls `path`: the chroot, the namespace and the path.
    ///
    /// # Errors
    /// [`Error::InvalidPath`].
    pub fn full_path(&self, path: &str) -> Result<String> {
        Ok(self.resolve(path)?.full().into())
    }

    /// A number that this client shares with its clones and views, and with no other in the process.
    pub fn id(&self) -> u64 {
        self.0.owner.id
    }

    /// The state of the connection now.
    pub fn state(&self) -> ConnectionState {
        self.connection().state()
    }

    /// The state now, and then every change. No gap is missed, however short it is or late it is read.
    pub fn state_changes(&self) -> StateChanges {
        self.connection().subscribe()
    }

    /// The session timeout that the server granted. `None` without a connection.
    pub fn session_timeout(&self) -> Option<Duration> {
        self.connection().link().map(|link| link.session.timeout)
    }

    /// The servers that the client may connect to, as `host:port`. If it
    /// [follows the ensemble](crate::ClientBuilder::follow_ensemble), the members come before the given hosts.
    pub fn hosts(&self) -> Vec<String> {
        self.connection().settings.host_names()
    }

    /// Replaces the hosts of the connect string, for every clone and view. The session and its locks go on.
    ///
    /// The new hosts must belong to the same ensemble. If the present server is not among them, the session
    /// moves in the background, once one of them has been seen to accept the client.
    ///
    /// ```
    /// # fn example(client: zookeeper_framework::Client) -> zookeeper_framework::Result<()> {
    /// client.set_hosts("zk4:2181,zk5:2181,zk6:2181")?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// [`Error::InvalidConnectString`], also for a chroot other than the client's, which may be left out. With
    /// TLS, [`Error::InvalidSetting`] for a name that no certificate can have. The hosts then stay as they were.
    pub fn set_hosts(&self, connect_string: &str) -> Result<()> {
        self.connection().settings.set_hosts(connect_string)
    }

    /// Waits for a connection, for as long as that takes.
    ///
    /// # Errors
    /// [`Error::Closed`], [`Error::AuthFailed`] or [`Error::Panicked`], after which none will come.
    pub async fn connected(&self) -> Result<()> {
        self.connection().next_link(None, "/").await.map(drop)
    }

    /// Ends the session in good order, for every clone and view. With T the session timeout:
    ///
    /// 1. Waiters and new requests for locks fail with [`Error::Closed`], and leaders lose their terms.
    /// 2. Running holds stay valid for up to T/5. They may still nest, and see `revoked()`.
    /// 3. Those that are left are told of their loss, and have T/5 more to let go.
    ///
    /// The call does not wait for what its own task holds through `with_lock`, `acquire` or `lock`. For such
    /// holds those steps go on in the background, and the session ends when they do or the process exits.
    ///
    /// # Cancel safety
    /// Once polled, closing goes on in the background.
    pub async fn close(&self) {
        let connection = &self.0.owner.connection;
        // The second session closes with the first, whether or not this future lives to see it.
        connection.closing.raise();
        let others_released = poll_fn(|cx| {
            Poll::Ready(self.extensions().find(|extension| extension.all_but_callers_released(cx.waker())))
        })
        .await;
        if let Some(observer) = self.0.owner.observer.get() {
            observer.connection.close().await;
        }
        let Some(others_released) = others_released else { return connection.close().await };
        connection.closed.or(others_released).await;
        background::spawn(connection.clone().hurry_at_exit()).detach();
    }

    /// This view, on a second session that is opened when first needed.
    pub(crate) fn observer(&self, path: &str) -> Result<Self> {
        let owner =
            self.0.owner.observer.get_or_init(|| Owner::start(self.connection().settings.clone())).clone();
        if self.connection().closing.is_raised() {
            owner.connection.closing.raise();
            return Err(self.connection().refusal(path));
        }
        Ok(Self::new(owner, self.0.root.clone(), Patience::Policy))
    }

    pub(crate) fn with_patience(&self, patience: Patience) -> Self {
        Self::new(self.0.owner.clone(), self.0.root.clone(), patience)
    }

    /// A view that works on `session` only. The nodes of one session share it.
    pub(crate) fn tied_to(&self, session: &Arc<SessionHealth>) -> Self {
        let mut tied = self.0.tied.lock().unwrap();
        let is_current =
            |view: &Self| matches!(view.patience(), Patience::Session(own) if Arc::ptr_eq(own, session));
        tied.upgrade().map(Self).filter(is_current).unwrap_or_else(|| {
            let view = self.with_patience(Patience::Session(session.clone()));
            *tied = Arc::downgrade(&view.0);
            view
        })
    }

    pub(crate) fn patience(&self) -> &Patience {
        &self.0.patience
    }

    pub(crate) fn extensions(&self) -> &Extensions {
        &self.0.owner.extensions
    }

    #[inline]
    pub(crate) fn connection(&self) -> &Connection {
        &self.0.owner.connection
    }

    pub(crate) fn resolve(&self, path: &str) -> Result<NodePath> {
        NodePath::new(&self.0.root, path)
    }
}

/// The chroot is one more prefix here, so that it is created on demand like the namespace.
fn root(settings: &Settings, namespace: Option<&str>) -> Result<Arc<str>> {
    let Some(namespace) = namespace else { return Ok(settings.chroot.as_str().into()) };
    let reason = match path::prefix(namespace) {
        Ok(prefix) if prefix.is_empty() => {
            "it is empty; for no namespace, set none or call `without_namespace`".into()
        }
        Ok(prefix) => return Ok(format!("{}{prefix}", settings.chroot).into()),
        Err(reason) => reason,
    };
    Err(Error::InvalidNamespace { namespace: namespace.into(), reason })
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("root", &self.0.root)
            .field("state", &self.state())
            .finish_non_exhaustive()
    }
}

impl Owner {
    fn start(settings: Arc<Settings>) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self {
            id,
            connection: Connection::start(settings),
            observer: OnceLock::new(),
            extensions: Extensions::default(),
        })
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.connection.closing.raise();
    }
}
