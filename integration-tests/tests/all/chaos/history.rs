//! What happened, on a clock that all processes share.
//!
//! Each process appends to a file of its own, one line of JSON in one write, so a process that is killed
//! loses at most the line that it was writing.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

/// Nanoseconds on the machine's monotonic clock.
pub(super) type Moment = u64;

pub(super) fn now() -> Moment {
    nanos(clock_gettime(ClockId::Monotonic).try_into().unwrap())
}

pub(super) fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Event {
    /// A hold is known to have been valid. Later sightings of it differ only in `until`.
    Held(Sighting),
    /// A holder found that its hold had been lost.
    Lost,
    /// A future was dropped before it finished.
    Cancelled,
    /// A store acknowledged that a counter was raised to `value`.
    Stored {
        counter: Counter,
        value: u64,
    },
    /// A store turned a stale holder away.
    Refused(Store),
    /// A counter's last value, and how many writes its store has applied to it.
    Total {
        counter: Counter,
        value: u64,
        writes: u64,
    },
    Fault {
        kind: Fault,
        victim: usize,
        from: Moment,
        until: Moment,
    },
    /// No fault is in force from here to the next.
    Healed(Moment),
    /// The workers were told to stop.
    Finished(Moment),
    /// How many of something remained after that.
    Left {
        what: String,
        count: usize,
    },
    /// A panic, or a result that the API does not allow.
    Surprise(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Sighting {
    /// A process that replaces a killed one takes its number.
    pub(super) process: usize,
    pub(super) recipe: Recipe,
    pub(super) path: String,
    pub(super) mode: Mode,
    /// In its text form, which sorts as the token does.
    pub(super) token: String,
    /// Read after the grant.
    pub(super) from: Moment,
    /// Read before `is_held` returned true.
    pub(super) until: Moment,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Mode {
    /// A mutex, a write lock, leadership, or all the permits of a semaphore.
    Exclusive,
    Read,
    Permits {
        count: usize,
        limit: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Recipe {
    Mutex,
    Keyed,
    ReadWrite,
    Semaphore,
    Multi,
    Latch,
    Selector,
    /// The lock that is wrong on purpose.
    Broken,
}

impl Recipe {
    /// These are contested without a pause and held for long, so that any fault finds someone holding.
    pub(super) fn is_election(self) -> bool {
        matches!(self, Self::Latch | Self::Selector | Self::Broken)
    }
}

/// A number that the exclusive holders of `path` read, raise by one, and write back.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Counter {
    pub(super) store: Store,
    pub(super) path: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Store {
    /// Outside ZooKeeper, and protected by tokens.
    Fenced,
    /// In ZooKeeper, and written through `Hold::commit`.
    Guarded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Fault {
    KillLeader,
    KillFollower,
    KillQuorum,
    PauseLeader,
    IsolateLeader,
    IsolateFollower,
    BlackHole,
    DropRequests,
    DropReplies,
    Stall,
    Reset,
    LoseWrites,
    Expire,
    StopClient,
    KillClient,
}

/// This process's part of a history.
pub(super) struct Journal(File);

impl Journal {
    pub(super) fn create(directory: &Path) -> Self {
        let path = directory.join(format!("{}.jsonl", std::process::id()));
        Self(File::options().create(true).append(true).open(path).unwrap())
    }

    pub(super) fn record(&self, event: Event) {
        let line = serde_json::to_string(&event).unwrap() + "\n";
        (&self.0).write_all(line.as_bytes()).unwrap();
    }

    /// Gives `count` time to reach zero, and records where it ends.
    pub(super) async fn record_left(&self, what: &str, mut count: impl AsyncFnMut() -> usize) {
        super::patiently(async || count().await == 0).await;
        self.record(Event::Left { what: what.into(), count: count().await });
    }
}

/// Follows all the journals in a directory as they grow.
pub(super) struct History {
    directory: PathBuf,
    /// Each with the start of a line that is not yet whole.
    journals: HashMap<PathBuf, (File, Vec<u8>)>,
    events: Vec<Event>,
}

impl History {
    pub(super) fn new(directory: &Path) -> Self {
        Self { directory: directory.into(), journals: HashMap::new(), events: Vec::new() }
    }

    /// All events so far, in no particular order.
    pub(super) fn read(&mut self) -> &[Event] {
        let paths = self.directory.read_dir().unwrap().map(|entry| entry.unwrap().path());
        for path in paths.filter(|path| path.extension() == Some("jsonl".as_ref())) {
            let open = |path: &PathBuf| (File::open(path).unwrap(), Vec::new());
            let (file, text) = self.journals.entry(path).or_insert_with_key(open);
            file.read_to_end(text).unwrap();
            let whole = text.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
            let events = serde_json::Deserializer::from_slice(&text[..whole]).into_iter::<Event>();
            self.events.extend(events.map(Result::unwrap));
            text.drain(..whole);
        }
        &self.events
    }
}

#[test]
fn a_line_is_read_only_once_it_is_whole() {
    let directory = tempfile::tempdir().unwrap();
    let (journal, mut history) = (Journal::create(directory.path()), History::new(directory.path()));
    journal.record(Event::Lost);
    (&journal.0).write_all(br#"{"Healed":1"#).unwrap();
    assert_eq!(history.read(), [Event::Lost]);
    (&journal.0).write_all(b"2}\n").unwrap();
    assert_eq!(history.read(), [Event::Lost, Event::Healed(12)]);
}
