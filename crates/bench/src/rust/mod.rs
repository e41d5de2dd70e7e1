//! Runs a workload in this process, as the peers do in theirs.

mod bare;
mod ours;
mod unchecked;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::future::{join_all, try_join_all};

pub(crate) use self::bare::Bare;
pub(crate) use self::ours::Ours;
pub(crate) use self::unchecked::Unchecked;
use crate::contender::Contender;
use crate::history::Cycle;
use crate::workload::{Operation, Run, Workload};

/// A sleep overshoots, so the end of a hold is spent spinning.
const SPIN: Duration = Duration::from_micros(200);

/// A client of one Rust library.
pub(crate) trait Library: Clone + Send + Sync + Sized + 'static {
    /// A recipe at one path.
    type Handle: Send + Sync;

    async fn connect(contender: Contender, connect_string: &str) -> Result<Self>;

    fn open(&self, workload: &Workload, path: String) -> Result<Self::Handle>;

    /// Does one cycle.
    fn take(
        &self,
        handle: &mut Self::Handle,
        watch: &mut Stopwatch,
    ) -> impl Future<Output = Result<()>> + Send;

    fn operate(&self, operation: Operation, path: &str) -> impl Future<Output = Result<()>> + Send;

    async fn close(self);
}

/// Times one cycle.
pub(crate) struct Stopwatch {
    origin: Instant,
    hold: Duration,
    cycle: Cycle,
}

impl Stopwatch {
    /// Starts the clock, or starts it again after a preparation.
    fn ask(&mut self) {
        self.cycle.asked = self.now();
    }

    async fn hold(&mut self) {
        self.hold_while(async {}).await;
    }

    async fn hold_while<T>(&mut self, work: impl Future<Output = T>) -> T {
        let granted = Instant::now();
        let output = work.await;
        if self.hold > SPIN {
            // tokio's timer rounds up to the next millisecond.
            async_io::Timer::at(granted + self.hold - SPIN).await;
        }
        self.cycle.granted = (granted - self.origin).as_nanos() as u64;
        while self.cycle.released < self.cycle.granted + self.hold.as_nanos() as u64 {
            self.cycle.released = self.now();
        }
        output
    }

    fn now(&self) -> u64 {
        self.origin.elapsed().as_nanos() as u64
    }
}

/// What the tasks of a run share.
struct Shared {
    run: Run,
    origin: Instant,
    fresh_locks: AtomicU64,
}

pub(crate) async fn run<L: Library>(contender: Contender, run: &Run) -> Result<Vec<Cycle>> {
    let mut clients = Vec::new();
    for _ in &run.workload.tasks {
        clients.push(L::connect(contender, &run.connect_string).await?);
    }
    let owners = run.workload.tasks.iter().enumerate().flat_map(|(client, &tasks)| vec![client; tasks]);
    let owners: Vec<_> = owners.map(|client| (client, blank_history(run))).collect();
    let shared =
        Arc::new(Shared { run: run.clone(), origin: Instant::now(), fresh_locks: AtomicU64::new(0) });
    let tasks = owners.into_iter().enumerate().map(|(task, (client, history))| {
        tokio::spawn(work(clients[client].clone(), shared.clone(), client as u64, task, history))
    });
    let histories = try_join_all(tasks.map(|task| async { task.await? })).await?;
    join_all(clients.into_iter().map(L::close)).await;
    Ok(histories.concat())
}

/// Room for one task's share of a million cycles a second. It is written to now, because page faults during
/// the run would take a tenth of a hot lock's time.
fn blank_history(run: &Run) -> Vec<Cycle> {
    let room = run.length.as_micros() as usize / run.workload.tasks.iter().sum::<usize>();
    let mut history = std::hint::black_box(vec![Cycle { client: u64::MAX, ..Cycle::default() }; room]);
    history.clear();
    history
}

async fn work<L: Library>(
    library: L,
    shared: Arc<Shared>,
    client: u64,
    task: usize,
    mut history: Vec<Cycle>,
) -> Result<Vec<Cycle>> {
    let Shared { run: Run { workload, directory, length, .. }, origin, fresh_locks } = &*shared;
    let open = |lock| library.open(workload, format!("{directory}/{lock}"));
    let deadline = (origin.elapsed() + *length).as_nanos() as u64;
    let mut handle = open(0)?;
    loop {
        let is_reader = !(task + history.len()).is_multiple_of(workload.write_every);
        let mut cycle = Cycle { client, shared: is_reader, ..Cycle::default() };
        if workload.fresh {
            cycle.lock = fresh_locks.fetch_add(1, Ordering::Relaxed);
            handle = open(cycle.lock)?;
        }
        let mut watch = Stopwatch { origin: *origin, hold: workload.hold, cycle };
        watch.ask();
        library.take(&mut handle, &mut watch).await?;
        history.push(watch.cycle);
        if watch.now() >= deadline {
            return Ok(history);
        }
    }
}

/// Times one node operation. A create and a delete come with the other, untimed, so the tree stays as it is.
async fn time_operation(
    library: &impl Library,
    operation: Operation,
    path: &str,
    watch: &mut Stopwatch,
) -> Result<()> {
    let (steps, path) = match operation {
        Operation::Create | Operation::Delete => {
            (&[Operation::Create, Operation::Delete][..], &*format!("{path}/new"))
        }
        _ => (&[operation][..], path),
    };
    for &step in steps {
        if step == operation {
            watch.ask();
        }
        library.operate(step, path).await?;
        if step == operation {
            watch.hold().await;
        }
    }
    Ok(())
}
