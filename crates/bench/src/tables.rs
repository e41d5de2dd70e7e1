//! Every row that is measured.
//!
//! A row for a new recipe also needs a [`Recipe`], its cycle in `rust/ours.rs` and `peers/java/Turns.java`, and
//! its place in [`Contender::supports`].

use crate::contender::Contender::{self, Bare, Curator, Go, Kazoo, Lock, Ours, Strict, Unchecked, WithLock};
use crate::figure::Figure::{self, Allocations, HandOver, LoneWait, Memory, Nested, Rate, Wait};
use crate::workload::Recipe::{
    self, Cache, Counter, Latch, MultiLock, Mutex, ReadWrite, Selector, Semaphore,
};
use crate::workload::{Operation, Workload};

pub(crate) struct Table {
    pub(crate) name: &'static str,
    pub(crate) title: &'static str,
    /// The usual length of a turn.
    pub(crate) millis: u64,
    pub(crate) contenders: Vec<Contender>,
    pub(crate) rows: Vec<Row>,
}

pub(crate) struct Row {
    pub(crate) name: &'static str,
    pub(crate) title: String,
    pub(crate) workload: Workload,
    pub(crate) figures: Vec<Figure>,
}

/// The name of the table that is too slow to run unless asked for, or more than once.
pub(crate) const SCALE: &str = "scale";

/// All tables, with their large sizes divided by `shrink`.
pub(crate) fn all(shrink: usize) -> Vec<Table> {
    let table = |name, title, millis, contenders: &[Contender], rows| Table {
        name,
        title,
        millis,
        contenders: contenders.into(),
        rows,
    };
    vec![
        table("mutex", "The mutex", 700, &[Ours, Curator, Go, Kazoo, Bare, Unchecked], mutex()),
        table("fairness", "Fairness", 1500, &[Ours, Strict, Curator, Go, Kazoo, Bare], fairness()),
        table("forms", "Ways to take the mutex", 500, &[Ours, Lock, WithLock, Strict], forms()),
        table("locks", "The other locks", 700, &[Ours, Curator], locks()),
        table("elections", "Elections", 700, &[Ours, Curator], elections()),
        table("data", "Shared data", 700, &[Ours, Curator], data(shrink)),
        table("nodes", "Node operations", 300, &[Ours, Bare], nodes()),
        table(SCALE, "Many clients", 3000, &[Ours, Curator, Go, Kazoo, Bare], clients(shrink)),
    ]
}

fn row(name: &'static str, title: impl Into<String>, workload: Workload, figure: Figure) -> Row {
    Row { name, title: title.into(), workload, figures: Vec::new() }.and(figure)
}

impl Row {
    fn and(mut self, figure: Figure) -> Self {
        // Unlike a median, a rate would show the start of a turn and the draining of its queue.
        if matches!(figure, Rate) && self.workload.lead_in.is_zero() {
            self.workload = self.workload.after_millis(500);
        }
        self.figures.push(figure);
        self
    }
}

/// One task, so the time is that of the round trips.
fn alone(recipe: Recipe) -> Workload {
    recipe.by(1, 1).delayed()
}

/// So many tasks that some always wait.
fn crowded(recipe: Recipe) -> Workload {
    recipe.by(4, 16).delayed().holding_millis(1)
}

/// Holds long enough for each waiter to be ready when its turn comes.
fn queued(recipe: Recipe) -> Workload {
    recipe.by(8, 1).delayed().holding_millis(10)
}

fn mutex() -> Vec<Row> {
    vec![
        row("hot", "One hot lock, 4 clients x 16 tasks, empty section", Mutex.by(4, 16), Rate),
        row("hot-delayed", "One hot lock, 4 x 16, delayed, holding 1 ms", crowded(Mutex), Rate),
        row("fresh", "A new path each time, 1 task, delayed", alone(Mutex).fresh(), Rate),
        row("fresh-64", "A new path each time, 64 tasks", Mutex.by(1, 64).fresh(), Rate),
        row(
            "fresh-64-delayed",
            "A new path each time, 64 tasks, delayed",
            Mutex.by(1, 64).fresh().delayed(),
            Rate,
        ),
        row("again", "The same lock again, uncontended, delayed", alone(Mutex), Wait),
        row("kept", "The same lock again with `keep_for`, delayed", alone(Mutex).kept(), Wait),
        row("hand-over", "8 clients holding 10 ms, delayed", queued(Mutex), HandOver),
        row("eight", "8 clients, empty section", Mutex.by(8, 1), Rate),
        row("eight-delayed", "8 clients, empty section, delayed", Mutex.by(8, 1).delayed(), Rate),
        row("nested", "A nested acquire and release", Workload { nested: 100_000, ..Mutex.by(1, 1) }, Nested),
    ]
}

fn fairness() -> Vec<Row> {
    let workload = Workload { tasks: vec![16, 16, 1], ..crowded(Mutex) };
    vec![row("lone", "A lone client beside 2 x 16, delayed, holding 1 ms", workload, LoneWait).and(Rate)]
}

fn forms() -> Vec<Row> {
    let rows = mutex().into_iter().filter(|row| ["hot", "again", "nested"].contains(&row.name));
    rows.map(|row| if row.workload.nested > 0 { row.and(Allocations) } else { row }).collect()
}

fn locks() -> Vec<Row> {
    let read_heavy = Workload { write_every: 20, ..crowded(ReadWrite) };
    // Only the first cycle writes.
    let readers = Workload { write_every: 1_000_000, ..alone(ReadWrite) };
    let four_permits = |workload| Workload { permits: 4, ..workload };
    vec![
        row("read", "Read lock, uncontended, delayed", readers.clone(), Wait),
        row("read-kept", "Read lock with `keep_for`, delayed", readers.kept(), Wait),
        row("write", "Write lock, uncontended, delayed", alone(ReadWrite), Wait),
        row("write-hot", "Write lock, 4 x 16, delayed, holding 1 ms", crowded(ReadWrite), Rate),
        row("read-heavy", "95% reads, 4 x 16, delayed, holding 1 ms", read_heavy, Rate),
        row("semaphore", "Semaphore of 4, uncontended, delayed", four_permits(alone(Semaphore)), Wait),
        row(
            "semaphore-hot",
            "Semaphore of 4, 4 x 16, delayed, holding 1 ms",
            four_permits(crowded(Semaphore)),
            Rate,
        ),
        row("multi", "Multi-lock of 2, uncontended, delayed", alone(MultiLock), Wait),
        row(
            "multi-100",
            "Multi-lock of 100, uncontended, delayed",
            Workload { width: 100, ..alone(MultiLock) },
            Wait,
        ),
        row("multi-hot", "Multi-lock of 2, 4 x 16, delayed, holding 1 ms", crowded(MultiLock), Rate),
    ]
}

fn elections() -> Vec<Row> {
    vec![
        row("latch", "Latch, one candidate, delayed", alone(Latch), Wait),
        row("latch-resign", "Latch, 8 clients leading 10 ms, delayed", queued(Latch), HandOver).and(Rate),
        row("selector", "Selector, one candidate, delayed", alone(Selector), Wait),
        row("selector-resign", "Selector, 8 clients leading 10 ms, delayed", queued(Selector), HandOver)
            .and(Rate),
    ]
}

fn data(shrink: usize) -> Vec<Row> {
    let nodes = 100_000 / shrink;
    vec![
        row("counter", "Atomic long, 64 callers", Counter.by(1, 64), Rate),
        row("cache", format!("Loading a cache of {nodes} nodes"), Workload { nodes, ..Cache.by(1, 1) }, Wait)
            .and(Memory),
    ]
}

fn nodes() -> Vec<Row> {
    let on_tree = |operation, tasks| Workload { nodes: 11, ..Recipe::Node(operation).by(1, tasks) };
    let operations = [
        ("create", Operation::Create),
        ("get", Operation::Get),
        ("set", Operation::Set),
        ("exists", Operation::Exists),
        ("children", Operation::Children),
        ("delete", Operation::Delete),
    ];
    let single =
        operations.map(|(name, operation)| row(name, format!("{name}, 1 task"), on_tree(operation, 1), Wait));
    single.into_iter().chain([row("get-64", "get, 64 tasks", on_tree(Operation::Get, 64), Rate)]).collect()
}

fn clients(shrink: usize) -> Vec<Row> {
    let sizes = [100, 1000].map(|clients| (clients / shrink).max(2));
    // By then each client has had the lock, and has done what it does only once.
    let workload = |clients| Mutex.by(clients, 1).after_millis(8000);
    sizes
        .map(|clients| row("clients", format!("{clients} clients on one lock"), workload(clients), Rate))
        .into()
}
