//! Who holds a lock and who waits, as the server has it.

mod note;
mod revoke;

use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

pub use self::revoke::{revoke, revoke_holders};
use crate::nodes::existing;
use crate::queue::{Contender, NodeKind, REVOKE, holders, is_kept, stated_limit};
use crate::{Client, Result, Stat, path};

/// One node in a lock's queue, whichever library made it.
///
/// The tasks of a process usually share a node, so this is a process rather than a task. Its text comes
/// from other processes: escape it before you show it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Participant {
    /// The node's path.
    pub node: String,
    /// What it is queued for.
    pub kind: NodeKind,
    /// Whether it holds, or leads, rather than waits.
    pub is_holder: bool,
    /// The node's data: an election id, `pid@host` from this library, or an address from Curator.
    ///
    /// It is never `__REVOKE__`. It is empty while a revocation has overwritten an id that cannot be recovered.
    pub id: String,
    /// When it joined the queue, by the server's clock.
    pub since: SystemTime,
    /// The session that owns the node.
    pub session_id: i64,
    revocation: Revocation,
}

/// What a node shows of a request to let go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Revocation {
    None,
    /// The node's data is `__REVOKE__`, in place of its id.
    InData,
    /// The owner has read the request, and has written its id back.
    Acknowledged,
}

impl Revocation {
    fn of(data: &[u8], stat: &Stat) -> Self {
        match stat.version {
            _ if data == REVOKE => Self::InData,
            // A node is written only to revoke it, and then to put its id back.
            2.. => Self::Acknowledged,
            _ => Self::None,
        }
    }
}

impl Participant {
    /// The host's name or address. `None` if the [`id`](Self::id) is empty.
    pub fn host(&self) -> Option<&str> {
        let host = self.process().map_or(self.id.as_str(), |(_, host)| host);
        (!host.is_empty()).then_some(host)
    }

    /// The process id, which only this library records.
    pub fn pid(&self) -> Option<u32> {
        self.process().map(|(pid, _)| pid)
    }

    /// Whether it has been asked to let go.
    pub fn is_revoked(&self) -> bool {
        self.revocation != Revocation::None
    }

    /// The limit that the owner of a semaphore's lease gave. Curator and version 0.1 do not record it.
    pub fn limit(&self) -> Option<usize> {
        stated_limit(path::split(&self.node).1)
    }

    /// Whether a revocation has overwritten its id, and no note tells what that was.
    pub(crate) fn lacks_id(&self) -> bool {
        self.revocation == Revocation::InData && self.id.is_empty()
    }

    /// Whether its owner uses `keep_for`. If so, it may hold the node with nobody inside, and gives it up
    /// as soon as anyone else queues.
    pub fn may_be_idle(&self) -> bool {
        is_kept(path::split(&self.node).1)
    }

    fn process(&self) -> Option<(u32, &str)> {
        let (pid, host) = self.id.split_once('@')?;
        Some((pid.parse().ok()?, host))
    }
}

/// The data of this process's lock nodes.
pub(crate) fn this_process() -> Arc<[u8]> {
    static ID: LazyLock<Arc<[u8]>> = LazyLock::new(|| {
        format!("{}@{}", std::process::id(), gethostname::gethostname().to_string_lossy()).into_bytes().into()
    });
    ID.clone()
}

/// The queues of the locks or elections at `paths`, each in order, read in few requests. A path that does
/// not exist has an empty queue. A semaphore's leases read as held up to the least limit that they state.
pub async fn participants(client: &Client, paths: &[String]) -> Result<Vec<Vec<Participant>>> {
    client.sync().await?;
    let mut queues = Vec::new();
    let mut nodes = Vec::new();
    for (directory, names) in paths.iter().zip(client.children_many(paths).await?) {
        let queue: Vec<_> =
            existing(names)?.unwrap_or_default().into_iter().filter_map(Contender::parse).collect();
        nodes.extend(queue.iter().map(|contender| path::join(directory, &contender.name)));
        queues.push(queue);
    }
    let mut reads = client.get_many(&nodes).await?.into_iter().zip(nodes);
    let described = queues.into_iter().map(|queue| describe(queue.into_iter().zip(reads.by_ref())));
    let mut queues = described.collect::<Result<Vec<_>>>()?;
    for (directory, queue) in paths.iter().zip(&mut queues) {
        if queue.iter().any(Participant::lacks_id) {
            let mut ids = note::read(client, directory).await?;
            for participant in queue.iter_mut().filter(|participant| participant.lacks_id()) {
                participant.id = ids.remove(path::split(&participant.node).1).unwrap_or_default();
            }
        }
    }
    Ok(queues)
}

pub(crate) async fn queue_at(client: &Client, path: &str) -> Result<Vec<Participant>> {
    Ok(participants(client, &[path.into()]).await?.pop().unwrap_or_default())
}

type Read = (Result<(Vec<u8>, Stat)>, String);

fn describe(nodes: impl Iterator<Item = (Contender, Read)>) -> Result<Vec<Participant>> {
    let mut queue = Vec::new();
    for (contender, (read, node)) in nodes {
        if let Some((data, stat)) = existing(read)?.filter(|(_, stat)| stat.ephemeral_owner != 0) {
            let participant = Participant {
                node,
                kind: contender.kind,
                is_holder: false,
                id: if data == REVOKE { String::new() } else { String::from_utf8_lossy(&data).into() },
                since: SystemTime::UNIX_EPOCH + Duration::from_millis(stat.ctime.try_into().unwrap_or(0)),
                session_id: stat.ephemeral_owner,
                revocation: Revocation::of(&data, &stat),
            };
            queue.push((Contender { zxid: stat.czxid, ..contender }, participant));
        }
    }
    queue.sort_by_key(|(contender, _)| contender.place());
    let holders = holders(queue.iter().map(|(contender, _)| contender));
    Ok((0..)
        .zip(queue)
        .map(|(i, (_, participant))| Participant { is_holder: i < holders, ..participant })
        .collect())
}
