//! What happened, on a clock that all processes share.
//!
//! Each process appends to a file of its own, one line of JSON in one write, so a process that is killed
//! loses at most the line that it was writing.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use rustix::time::{ClockId, clock_gettime};

pub(super) use super::checker::events::*;

/// Reads the machine's monotonic clock.
pub(super) fn now() -> Moment {
    nanos(clock_gettime(ClockId::Monotonic).try_into().unwrap())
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
