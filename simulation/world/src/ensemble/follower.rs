//! What a server asks of its leader, which may be itself.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use super::connection::ConnectionId;
use super::log::{Body, Transaction};
use super::protocol::SessionId;
use super::server::{Link, Role, Server};
use crate::machine::now;

pub(super) struct Follower {
    pub(super) link: Link,
    /// The sessions that have been heard from since the leader's last ping.
    active: BTreeSet<SessionId>,
    /// An observer's last report, which is still with its observer master.
    relayed: BTreeSet<SessionId>,
}

impl Follower {
    pub(super) fn new(link: Link) -> Self {
        Self { link, active: BTreeSet::new(), relayed: BTreeSet::new() }
    }
}

impl Server {
    /// Notes that a session is alive. A follower tells the leader only when it is next pinged.
    pub(super) fn touch(&mut self, session: SessionId) {
        match &mut self.role {
            Role::Following(follower) => _ = follower.active.insert(session),
            Role::Leading(leader) => leader.sessions.touch(session),
            Role::Down | Role::Looking => {}
        }
    }

    /// Passes a write on. That does not tell the leader that its session is alive.
    pub(super) fn forward(&mut self, session: SessionId, origin: ConnectionId, body: Body) {
        let from = self.id;
        let submit = move |leader: &mut Self| leader.submit(from, session, origin, body);
        match &self.role {
            Role::Following(follower) => follower.link.send(|leader| leader.enqueue(submit)),
            _ => submit(self),
        }
    }

    /// A leader answers a sync by itself, even if it has lost its quorum. No owner is checked.
    pub(super) fn sync(&mut self, origin: ConnectionId) {
        let from = self.id;
        match &self.role {
            Role::Following(follower) => {
                follower.link.send(move |leader| leader.enqueue(move |leader| leader.on_sync(from, origin)));
            }
            _ => self.sync_locally(origin),
        }
    }

    /// Asks whether a session is alive, and takes it over. This overtakes the requests that are queued,
    /// both here and at the leader, and takes effect even if the client has given up.
    pub(super) fn revalidate(&mut self, session: SessionId, origin: ConnectionId, timeout: Duration) {
        let from = self.id;
        let revalidate = move |server: &mut Self| {
            let Role::Leading(leader) = &mut server.role else { return };
            let is_valid = leader.sessions.hand_over(session, from, timeout);
            server.tell(from, move |asker| asker.accept(origin, is_valid));
        };
        match &self.role {
            Role::Following(follower) => follower.link.send(revalidate),
            _ => revalidate(self),
        }
    }

    pub(super) fn on_proposal(&mut self, transaction: Rc<Transaction>) {
        self.log.push(transaction);
        let (from, logged) = (self.id, self.log.len());
        if let Role::Following(follower) = &self.role {
            follower.link.send(move |leader| leader.on_ack(from, logged));
        }
    }

    pub(super) fn on_ping(&mut self) {
        let (from, is_voter) = (self.id, self.is_voter());
        let Role::Following(follower) = &mut self.role else { return };
        follower.link.heard = now();
        let mut report = std::mem::take(&mut follower.active);
        if !is_voter {
            std::mem::swap(&mut report, &mut follower.relayed);
        }
        follower.link.send(move |leader| leader.on_report(from, &report));
    }
}
