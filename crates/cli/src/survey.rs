//! Finding locks and their queues, by reading alone.

use std::collections::{BTreeMap, HashSet};

use zookeeper_recipes::{Client, Error, NodeKind, Participant, Result, participants, path};

/// A message names at most this many holders, and shows this many characters of an id.
const NAMED_HOLDERS: usize = 3;
const ID_LENGTH: usize = 100;

/// A lock, semaphore or election that someone holds or waits for.
pub(crate) struct Lock {
    pub(crate) path: String,
    /// In order, the holders first.
    pub(crate) queue: Vec<Participant>,
}

/// What is at and below a path.
#[derive(Default)]
pub(crate) struct Survey {
    pub(crate) locks: Vec<Lock>,
    /// Where an ACL kept us from looking.
    pub(crate) denied: Vec<String>,
}

/// The directories whose queues are not empty.
type Queues = BTreeMap<String, Vec<Participant>>;

/// What is at `path` itself. A semaphore and a mutex there know nothing of each other, so there may be two.
pub(crate) async fn at(client: &Client, path: &str) -> Result<Vec<Lock>> {
    let directories = [path.into(), path::join(path, "leases"), path::join(path, "locks")];
    let queues = directories.clone().into_iter().zip(participants(client, &directories).await?);
    let mut locks = assemble(queues.filter(|(_, queue)| !queue.is_empty()).collect());
    locks.retain(|lock| lock.path == path);
    Ok(locks)
}

/// Walks the tree a level at a time, so that each request covers hundreds of nodes.
pub(crate) async fn below(client: &Client, root: &str) -> Result<Survey> {
    client.sync().await?;
    let (mut queues, mut denied) = (Queues::new(), Vec::new());
    let mut level = vec![root.to_owned()];
    while !level.is_empty() {
        let (mut parents, mut children) = (Vec::new(), Vec::new());
        for (names, parent) in client.children_many(&level).await?.into_iter().zip(level) {
            match names {
                Ok(names) if !names.is_empty() => {
                    children.extend(names.iter().map(|name| path::join(&parent, name)));
                    parents.push(parent);
                }
                Ok(_) | Err(Error::NoNode { .. }) => {}
                Err(Error::NoAuth { .. }) => denied.push(parent),
                Err(error) => return Err(error),
            }
        }
        let found = read_queues(client, &parents, &mut denied).await?;
        let leaves: HashSet<_> = found.values().flatten().map(|entry| &entry.node).collect();
        children.retain(|child| !leaves.contains(child));
        queues.extend(found);
        level = children;
    }
    Ok(Survey { locks: assemble(queues), denied })
}

/// One node that we may not read fails its whole batch, which is then halved until that one is found.
async fn read_queues(client: &Client, paths: &[String], denied: &mut Vec<String>) -> Result<Queues> {
    let mut queues = Queues::new();
    let mut batches = vec![paths];
    while let Some(batch) = batches.pop().filter(|batch| !batch.is_empty()) {
        match participants(client, batch).await {
            Ok(found) => queues.extend(batch.iter().cloned().zip(found)),
            Err(Error::NoAuth { .. }) if batch.len() == 1 => denied.extend_from_slice(batch),
            Err(Error::NoAuth { .. }) => batches.extend(batch.chunks(batch.len().div_ceil(2))),
            Err(error) => return Err(error),
        }
    }
    queues.retain(|_, queue| !queue.is_empty());
    Ok(queues)
}

/// Joins the two directories of each semaphore, and sorts by path.
fn assemble(mut queues: Queues) -> Vec<Lock> {
    let mut locks = Vec::new();
    // "leases" comes before "locks".
    while let Some((directory, queue)) = queues.pop_first() {
        locks.push(match path::split(&directory) {
            (parent, "leases") if queue[0].kind == NodeKind::Lease => {
                let line = queues.remove(&path::join(parent, "locks")).unwrap_or_default();
                Lock { path: parent.into(), queue: semaphore_queue(queue, line) }
            }
            _ => Lock { path: directory, queue },
        });
    }
    locks.sort_by(|a, b| a.path.cmp(&b.path));
    locks
}

/// Not every lease states the semaphore's limit. But the first in `line` makes its leases before it has
/// been granted them, and leaves the line once it has. So while it is there, the newest leases only wait,
/// unless they state a limit and are within it.
fn semaphore_queue(mut leases: Vec<Participant>, mut line: Vec<Participant>) -> Vec<Participant> {
    if let (Some(first), Some(newest)) = (line.first(), leases.last())
        && first.session_id == newest.session_id
    {
        let request = (newest.session_id, newest.since);
        let is_granted = newest.is_holder && newest.limit().is_some();
        for lease in leases.iter_mut().filter(|lease| (lease.session_id, lease.since) == request) {
            lease.is_holder = is_granted;
        }
        line.remove(0);
    }
    for waiter in &mut line {
        (waiter.kind, waiter.is_holder) = (NodeKind::Lease, false);
    }
    leases.extend(line);
    leases
}

impl Lock {
    pub(crate) fn kind(&self) -> NodeKind {
        self.queue[0].kind
    }

    pub(crate) fn holders(&self) -> impl Iterator<Item = &Participant> {
        self.queue.iter().filter(|entry| entry.is_holder)
    }

    /// The holders, for a message. `None` if there are none.
    pub(crate) fn name_holders(&self) -> Option<String> {
        let mut holders = self.holders();
        let named: Vec<_> = holders.by_ref().take(NAMED_HOLDERS).map(name).collect();
        match holders.count() {
            _ if named.is_empty() => None,
            0 => Some(named.join(", ")),
            more => Some(format!("{} and {more} more", named.join(", "))),
        }
    }
}

/// What to call a participant, unescaped. Where its node says nothing, the session identifies it.
pub(crate) fn name(participant: &Participant) -> String {
    let id = &participant.id;
    match id.char_indices().nth(ID_LENGTH) {
        _ if participant.host().is_none() => format!("session {:#x}", participant.session_id),
        Some((end, _)) => format!("{}...", &id[..end]),
        None => id.clone(),
    }
}
