//! The worker processes.

use std::cell::RefCell;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::task::JoinHandle;
use world::machine::{Pause, Process, Thread, now, spawn_tokio};
use zookeeper_recipes::unstable::background::Signal;
use zookeeper_recipes::{Client, RetryPolicy};

use super::{NAMESPACE, Workload, turns};
use crate::checker::events::nanos;
use crate::plan::{MOST_DRIFT, Plan, pick};

pub struct Fleet {
    pub plan: Arc<Plan>,
    connect_string: String,
    /// By number.
    current: RefCell<Vec<Arc<Worker>>>,
    /// Those that have been replaced, and were not killed.
    retired: RefCell<Vec<Arc<Worker>>>,
    dead: RefCell<Vec<Pause>>,
}

/// One process, with one client.
pub struct Worker {
    /// A worker that replaces another takes its number.
    pub number: usize,
    pub process: Process,
    pub plan: Arc<Plan>,
    pub client: Client,
    /// Tells its tasks to take no more turns.
    pub stop: Signal,
    tasks: Mutex<Vec<(&'static str, JoinHandle<()>)>>,
}

impl Fleet {
    pub fn start(plan: Arc<Plan>, connect_string: String) -> Self {
        let workers =
            (0..plan.processes).map(|number| Worker::start(number, &plan, &connect_string)).collect();
        let (retired, dead) = Default::default();
        Self { plan, connect_string, current: RefCell::new(workers), retired, dead }
    }

    pub fn worker(&self, number: usize) -> Arc<Worker> {
        self.current.borrow()[number].clone()
    }

    /// All that are alive, whether closed or not.
    pub fn workers(&self) -> Vec<Arc<Worker>> {
        [self.current.borrow().as_slice(), &self.retired.borrow()].concat()
    }

    /// Starts a new worker with this number, and gives the old one.
    pub fn replace(&self, number: usize) -> Arc<Worker> {
        let new = Worker::start(number, &self.plan, &self.connect_string);
        let old = std::mem::replace(&mut self.current.borrow_mut()[number], new);
        self.retired.borrow_mut().push(old.clone());
        old
    }

    /// Stops a retired worker's process for good. No destructor runs.
    pub fn bury(&self, process: Process) {
        self.dead
            .borrow_mut()
            .extend([Thread::Library, Thread::Application].map(|thread| process.pause(thread)));
        self.retired.borrow_mut().retain(|worker| worker.process != process);
    }

    /// The process, number and workload of each task that takes turns.
    pub fn tasks(&self) -> impl Iterator<Item = ((Process, usize), &'static str)> {
        let processes: Vec<_> = self.current.borrow().iter().map(|worker| worker.process).collect();
        processes.into_iter().flat_map(|process| {
            workloads(&self.plan).enumerate().map(move |(task, workload)| ((process, task), workload.name))
        })
    }

    /// Describes each task that has not ended.
    pub fn unfinished(&self) -> Vec<String> {
        let mut unfinished = Vec::new();
        for worker in self.workers() {
            let tasks = worker.tasks.lock().unwrap();
            let running = tasks.iter().filter(|(_, task)| !task.is_finished());
            unfinished.extend(running.map(|(name, _)| format!("{name} in process {}", worker.process.id())));
        }
        unfinished
    }

    pub fn until_next_beat(&self) -> Duration {
        until_next_beat(&self.plan)
    }
}

/// Beats are in true time, so that all processes contend at once.
pub(super) fn until_next_beat(plan: &Plan) -> Duration {
    plan.beat - Duration::from_nanos(now() % nanos(plan.beat))
}

/// The workload of each of a worker's tasks.
fn workloads(plan: &Plan) -> impl Iterator<Item = &'static Workload> {
    plan.workloads.iter().flat_map(|&workload| std::iter::repeat_n(workload, plan.tasks))
}

impl Worker {
    fn start(number: usize, plan: &Arc<Plan>, connect_string: &str) -> Arc<Self> {
        let process = Process::start(1.0 + MOST_DRIFT * pick([-1.0, -1.0, 0.0, 1.0]));
        let timeout = plan.session_timeout;
        let builder = Client::builder(connect_string)
            .namespace(NAMESPACE)
            .session_timeout(timeout)
            .jute_maxbuffer(plan.ensemble.max_buffer)
            .connection_timeout(pick([timeout / 2, timeout, Duration::from_secs(15)]))
            .retry_policy(pick([
                RetryPolicy::default(),
                RetryPolicy::never(),
                RetryPolicy::forever(timeout / 10),
            ]));
        process.enter(|| {
            let (client, stop, tasks) = (builder.start().unwrap(), Signal::new(), Mutex::default());
            let worker = Arc::new(Self { number, process, plan: plan.clone(), client, stop, tasks });
            for (task, workload) in workloads(plan).enumerate() {
                worker.spawn(workload.name, turns::take_turns(worker.clone(), task, workload));
            }
            worker
        })
    }

    /// Starts a task, which must have ended by the end of the run.
    pub fn spawn(&self, name: &'static str, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.lock().unwrap().push((name, self.process.enter(|| spawn_tokio(task))));
    }

    /// Closes the client, whatever its tasks are doing.
    pub fn close(&self) {
        let client = self.client.clone();
        self.stop.raise();
        self.spawn("close", async move { client.close().await });
    }
}
