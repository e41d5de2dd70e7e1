//! The description of a workload, which every language interprets.

use std::time::Duration;

/// What one cycle of a workload does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Recipe {
    Mutex,
    ReadWrite,
    Semaphore,
    /// Several mutexes as one lock.
    MultiLock,
    Latch,
    Selector,
    /// An increment of an atomic long.
    Counter,
    /// The first load of a cache.
    Cache,
    Node(Operation),
}

/// A plain operation on a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Create,
    Get,
    Set,
    Exists,
    Children,
    Delete,
}

/// The data of every node that a workload writes or reads.
pub(crate) const PAYLOAD: [u8; 100] = [b'x'; 100];

/// Tasks that each repeat one cycle (ask, be granted, hold, release) until the time is up.
#[derive(Clone, Debug)]
pub(crate) struct Workload {
    pub(crate) recipe: Recipe,
    /// The number of tasks of each client.
    pub(crate) tasks: Vec<usize>,
    /// Whether the traffic goes through the relay.
    pub(crate) delayed: bool,
    pub(crate) hold: Duration,
    /// Whether each cycle takes a path that nobody has used.
    pub(crate) fresh: bool,
    /// Acquires and releases inside each hold.
    pub(crate) nested: u32,
    /// One cycle in this many is a writer's, and the rest are readers'.
    pub(crate) write_every: usize,
    pub(crate) permits: usize,
    /// The number of locks in a multi-lock.
    pub(crate) width: usize,
    /// Whether our lock has `keep_for`. No peer has anything like it.
    pub(crate) is_kept: bool,
    /// The size of the tree that is at the path before the workload starts.
    pub(crate) nodes: usize,
    /// How long it runs before it is measured.
    pub(crate) lead_in: Duration,
}

/// Where and for how long a workload runs.
#[derive(Clone, Debug)]
pub(crate) struct Run {
    pub(crate) workload: Workload,
    pub(crate) connect_string: String,
    /// The recipes live at its children `0`, `1` and so on.
    pub(crate) directory: String,
    pub(crate) length: Duration,
}

impl Recipe {
    /// This recipe with an empty section, on a direct connection.
    pub(crate) fn by(self, clients: usize, tasks_each: usize) -> Workload {
        Workload {
            recipe: self,
            tasks: vec![tasks_each; clients],
            delayed: false,
            hold: Duration::ZERO,
            fresh: false,
            nested: 0,
            write_every: 1,
            permits: 1,
            width: 2,
            is_kept: false,
            nodes: 0,
            lead_in: Duration::ZERO,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Mutex => "mutex",
            Self::ReadWrite => "read-write",
            Self::Semaphore => "semaphore",
            Self::MultiLock => "multi-lock",
            Self::Latch => "latch",
            Self::Selector => "selector",
            Self::Counter => "counter",
            Self::Cache => "cache",
            Self::Node(_) => "node",
        }
    }
}

impl Workload {
    pub(crate) fn delayed(self) -> Self {
        Self { delayed: true, ..self }
    }

    pub(crate) fn holding_millis(self, millis: u64) -> Self {
        Self { hold: Duration::from_millis(millis), ..self }
    }

    /// Directories are tidied a second after their last use, so only after that does a run of new paths do all
    /// the work that it causes.
    pub(crate) fn fresh(self) -> Self {
        Self { fresh: true, ..self }.after_millis(1500)
    }

    pub(crate) fn after_millis(self, millis: u64) -> Self {
        Self { lead_in: Duration::from_millis(millis), ..self }
    }

    pub(crate) fn kept(self) -> Self {
        Self { is_kept: true, ..self }
    }

    /// The same code paths with no waiting, so that a just-in-time compiler sees many cycles.
    pub(crate) fn hurried(&self) -> Self {
        Self { delayed: false, hold: Duration::ZERO, ..self.clone() }
    }
}

impl Run {
    /// The line that makes a peer do this run.
    pub(crate) fn command(&self) -> String {
        let Workload { recipe, tasks, hold, fresh, nested, write_every, permits, width, nodes, .. } =
            &self.workload;
        format!(
            "workload run {} connect={} millis={} recipe={} tasks={} hold_micros={} fresh={} nested={nested} \
             write_every={write_every} permits={permits} width={width} nodes={nodes}",
            self.directory,
            self.connect_string,
            self.length.as_millis(),
            recipe.name(),
            tasks.iter().map(usize::to_string).collect::<Vec<_>>().join(","),
            hold.as_micros(),
            u8::from(*fresh),
        )
    }
}
