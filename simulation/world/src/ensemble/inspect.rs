//! What checks and faults can see of the servers. Looking changes nothing.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use zookeeper_client::{MultiReadResult, Stat};

use super::protocol::Read;
use super::server::{Role, Server};
use super::{SERVERS, with_leader};
use crate::machine::{Moment, Process};

/// The leader of the latest epoch, if it still leads.
pub fn leader() -> Option<usize> {
    with_leader(|leader| leader.id)
}

/// The server and the session of a process's latest connection.
pub fn connection_of(process: Process) -> Option<(usize, i64)> {
    SERVERS.with_borrow(|servers| {
        let all = servers.iter().flat_map(|server| server.connections.iter().map(|open| (server.id, open)));
        let latest = all.filter(|(_, (_, open))| open.client == process).max_by_key(|(_, (id, _))| **id);
        latest.map(|(server, (_, open))| (server, open.session))
    })
}

/// The session that made a committed transaction.
pub fn author(zxid: i64) -> Option<i64> {
    with_most_advanced(|server| {
        let index = server.log.binary_search_by_key(&zxid, |entry| entry.stamp.zxid).ok()?;
        Some(server.log[index].stamp.session)
    })
}

/// From when the leader may expire a session. That is 0 if it has ended, and `None` with no leader.
pub fn earliest_expiry(session: i64) -> Option<Moment> {
    with_leader(|server| match &server.role {
        Role::Leading(leader) => leader.sessions.deadline(session).unwrap_or(0),
        _ => 0,
    })
}

/// Every node, as of the last commit.
pub fn nodes() -> BTreeMap<String, Stat> {
    with_most_advanced(|server| server.tree.select(|_| true))
}

/// A node's data and stat, as of the last commit.
pub fn node(path: &str) -> Option<(Vec<u8>, Stat)> {
    match with_most_advanced(|server| server.tree.read(&Read::Data(path.into()))) {
        MultiReadResult::Data { data, stat } => Some((data, stat)),
        _ => None,
    }
}

/// How many sessions are open.
pub fn sessions() -> usize {
    with_most_advanced(|server| server.sessions.len())
}

/// The path of each watch on each server.
pub fn watches() -> Vec<String> {
    SERVERS.with_borrow(|servers| {
        let connections = servers.iter().flat_map(|server| server.connections.values());
        connections.flat_map(|connection| &connection.watches).map(|(_, path)| path.clone()).collect()
    })
}

/// The bytes of the largest transaction that would end a session now. Past twice `jute.maxbuffer`, no
/// server could read it.
pub fn largest_session() -> usize {
    let mut bytes = BTreeMap::new();
    for (path, stat) in with_most_advanced(|server| server.tree.select(|node| node.stat.ephemeral_owner != 0))
    {
        *bytes.entry(stat.ephemeral_owner).or_default() += path.len() + 4;
    }
    bytes.into_values().max().unwrap_or(0)
}

/// Adds the time and the session of each committed transaction to `digest`, and gives their number.
pub fn digest_log(digest: &mut impl Hasher) -> usize {
    with_most_advanced(|server| {
        for entry in &server.log[..server.applied] {
            (entry.stamp.zxid, entry.stamp.time, entry.stamp.session).hash(digest);
        }
        server.applied
    })
}

fn with_most_advanced<T>(f: impl FnOnce(&Server) -> T) -> T {
    SERVERS.with_borrow(|servers| f(servers.iter().max_by_key(|server| server.applied).expect("an ensemble")))
}
