//! One server's life.

mod builder;
mod inspect;
mod process;

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, io};

use async_lock::OnceCell;
use parking_lot::Mutex;

pub use self::builder::Builder;
pub(crate) use self::builder::Membership;
pub(crate) use self::process::Process;
use crate::Port;
use crate::wait::{PATIENCE, Wait};

const DATA: &str = "data";

/// A real ZooKeeper server on a free loopback port.
///
/// Its JVM and data go when it is dropped, or when this process ends in any way.
///
/// ```no_run
/// # async fn example() {
/// let server = zookeeper_testkit::Server::start().await;
/// let hosts = server.connect_string();
/// server.stop().await;
/// server.restart().await; // on the same port, with the same data
/// # }
/// ```
pub struct Server {
    process: Arc<Mutex<Process>>,
    command_line: Vec<OsString>,
    standalone: bool,
    port: Port,
}

impl Builder<Server> {
    /// Starts the server, and waits until it serves clients.
    ///
    /// # Panics
    ///
    /// If Java or ZooKeeper is missing, saying what to install; if the server fails to start, with
    /// its output.
    pub async fn start(self) -> Server {
        let server = Server::prepare(&self, Port::reserve(), None);
        server.restart().await;
        server
    }
}

impl Server {
    /// Starts a server with the default options. Panics as [`Builder::start`] does.
    pub async fn start() -> Self {
        Self::builder().start().await
    }

    /// Chooses options for a server.
    pub fn builder() -> Builder<Self> {
        Builder::new()
    }

    /// The one server that this process shares, started on first use.
    ///
    /// Other tests are using it: keep to paths of your own, inject faults through a
    /// [`Proxy`](crate::Proxy), and do not stop or pause it.
    pub async fn shared() -> &'static Self {
        static SHARED: OnceCell<Server> = OnceCell::new();
        // On another thread, the start goes on even if the runtime that asked first is blocked.
        let start = || async_io::block_on(SHARED.get_or_init(Self::start));
        blocking::unblock(start).await
    }

    pub(crate) fn prepare<T>(builder: &Builder<T>, port: Port, membership: Option<&Membership>) -> Self {
        let process = must("prepare", Process::new());
        let command_line = must("prepare", builder.prepare(process.home(), &port, membership));
        let process = Arc::new(Mutex::new(process));
        Self { process, command_line, standalone: membership.is_none(), port }
    }

    /// Where clients connect.
    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// The address as a connect string.
    pub fn connect_string(&self) -> String {
        self.address().to_string()
    }

    /// The directory with the snapshots and the transaction log.
    pub fn data_dir(&self) -> PathBuf {
        self.process.lock().home().join(DATA)
    }

    /// The warnings and errors that the server has printed.
    pub fn output(&self) -> String {
        self.process.lock().output()
    }

    /// The JVM's process id, unless the server is stopped.
    pub fn pid(&self) -> Option<u32> {
        self.process.lock().pid().map(|pid| pid.as_raw_nonzero().get().unsigned_abs())
    }

    /// Whether the server is neither stopped nor paused.
    pub fn is_running(&self) -> bool {
        let process = self.process.lock();
        process.is_alive() && !process.is_paused()
    }

    /// Kills the server, as a crash would. It keeps its port and its data.
    pub async fn stop(&self) {
        let process = Arc::clone(&self.process);
        blocking::unblock(move || process.lock().kill()).await;
    }

    /// Stops the server if it runs, starts it, and waits until it serves clients.
    ///
    /// A member of an ensemble cannot serve alone, so there this waits only until it listens. Use
    /// [`Ensemble::restart`](crate::Ensemble::restart) to wait until it has joined.
    pub async fn restart(&self) {
        self.stop().await;
        self.spawn();
        self.wait_until_up().await;
    }

    /// Freezes the server with `SIGSTOP`. Its connections stay open and get no answer.
    pub fn pause(&self) {
        must("pause", self.process.lock().pause());
    }

    /// Lets a paused server go on.
    pub fn resume(&self) {
        must("resume", self.process.lock().resume());
    }

    pub(crate) fn spawn(&self) {
        must("start", self.process.lock().spawn(&self.command_line));
    }

    pub(crate) async fn wait_until_up(&self) {
        let mut wait = Wait::new(PATIENCE);
        while !self.is_up().await {
            let address = self.address();
            let alive = self.process.lock().is_alive();
            assert!(alive, "ZooKeeper at {address} exited as it started:\n{}", self.output());
            let in_time = wait.pause().await;
            assert!(in_time, "ZooKeeper at {address} took over {PATIENCE:?}:\n{}", self.output());
        }
    }

    async fn is_up(&self) -> bool {
        if self.standalone { self.mode().await.is_some() } else { self.probe().await.is_some() }
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("address", &self.address()).finish_non_exhaustive()
    }
}

fn must<T>(verb: &str, result: io::Result<T>) -> T {
    result.unwrap_or_else(|error| panic!("cannot {verb} a ZooKeeper server: {error}"))
}
