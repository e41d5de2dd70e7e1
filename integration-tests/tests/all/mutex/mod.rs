//! The mutex when nothing goes wrong.

/// Makes four tests of each `async fn`: on both tokio flavours, in `block_on` and in a spawned task.
macro_rules! on_every_runtime {
    ($($claim:ident),+ $(,)?) => {$(
        mod $claim {
            use crate::support::soon;

            #[tokio::test]
            async fn current_thread_block_on() {
                soon(super::$claim()).await;
            }

            #[tokio::test]
            async fn current_thread_spawned() {
                soon(tokio::spawn(super::$claim())).await.unwrap();
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn multi_thread_block_on() {
                soon(super::$claim()).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn multi_thread_spawned() {
                soon(tokio::spawn(super::$claim())).await.unwrap();
            }
        }
    )+};
}

mod api;
mod cancellation;
mod closing;
mod fan_out;
mod nodes;
mod order;
mod owners;
mod processes;
mod reentry;
mod release;
mod rivals;

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use zookeeper_recipes::{Client, InterProcessMutex};

use crate::support::World;

const PATH: &str = "/locks/stock";

/// A time limit that no test reaches.
const AGES: Duration = Duration::from_secs(3600);

fn mutex_of(client: &Client) -> InterProcessMutex {
    InterProcessMutex::new(client, PATH).unwrap()
}

/// A world, and the lock as a process other than its witness sees it.
async fn setup() -> (World, InterProcessMutex) {
    let world = World::new().await;
    let mutex = mutex_of(&world.client().await);
    (world, mutex)
}

/// Waits until the lock has `count` nodes. Unlike `World::await_nodes`, it can be spawned.
async fn await_queue(world: &World, count: usize) {
    while world.nodes(PATH).await.len() != count {
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

/// Drives a request that must not be granted. A busy machine can only make this more lenient.
async fn assert_waits(request: impl Future) {
    let outcome = tokio::time::timeout(Duration::from_millis(30), request).await;
    assert!(outcome.is_err(), "it did not wait");
}

/// A critical section that panics if two are in it at once.
#[derive(Default)]
struct Section {
    occupied: AtomicBool,
    visits: AtomicUsize,
}

impl Section {
    /// Stays for long enough that every future beside this one is polled.
    async fn visit(&self) {
        assert!(!self.occupied.swap(true, SeqCst), "two holders at once");
        tokio::time::sleep(Duration::from_millis(2)).await;
        self.visits.fetch_add(1, SeqCst);
        self.occupied.store(false, SeqCst);
    }

    async fn visit_by(&self, form: Form, mutex: &InterProcessMutex) {
        Box::pin(form.run(mutex, self.visit())).await;
    }

    fn visits(&self) -> usize {
        self.visits.load(SeqCst)
    }
}

/// The ways to wait for the lock on behalf of a task.
#[derive(Clone, Copy, Debug)]
enum Form {
    Acquire,
    AcquireTimeout,
    Lock,
    LockTimeout,
    WithLock,
}

impl Form {
    const ALL: [Self; 5] =
        [Self::Acquire, Self::AcquireTimeout, Self::Lock, Self::LockTimeout, Self::WithLock];

    /// Those that can be re-entered.
    const OPEN: [Self; 3] = [Self::Acquire, Self::AcquireTimeout, Self::WithLock];

    /// An outer form and one to nest in it.
    fn nestings() -> Vec<(Self, Self)> {
        Self::OPEN.iter().flat_map(|&outer| Self::ALL.map(|inner| (outer, inner))).collect()
    }

    /// What it adds to `hold_count`.
    fn count(self) -> usize {
        usize::from(!matches!(self, Self::Lock | Self::LockTimeout))
    }

    fn pairs() -> Vec<(Self, Self)> {
        Self::ALL.iter().flat_map(|&first| Self::ALL.map(|second| (first, second))).collect()
    }

    /// Runs `body` under the lock, through a handle of its own.
    async fn run<T>(self, mutex: &InterProcessMutex, body: impl Future<Output = T>) -> T {
        let mut handle = mutex.clone();
        let guard = match self {
            Self::WithLock => return mutex.with_lock(|_| body).await.unwrap(),
            Self::Lock => Some(mutex.lock().await.unwrap()),
            Self::LockTimeout => Some(mutex.lock_timeout(AGES).await.unwrap()),
            Self::Acquire => handle.acquire().await.map(|()| None).unwrap(),
            Self::AcquireTimeout => handle.acquire_timeout(AGES).await.map(|()| None).unwrap(),
        };
        let value = body.await;
        match guard {
            Some(guard) => guard.unlock().await.unwrap(),
            None => handle.release().await.unwrap(),
        }
        value
    }
}
