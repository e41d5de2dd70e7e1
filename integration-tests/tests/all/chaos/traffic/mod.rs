//! A worker process: many tasks that take locks until they are told to stop.

mod forms;
mod section;

use std::fs::File;
use std::future::poll_fn;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, stdin};
use tokio::runtime::Builder;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use zookeeper_recipes::unstable::background::{Signal, task_count};
use zookeeper_recipes::{Client, Error};

use self::forms::Locks;
pub(super) use self::forms::{ROOT, paths};
pub(super) use self::section::counter_node;
use super::checker::Setup;
use super::history::{Event, Journal, Recipe, nanos, now};

/// What a worker prints once its tasks have ended. Its session is still open.
pub(super) const IDLE: &str = "chaos worker is idle";

/// All tasks of a recipe wake on the same beat, in all processes. That gives fierce contention, and
/// between the beats both idle locks and idle processors.
const BEAT: Duration = Duration::from_millis(400);

#[derive(Serialize, Deserialize)]
pub(super) struct Orders {
    pub(super) setup: Setup,
    pub(super) process: usize,
    pub(super) seed: u64,
    pub(super) connect_string: String,
    pub(super) history: PathBuf,
    pub(super) store: PathBuf,
}

/// What the tasks of a worker share.
struct Process {
    orders: Orders,
    client: Client,
    journal: Arc<Journal>,
    stop: Signal,
}

/// One task's attempt at one recipe.
struct Turn<'a> {
    process: &'a Process,
    recipe: Recipe,
    rng: Rng,
}

pub(super) fn run(role: &str) {
    let orders: Orders = serde_json::from_str(role).unwrap();
    let log = File::create(orders.history.join(format!("{}.log", std::process::id()))).unwrap();
    tracing_subscriber::fmt().with_ansi(false).with_writer(log).init();

    // This also catches a panic on the library's own thread.
    let journal = Arc::new(Journal::create(&orders.history));
    let panics = journal.clone();
    std::panic::set_hook(Box::new(move |panic| panics.record(Event::Surprise(panic.to_string()))));

    let mut runtime = match orders.process % 2 {
        0 => Builder::new_multi_thread(),
        _ => Builder::new_current_thread(),
    };
    runtime.worker_threads(2).enable_all().build().unwrap().block_on(work(orders, journal));
}

async fn work(orders: Orders, journal: Arc<Journal>) {
    let client = Client::builder(&orders.connect_string)
        .namespace(super::NAMESPACE)
        .session_timeout(orders.setup.session_timeout)
        .start()
        .unwrap();
    let process = Arc::new(Process { orders, client, journal, stop: Signal::default() });
    let Process { orders, client, journal, stop } = &*process;

    let (mut rng, mut tasks) = (Rng::with_seed(orders.seed), JoinSet::new());
    let locks = Locks::new(client).unwrap();
    for &recipe in &orders.setup.recipes {
        for _ in 0..if recipe.is_election() { 1 } else { 3 } {
            tasks.spawn(take_turns(process.clone(), locks.clone(), recipe, rng.fork()));
        }
    }
    drop(locks);

    prompted().await;
    stop.raise();
    let unfinished = async || {
        while tasks.try_join_next().is_some() {}
        tasks.len()
    };
    journal.record_left("tasks of a worker", unfinished).await;
    println!("\n{IDLE}");

    prompted().await;
    // Closing would end a task that had leaked, so they are first counted on the open client.
    let beyond_its_own = async || task_count().saturating_sub(1);
    journal.record_left("background tasks of an idle client", beyond_its_own).await;
    client.close().await;
    journal.record_left("background tasks of a closed client", async || task_count()).await;
}

/// Waits for the test's word. A worker whose test has died exits.
async fn prompted() {
    if stdin().read_u8().await.is_err() {
        std::process::exit(1);
    }
}

async fn take_turns(process: Arc<Process>, locks: Locks, recipe: Recipe, mut rng: Rng) {
    while !process.stop.is_raised() {
        // Now and then a task asks again at once.
        if !recipe.is_election() && rng.u8(..5) > 0 {
            let phase = (now() + recipe as u64 * nanos(BEAT / 5)) % nanos(BEAT);
            sleep(BEAT * rng.u32(1..=2) - Duration::from_nanos(phase)).await;
        }
        let turn = Turn { process: &process, recipe, rng: rng.fork() }.take(&locks);
        let result = match rng.u8(..12) {
            0 => timeout(Duration::from_millis(rng.u64(..40)), turn).await.ok(),
            1 => cancel_after(rng.usize(1..8), turn).await,
            _ => Some(turn.await),
        };
        match result {
            None => process.journal.record(Event::Cancelled),
            Some(Ok(())) => {}
            Some(Err(
                Error::Busy { .. }
                | Error::Timeout { .. }
                | Error::LockLost { .. }
                | Error::ConnectionLoss { .. }
                | Error::OutcomeUnknown { .. },
            )) => {}
            // `LoseWrites` can end the connection five times on one request, which is then refused for a while.
            Some(Err(Error::EndsConnection { .. })) => sleep(BEAT).await,
            Some(Err(error)) => {
                process.journal.record(Event::Surprise(format!("{recipe:?}: {error}")));
                sleep(BEAT).await;
            }
        }
    }
}

/// Drops `future` when it has been polled `polls` times and is woken again: just as its grant arrives, say.
async fn cancel_after<F: Future>(mut polls: usize, future: F) -> Option<F::Output> {
    let mut future = pin!(future);
    poll_fn(|cx| {
        let Some(left) = polls.checked_sub(1) else { return Poll::Ready(None) };
        polls = left;
        future.as_mut().poll(cx).map(Some)
    })
    .await
}
