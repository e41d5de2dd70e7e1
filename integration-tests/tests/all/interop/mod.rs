//! Live, on one path, beside Curator, go-zookeeper and kazoo.

mod elections;
mod locks;
mod mutex;

use std::sync::LazyLock;

use peers::{Language, Peer};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{Mutex, MutexGuard};

use crate::support::stage::look_on;
use crate::support::{World, soon};

/// That of every peer. Each test keeps to a path of its own in it.
const NAMESPACE: &str = "interop";

async fn world() -> World {
    let world = World::new().await;
    let witness = world.witness.using_namespace(NAMESPACE).unwrap();
    World { namespace: NAMESPACE.into(), witness, ..world }
}

/// The use of the one peer in a language. A JVM is slow to start, so the tests take turns with it.
struct Guest(MutexGuard<'static, Option<Peer>>);

impl Guest {
    /// A test that wants several asks for them in the order of [`Language::ALL`].
    async fn of(language: Language, world: &World) -> Self {
        static PEERS: [Mutex<Option<Peer>>; 3] = [const { Mutex::const_new(None) }; 3];
        /// A child's pipes work only while the runtime that started it lives.
        static HOST: LazyLock<Runtime> =
            LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap());

        let mut peer = PEERS[language as usize].lock().await;
        if peer.is_none() {
            let hosts = world.server.connect_string();
            let start = HOST.spawn(async move { Peer::start(language, &hosts, NAMESPACE).await });
            *peer = Some(start.await.unwrap().unwrap());
        }
        Self(peer)
    }

    async fn curator() -> (World, Self) {
        let world = world().await;
        let curator = Self::of(Language::Java, &world).await;
        (world, curator)
    }

    fn peer(&mut self) -> &mut Peer {
        self.0.as_mut().unwrap()
    }

    async fn ask(&mut self, command: &str) -> String {
        soon(self.peer().ask(command)).await.unwrap()
    }

    /// Starts a command that blocks until we make way.
    async fn begin(&mut self, command: &str) {
        self.peer().send(command).await.unwrap();
    }

    async fn stays_out(&mut self) {
        tokio::select! {
            answer = self.peer().answer() => panic!("the peer did not wait: {answer:?}"),
            () = look_on() => {}
        }
    }

    async fn finish(&mut self) {
        soon(self.peer().answer()).await.unwrap();
    }
}

impl Drop for Guest {
    /// A failed test may have left the peer blocked, so the next gets a new one.
    fn drop(&mut self) {
        if std::thread::panicking() {
            *self.0 = None;
        }
    }
}
