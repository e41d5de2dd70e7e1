//! What a history is made of.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Nanoseconds on a clock that all processes share.
pub(crate) type Moment = u64;

pub(crate) fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Event {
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
pub(crate) struct Sighting {
    /// A process that replaces a killed one takes its number.
    pub(crate) process: usize,
    pub(crate) recipe: Recipe,
    pub(crate) path: String,
    pub(crate) mode: Mode,
    /// In its text form, which sorts as the token does.
    pub(crate) token: String,
    /// Read after the grant.
    pub(crate) from: Moment,
    /// Read before `is_held` returned true.
    pub(crate) until: Moment,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Mode {
    /// A mutex, a write lock, leadership, or all the permits of a semaphore.
    Exclusive,
    Read,
    Permits {
        count: usize,
        limit: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Recipe {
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
    pub(crate) fn is_election(self) -> bool {
        matches!(self, Self::Latch | Self::Selector | Self::Broken)
    }
}

/// A number that the exclusive holders of `path` read, raise by one, and write back.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Counter {
    pub(crate) store: Store,
    pub(crate) path: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Store {
    /// Outside ZooKeeper, and protected by tokens.
    Fenced,
    /// In ZooKeeper, and written through `Hold::commit`.
    Guarded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Fault {
    KillLeader,
    KillFollower,
    KillQuorum,
    PauseLeader,
    IsolateLeader,
    IsolateFollower,
    StallFollower,
    BlackHole,
    DropRequests,
    DropReplies,
    Stall,
    NarrowLink,
    SlowClient,
    Reset,
    LoseWrites,
    Expire,
    StopClient,
    KillClient,
}
