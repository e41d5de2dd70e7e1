//! How servers come by a leader.
//!
//! The votes and the copying of the log take one step here. What comes of them is as in ZooKeeper: the
//! longest log of a majority wins and is committed, and an old leader carries on until it notices.

use super::follower::Follower;
use super::leader::Leader;
use super::server::{Link, Role, Server};
use super::sessions::Sessions;
use crate::network::{Host, is_open};

/// Finds a leader for the server `id`, if it has none and can reach one or a majority.
pub(super) fn look_for_leader(servers: &mut [Server], id: usize) {
    if !matches!(servers[id].role, Role::Looking) || servers[id].pauses > 0 {
        return;
    }
    let (epoch, voters) = (servers[id].epoch, servers[id].settings.voters);
    let reachable = || servers.iter().filter(|other| other.id == id || can_talk(id, other.id));
    let leaders = reachable().filter(|other| matches!(other.role, Role::Leading(_)) && other.epoch >= epoch);
    if let Some(leader) = leaders.max_by_key(|leader| leader.epoch) {
        return follow(servers, id, leader.id);
    }
    let looking: Vec<_> =
        reachable().filter(|other| other.is_voter() && matches!(other.role, Role::Looking)).collect();
    if looking.len() > voters / 2 {
        let vote =
            |server: &&&Server| (server.epoch, server.log.last().map(|last| last.stamp.zxid), server.id);
        let winner = looking.iter().max_by_key(vote).unwrap().id;
        let others: Vec<_> = looking.iter().map(|voter| voter.id).filter(|&voter| voter != winner).collect();
        lead(servers, winner);
        others.into_iter().for_each(|voter| follow(servers, voter, winner));
    }
}

fn can_talk(a: usize, b: usize) -> bool {
    is_open(Host::Server(a), Host::Server(b)) && is_open(Host::Server(b), Host::Server(a))
}

fn lead(servers: &mut [Server], id: usize) {
    let epoch = servers.iter().map(|server| server.epoch).max().unwrap() + 1;
    tracing::debug!(server = id, epoch, "leads");
    let server = &mut servers[id];
    server.epoch = epoch;
    server.apply_log(server.log.len());
    server.role = Role::Leading(Leader::new(Sessions::inherit(&server.sessions)));
}

fn follow(servers: &mut [Server], id: usize, leader: usize) {
    let [follower, leader] = servers.get_disjoint_mut([id, leader]).unwrap();
    let last_applied = |server: &Server| server.log[..follower.applied].last().map(|last| last.stamp.zxid);
    assert_eq!(last_applied(follower), last_applied(leader), "the model has lost a committed transaction");
    let (ours, theirs) = Link::pair(id, leader.id, leader.settings.server_latency);
    follower.epoch = leader.epoch;
    follower.log.clone_from(&leader.log);
    follower.apply_log(leader.applied);
    follower.role = Role::Following(Follower::new(ours));
    if let Role::Leading(state) = &mut leader.role {
        state.add_follower(theirs, follower.log.len());
    }
    leader.commit();
}
