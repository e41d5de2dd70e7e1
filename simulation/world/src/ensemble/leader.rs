//! The leader: it orders writes, and commits each once a majority has logged it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::connection::ConnectionId;
use super::log::{Body, Stamp, Transaction};
use super::protocol::{Reply, SessionId};
use super::server::{Link, Role, Server};
use super::sessions::Sessions;
use crate::machine::now;

pub(super) struct Leader {
    pub(super) sessions: Sessions,
    /// Each follower's link, and how many entries it has logged.
    followers: BTreeMap<usize, (Link, usize)>,
    /// Syncs that wait for so many entries to commit, with the follower that asked.
    syncs: Vec<(usize, usize, ConnectionId)>,
}

impl Leader {
    pub(super) fn new(sessions: Sessions) -> Self {
        Self { sessions, followers: BTreeMap::new(), syncs: Vec::new() }
    }

    pub(super) fn add_follower(&mut self, link: Link, logged: usize) {
        if let Some((earlier, _)) = self.followers.insert(link.peer, (link, logged)) {
            earlier.close(|_| {});
        }
    }

    pub(super) fn abdicate(self) {
        for (link, _) in self.followers.values() {
            link.close(|follower| follower.stop(Role::Looking));
        }
    }

    fn broadcast(&self, message: impl FnOnce(&mut Server) + Clone + 'static) {
        self.followers.values().for_each(|(link, _)| link.send(message.clone()));
    }
}

impl Server {
    /// Has a follower do something, or does it at once if that is the leader itself.
    pub(super) fn tell(&mut self, server: usize, message: impl FnOnce(&mut Self) + 'static) {
        if server == self.id {
            message(self);
        } else if let Role::Leading(leader) = &self.role
            && let Some((link, _)) = leader.followers.get(&server)
        {
            link.send(message);
        }
    }

    /// Takes a client's write that came through the server `from`.
    pub(super) fn submit(&mut self, from: usize, session: SessionId, origin: ConnectionId, mut body: Body) {
        let Role::Leading(Leader { sessions, .. }) = &mut self.role else { return };
        match body {
            Body::OpenSession(timeout) => sessions.open(session, from, timeout),
            Body::EndSession => sessions.end(session),
            _ => body = sessions.check(session, from).map_or_else(Body::Refuse, |()| body),
        }
        self.propose(session, Some(origin), body);
    }

    pub(super) fn propose(&mut self, session: SessionId, origin: Option<ConnectionId>, body: Body) {
        let Role::Leading(leader) = &self.role else { return };
        let zxid = self.log.last().map_or(0, |last| last.stamp.zxid).max(self.epoch << 32) + 1;
        let (time, is_in_burst) = (now() as i64 / 1_000_000, self.applied < self.log.len());
        tracing::debug!(server = self.id, "proposes {zxid:#x} for {session:#x}: {body:?}");
        let transaction =
            Rc::new(Transaction { stamp: Stamp { zxid, time, session, is_in_burst }, origin, body });
        self.log.push(transaction.clone());
        leader.broadcast(move |follower| follower.on_proposal(transaction));
        self.commit();
    }

    pub(super) fn on_ack(&mut self, from: usize, logged: usize) {
        if let Role::Leading(leader) = &mut self.role
            && let Some(follower) = leader.followers.get_mut(&from)
        {
            follower.1 = logged;
            self.commit();
        }
    }

    /// Commits one entry at a time, so that a sync is answered in its place among them.
    pub(super) fn commit(&mut self) {
        while self.applied < self.log.len() && self.has_majority(|logged| logged > self.applied) {
            let (Role::Leading(leader), committed) = (&self.role, self.applied + 1) else { return };
            leader.broadcast(move |follower| follower.apply_log(committed));
            self.apply_log(committed);
            self.answer_syncs();
        }
    }

    pub(super) fn on_sync(&mut self, from: usize, origin: ConnectionId) {
        if let Role::Leading(leader) = &mut self.role {
            leader.syncs.push((self.log.len(), from, origin));
            self.answer_syncs();
        }
    }

    fn answer_syncs(&mut self) {
        let Role::Leading(Leader { syncs, followers, .. }) = &mut self.role else { return };
        for (_, from, origin) in syncs.extract_if(.., |(entries, ..)| *entries <= self.applied) {
            if let Some((link, _)) = followers.get(&from) {
                link.send(move |follower| follower.complete(origin, Reply::Done));
            }
        }
    }

    pub(super) fn ping_followers(&mut self) {
        let Role::Leading(leader) = &self.role else { return };
        leader.broadcast(Self::on_ping);
        let silent = leader.followers.iter().filter(|(_, (link, _))| link.is_silent(&self.settings));
        for follower in silent.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.lose_follower(follower);
        }
    }

    pub(super) fn on_report(&mut self, from: usize, active: &BTreeSet<SessionId>) {
        let Role::Leading(leader) = &mut self.role else { return };
        active.iter().for_each(|&session| leader.sessions.touch(session));
        leader.followers.entry(from).and_modify(|(link, _)| link.heard = now());
    }

    pub(super) fn lose_follower(&mut self, follower: usize) {
        let Role::Leading(leader) = &mut self.role else { return };
        if let Some((link, _)) = leader.followers.remove(&follower) {
            link.close(|follower| follower.stop(Role::Looking));
        }
        if !self.has_majority(|_| true) {
            self.stop(Role::Looking);
        }
    }

    /// Whether the leader has a majority with the voters whose number of logged entries `counts`.
    fn has_majority(&self, counts: impl Fn(usize) -> bool) -> bool {
        let Role::Leading(leader) = &self.role else { return false };
        let voters = leader.followers.range(..self.settings.voters);
        1 + voters.filter(|(_, (_, logged))| counts(*logged)).count() > self.settings.voters / 2
    }

    /// What the leader does on every tick.
    pub(super) fn expire_sessions(&mut self) {
        let Role::Leading(leader) = &mut self.role else { return };
        for session in leader.sessions.expire() {
            self.enqueue(move |leader| leader.propose(session, None, Body::EndSession));
        }
    }

    pub(super) fn reap_containers(&mut self) {
        if matches!(self.role, Role::Leading(_)) {
            for path in self.tree.select(|node| node.is_reapable()).into_keys() {
                self.enqueue(move |leader| leader.propose(0, None, Body::Reap(path)));
            }
        }
    }
}
