//! Who holds a lock and who waits, as the server has it.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use crate::nodes::existing;
use crate::queue::{Contender, NodeKind, REVOKE, holders, is_kept};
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
    pub id: String,
    /// When it joined the queue, by the server's clock.
    pub since: SystemTime,
    /// The session that owns the node.
    pub session_id: i64,
}

impl Participant {
    /// The host's name or address. `None` if the node has no data, or a revocation has replaced it.
    pub fn host(&self) -> Option<&str> {
        let host = self.process().map_or(self.id.as_str(), |(_, host)| host);
        (!host.is_empty() && !self.is_revoked()).then_some(host)
    }

    /// The process id, which only this library records.
    pub fn pid(&self) -> Option<u32> {
        self.process().map(|(pid, _)| pid)
    }

    /// Whether it has been asked to let go.
    pub fn is_revoked(&self) -> bool {
        self.id.as_bytes() == REVOKE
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
/// not exist has an empty queue. Semaphore leases all read as held, since the server knows no limit.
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
    queues.into_iter().map(|queue| describe(queue.into_iter().zip(reads.by_ref()))).collect()
}

/// Asks the holders of the lock at `path` to let go, and returns how many were asked. Each decides for
/// itself: see [`Hold::revoked`](crate::Hold::revoked), or `makeRevocable` in Curator.
///
/// A latch's leader is not asked, since a write to its node would stall a Java successor.
pub async fn revoke(client: &Client, path: &str) -> Result<usize> {
    ask_holders(client, &queue_at(client, path).await?).await
}

pub(crate) async fn ask_holders(client: &Client, queue: &[Participant]) -> Result<usize> {
    let mut asked = 0;
    for holder in queue.iter().filter(|node| node.is_holder && node.kind != NodeKind::Latch) {
        asked += usize::from(existing(client.set(&holder.node, REVOKE).await)?.is_some());
    }
    Ok(asked)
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
                id: String::from_utf8_lossy(&data).into(),
                since: SystemTime::UNIX_EPOCH + Duration::from_millis(stat.ctime.try_into().unwrap_or(0)),
                session_id: stat.ephemeral_owner,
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
