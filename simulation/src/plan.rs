//! A run's settings. Each run has only a few workloads and kinds of fault, so that those meet often.

use std::time::Duration;

use world::ensemble;

use crate::faults::{FAULTS, Fault};
use crate::traffic::{WORKLOADS, Workload};

/// How far a client's clock may be from the true rate. The guarantee of T/5 holds up to 2%.
pub const MOST_DRIFT: f64 = 0.02;

/// A `jute.maxbuffer` that leaves a session room for about a hundred nodes.
pub const SMALL_BUFFER: usize = 4096;

#[derive(Debug)]
pub struct Plan {
    pub ensemble: ensemble::Settings,
    pub session_timeout: Duration,
    pub scheduling_delay: Duration,
    pub processes: usize,
    /// Every process runs `tasks` tasks for each of these.
    pub workloads: Vec<&'static Workload>,
    pub tasks: usize,
    /// On each beat every task takes up to `burst` turns.
    pub beat: Duration,
    pub burst: usize,
    /// How far behind the beat a task may start. The less, the fiercer the contention.
    pub scatter: Duration,
    /// How long a short hold lasts at most.
    pub work: Duration,
    /// What mutexes and read-write locks are given as `keep_for`.
    pub keep_for: Option<Duration>,
    /// One turn in so many is cancelled or parked.
    pub disturbance_odds: usize,
    /// Whether the sequence counters of some locks start just short of their end.
    pub has_old_directories: bool,
    pub faults: Vec<&'static Fault>,
    /// How many times faults strike, each time followed by a calm.
    pub steps: usize,
}

impl Plan {
    pub fn draw() -> Self {
        let (millis, micros) = (Duration::from_millis, Duration::from_micros);
        let session_timeout = millis(pick([600, 1000, 2000, 4000, 10_000]));
        let ticks = pick([2, 2, 2, 3, 4, 10]);
        let latency = || micros(pick([50, 200, 1000, 3000]));
        let ensemble = ensemble::Settings {
            voters: pick([1, 3, 3, 3, 3, 5]),
            observers: usize::from(one_in(4)),
            tick: session_timeout / ticks,
            sync_limit: pick([2, 5, 5]),
            reap_interval: session_timeout / pick([1, 1, 10, 50]),
            client_latency: latency(),
            server_latency: latency(),
            processing: latency(),
            max_buffer: pick([SMALL_BUFFER, 0xf_ffff, 0xf_ffff]),
        };
        let beat = session_timeout / pick([1, 1, 2, 3]);
        let (processes, tasks, burst) = (pick([2, 2, 3, 3, 4]), pick([1, 1, 1, 2, 2, 4]), pick([1, 1, 3, 5]));
        let workloads = some_of(WORKLOADS, pick([1, 1, 1, 2, 2, 3]));
        // Runs with much traffic are short, so that all take about equally long.
        let steps = (80 / (processes * workloads.len() * tasks * burst)).clamp(1, 16);
        Self {
            ensemble,
            session_timeout,
            scheduling_delay: micros(pick([1, 20, 500])),
            processes,
            workloads,
            tasks,
            beat,
            burst,
            scatter: pick([micros(10), millis(10), beat]),
            work: pick([micros(10), millis(1), millis(5)]),
            keep_for: one_in(4).then(|| pick([millis(5), 2 * beat, 20 * session_timeout])),
            disturbance_odds: pick([4, 15, 100]),
            has_old_directories: one_in(8),
            faults: some_of(FAULTS, pick([2, 4, 8, FAULTS.len()])),
            steps,
        }
    }
}

pub fn pick<T, const N: usize>(choices: [T; N]) -> T {
    fastrand::choice(choices).unwrap()
}

pub fn one_in(chances: usize) -> bool {
    fastrand::usize(..chances) == 0
}

fn some_of<T>(all: &[T], count: usize) -> Vec<&T> {
    fastrand::choose_multiple(all, count)
}
