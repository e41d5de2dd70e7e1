//! The in-process side of a lock: who owns it, who re-enters, and who is next.
//!
//! Each client has one [`Gate`] for each path. Tasks wait at the gate for a *seat*, which is a node in the
//! server's queue with a task to look after it. A task that gets a seat begins a *tenure*, and each
//! acquisition, the first included, is one *frame* of that tenure.

mod entry;
mod exit;
mod gate;
mod keeper;
mod line;
mod linger;
mod owner;
mod reentry;
mod seat;
mod seating;
mod tenure;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::entry::{Entry, Patience, Request};
pub(crate) use self::exit::Departure;
pub(crate) use self::gate::Gate;
pub(crate) use self::owner::{Asker, Scope, unique_id};
pub(crate) use self::tenure::Key;
use self::tenure::Tenure;
use crate::hold::Grant;
use crate::queue::Mode;
use crate::{Client, Result, participant, path};

const DEFAULT_SLICE: Duration = Duration::from_millis(10);

/// What a handle asks for, each time that it asks.
#[derive(Clone, Debug)]
pub(crate) struct Terms {
    pub(crate) client: Client,
    pub(crate) path: String,
    pub(crate) mode: Mode,
    /// For how long after its grant a node may pass between tasks. Zero gives each request its own node.
    pub(crate) slice: Duration,
    pub(crate) data: Arc<[u8]>,
}

/// One lock, as asked for on certain terms. Every public lock is made of one or more of these.
#[derive(Clone)]
pub struct Part {
    pub(crate) gate: Arc<Gate>,
    pub(crate) terms: Arc<Terms>,
}

impl Part {
    pub(crate) fn new(client: &Client, path: &str, mode: Mode) -> Result<Self> {
        path::validate(path)?;
        let data = participant::this_process();
        let terms = Terms { client: client.clone(), path: path.into(), mode, slice: DEFAULT_SLICE, data };
        Ok(Self { gate: Gate::open(&terms)?, terms: Arc::new(terms) })
    }

    /// The same lock, on other terms.
    pub(crate) fn with(&self, change: impl FnOnce(&mut Terms)) -> Self {
        let mut part = self.clone();
        change(Arc::make_mut(&mut part.terms));
        part
    }

    /// The calling task's count, and its grant.
    pub(crate) fn own(&self) -> Option<(usize, Arc<Grant>)> {
        Asker::unpolled(|asker| {
            self.find_holder(|tenure| {
                Some(tenure.count(asker))
                    .filter(|&count| count > 0)
                    .map(|count| (count, tenure.grant.clone()))
            })
        })
    }

    pub(crate) fn is_held(&self) -> bool {
        self.find_holder(|_| Some(())).is_some()
    }

    fn find_holder<T>(&self, f: impl FnMut(&Tenure) -> Option<T>) -> Option<T> {
        let holds = |tenure: &&Tenure| tenure.grant.terms.mode == self.terms.mode && tenure.grant.is_held();
        self.gate.with(|seating| seating.tenures.iter().rev().filter(holds).find_map(f))
    }
}

impl std::fmt::Debug for Part {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?} {:?}", self.terms.mode, self.terms.path)
    }
}
