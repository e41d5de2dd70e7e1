//! Holders and waiters of one lock, put in place step by step.

use std::time::Duration;

use tokio::sync::OnceCell;
use tokio::task::JoinHandle;
use zookeeper_recipes::{
    Client, CreateMode, InterProcessLock, InterProcessMutex, OwnedLockGuard, Participant, Result,
};
use zookeeper_testkit::{Op, Proxy, Request, eventually};

use super::{Child, World, role, soon};

pub(crate) const LOCK: &str = "/locks/stock";

/// A time slice that no test outlasts.
pub(crate) const LONG_SLICE: Duration = Duration::from_secs(3600);

/// How long a test watches for something that must not happen.
pub(crate) const A_WHILE: Duration = Duration::from_millis(300);

pub(crate) fn mutex(client: &Client) -> InterProcessMutex {
    mutex_at(client, LOCK)
}

pub(crate) fn mutex_at(client: &Client, path: &str) -> InterProcessMutex {
    InterProcessMutex::new(client, path).unwrap()
}

pub(crate) async fn take(mutex: &InterProcessMutex) -> OwnedLockGuard {
    soon(mutex.lock_owned()).await.unwrap()
}

pub(crate) async fn cycle(mutex: &InterProcessMutex) {
    soon(take(mutex).await.unlock()).await.unwrap();
}

/// The holder and the waiters of [`LOCK`].
pub(crate) async fn queue(client: &Client) -> Vec<Participant> {
    mutex(client).participants().await.unwrap()
}

/// Whether `request` makes a lock's node in a directory that exists.
pub(crate) fn joins_queue(request: &Request) -> bool {
    request.op == Op::Create && request.has_on(Op::Create, "-lock-")
}

/// The requests since the last call, other than heartbeats.
pub(crate) fn work(proxy: &Proxy) -> Vec<Request> {
    proxy.take_requests().into_iter().filter(|request| !request.is_heartbeat()).collect()
}

/// Runs `test` in a process of its own. That suits one which measures the process, or which would keep
/// the library's thread from the other tests' sessions.
pub(crate) async fn alone(test: impl Future<Output = ()>) {
    match role() {
        Some(_) => test.await,
        None => Child::start("alone").passes().await,
    }
}

/// Gives an intruder time to get in. That is counted in round trips, which slow down as it does when the
/// machine is busy.
pub(crate) async fn leave_an_opening() {
    static PACER: OnceCell<Client> = OnceCell::const_new();
    let pacer = PACER.get_or_init(async || World::new().await.witness).await;
    for _ in 0..8 {
        pacer.sync().await.unwrap();
    }
}

/// Waits until a waiter that is still out can be believed to be staying out.
pub(crate) async fn look_on() {
    tokio::join!(tokio::time::sleep(A_WHILE), leave_an_opening());
}

/// A task that wants a lock.
pub(crate) struct Waiter(JoinHandle<Result<OwnedLockGuard>>);

impl Waiter {
    /// Has asked by the time that this returns.
    pub(crate) async fn spawn(
        request: impl Future<Output = Result<OwnedLockGuard>> + Send + 'static,
    ) -> Self {
        let (tell, asked) = tokio::sync::oneshot::channel();
        let task = tokio::spawn(async move {
            let mut request = Box::pin(request);
            let _ = tell.send(futures::poll!(&mut request).is_pending());
            request.await
        });
        assert!(asked.await.unwrap(), "the request ended at once");
        Self(task)
    }

    pub(crate) async fn ask(lock: &(impl InterProcessLock + Clone + 'static)) -> Self {
        let lock = lock.clone();
        Self::spawn(async move { lock.lock_owned().await }).await
    }

    pub(crate) fn is_waiting(&self) -> bool {
        !self.0.is_finished()
    }

    pub(crate) async fn stays_out(&self) {
        look_on().await;
        assert!(self.is_waiting(), "the waiter got in, or failed");
    }

    pub(crate) async fn outcome(self) -> Result<OwnedLockGuard> {
        soon(self.0).await.unwrap()
    }

    pub(crate) async fn granted(self) -> OwnedLockGuard {
        self.outcome().await.unwrap()
    }

    pub(crate) async fn cancel(self) {
        self.0.abort();
        let _ = self.0.await;
    }
}

impl World {
    /// Makes a persistent node, which the server never reaps.
    pub(crate) async fn make_directory(&self, path: &str) {
        self.witness.create(path, b"", CreateMode::Persistent.with_parents()).await.unwrap();
    }

    /// Adds a waiter with a node of its own to [`LOCK`], and returns once it has set its watches.
    pub(crate) async fn enqueue(&self, mutex: &InterProcessMutex) -> Waiter {
        let ahead = self.nodes(LOCK).await.len();
        let waiter = Waiter::ask(mutex).await;
        self.await_nodes(LOCK, ahead + 1).await;
        self.await_own_watch(&queue(&self.witness).await[ahead]).await;
        waiter
    }

    pub(crate) async fn await_own_watch(&self, participant: &Participant) {
        let node = self.witness.full_path(&participant.node).unwrap();
        eventually("the node's owner watches it", async || {
            let watches = self.server.watches_by_session().await;
            watches.get(&participant.session_id).is_some_and(|paths| paths.contains(&node))
        })
        .await;
    }

    /// Deletes the node at `place` in the queue of [`LOCK`], as an operator might.
    pub(crate) async fn evict(&self, place: usize) {
        self.witness.delete(&queue(&self.witness).await[place].node).await.unwrap();
    }
}
