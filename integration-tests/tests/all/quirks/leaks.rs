//! Acquires that are given up leave nothing behind, in the process or on the server.

use std::alloc::System;
use std::time::Duration;

use cap::Cap;
use futures::future::join_all;
use zookeeper_recipes::unstable::background;
use zookeeper_recipes::{Client, ConnectionState, InterProcessMutex};
use zookeeper_testkit::{Server, eventually};

use crate::loss::short_lived;
use crate::support::stage::{Waiter, alone, cycle, mutex_at, take};
use crate::support::{Attempt, builder, soon};

#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);

const LOCKS: usize = 50;
const TASKS_PER_LOCK: usize = 20;

/// What tables that have grown once may keep. It is under 3 bytes an acquire.
const HEAP_SLACK: usize = 256 * 1024;

#[derive(Debug)]
struct Usage {
    heap: usize,
    descriptors: usize,
    tasks: usize,
}

impl Usage {
    fn now() -> Self {
        Self {
            heap: HEAP.allocated(),
            descriptors: std::fs::read_dir("/proc/self/fd").unwrap().count(),
            tasks: background::task_count(),
        }
    }

    /// Once the tasks that linger after an acquire have gone, and `tasks` are left.
    async fn at_rest(tasks: usize) -> Self {
        eventually("the tasks end", async || background::task_count() <= tasks).await;
        Self::now()
    }

    async fn returns(&self) {
        let now = Self::at_rest(self.tasks).await;
        assert!(now.heap <= self.heap + HEAP_SLACK, "from {self:?} to {now:?}");
        // A connection may be under way at either moment.
        assert!(now.descriptors <= self.descriptors + 1, "from {self:?} to {now:?}");
    }
}

fn mutexes(client: &Client, prefix: &str) -> Vec<InterProcessMutex> {
    (0..LOCKS).map(|n| mutex_at(client, &format!("/locks/{prefix}{n}"))).collect()
}

fn tasks(mutexes: &[InterProcessMutex]) -> impl Iterator<Item = &InterProcessMutex> {
    mutexes.iter().cycle().take(LOCKS * TASKS_PER_LOCK)
}

/// A thousand requests, which run out of time at all stages.
async fn time_out(mutexes: &[InterProcessMutex], random: &mut fastrand::Rng) {
    let attempts =
        tasks(mutexes).map(|mutex| mutex.lock_timeout(Duration::from_micros(random.u64(..50_000))));
    assert!(soon(join_all(attempts)).await.iter().all(Attempt::timed_out));
}

/// A thousand acquires, which are cancelled once `ready` resolves.
async fn cancel(mutexes: &[InterProcessMutex], ready: impl Future) {
    let waiters = join_all(tasks(mutexes).map(Waiter::ask)).await;
    ready.await;
    join_all(waiters.into_iter().map(Waiter::cancel)).await;
}

#[tokio::test]
async fn a_hundred_thousand_acquires_that_time_out_or_are_cancelled_leave_nothing() {
    alone(async {
        let server = Server::start().await;
        let connect = async || builder(server.connect_string()).connect().await.unwrap();
        let (holder, client) = (connect().await, connect().await);
        let _guards = join_all(mutexes(&holder, "").iter().map(take)).await;
        let resting = background::task_count();
        let (mutexes, mut random) = (mutexes(&client, ""), fastrand::Rng::with_seed(2181));
        let watched = async |watches| {
            eventually("the server has the watches", async || server.watch_count().await == watches).await
        };
        let mut round = async || {
            time_out(&mutexes, &mut random).await;
            cancel(&mutexes, watched(3 * LOCKS)).await;
        };

        round().await;
        let before = Usage::at_rest(resting).await;
        for _ in 0..50 {
            round().await;
        }
        before.returns().await;
        watched(LOCKS).await;
        assert_eq!(server.ephemeral_count().await, LOCKS);
    })
    .await;
}

#[tokio::test]
async fn acquires_through_a_long_outage_leave_nothing() {
    alone(async {
        let server = Server::start().await;
        let client = short_lived(builder(server.connect_string())).connect().await.unwrap();
        let (resting, mut random) = (background::task_count(), fastrand::Rng::with_seed(2181));
        let mut rounds = 0;
        let mut round = async || {
            rounds += 1;
            let mutexes = mutexes(&client, &format!("{rounds}-"));
            time_out(&mutexes, &mut random).await;
            cancel(&mutexes, background::sleep(Duration::from_millis(20))).await;
        };

        // First the server is silent, with requests in flight, and then it refuses connections.
        server.pause();
        while client.state() != ConnectionState::Lost {
            round().await;
            background::sleep(Duration::from_millis(500)).await;
        }
        let before = Usage::at_rest(resting).await;
        for _ in 0..10 {
            round().await;
        }
        server.stop().await;
        for _ in 0..10 {
            round().await;
        }
        before.returns().await;

        server.restart().await;
        cycle(&mutex_at(&client, "/locks/after")).await;
        before.returns().await;
        assert_eq!((server.ephemeral_count().await, server.watch_count().await), (0, 0));
    })
    .await;
}
