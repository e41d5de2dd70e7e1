//! A server, whatever its role.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use super::connection::{Connection, ConnectionId};
use super::follower::Follower;
use super::leader::Leader;
use super::log::Transaction;
use super::protocol::SessionId;
use super::tree::Tree;
use super::{Settings, with_server};
use crate::machine::{Moment, after, now};
use crate::network::{Host, Pipe};

pub(super) struct Server {
    pub(super) id: usize,
    pub(super) settings: Settings,
    pub(super) role: Role,
    pub(super) pauses: usize,
    /// The periodic duties that have fallen due in a pause.
    overdue: Vec<fn(&mut Self)>,
    pub(super) overloads: usize,
    pub(super) connections: BTreeMap<ConnectionId, Connection>,
    /// Requests that have been read and not yet processed.
    queue: Pipe,

    // These are on disk.
    pub(super) epoch: i64,
    pub(super) log: Vec<Rc<Transaction>>,
    pub(super) applied: usize,
    pub(super) tree: Tree,
    pub(super) sessions: BTreeMap<SessionId, Duration>,
}

pub(super) enum Role {
    Down,
    /// Without a leader. It serves no clients.
    Looking,
    Following(Follower),
    Leading(Leader),
}

/// One end of the connection between a leader and a follower.
pub(super) struct Link {
    pub(super) peer: usize,
    pub(super) heard: Moment,
    outgoing: Pipe,
    incoming: Pipe,
}

impl Server {
    pub(super) fn new(id: usize, settings: Settings) -> Self {
        Self {
            id,
            settings,
            role: Role::Looking,
            pauses: 0,
            overdue: Vec::new(),
            overloads: 0,
            connections: BTreeMap::new(),
            queue: queue(id, &settings),
            epoch: 0,
            log: Vec::new(),
            applied: 0,
            tree: Tree::new(&config(&settings)),
            sessions: BTreeMap::new(),
        }
    }

    pub(super) fn is_voter(&self) -> bool {
        self.id < self.settings.voters
    }

    /// Does `work` after all the requests that are waiting to be processed.
    pub(super) fn enqueue(&self, work: impl FnOnce(&mut Self) + 'static) {
        let id = self.id;
        self.queue.send(move || with_server(id, work));
    }

    /// A real server's threads wait by the clock, so a pause delays their duties and skips none.
    pub(super) fn do_when_awake(&mut self, duty: fn(&mut Self)) {
        if self.pauses == 0 { duty(self) } else { self.overdue.push(duty) }
    }

    pub(super) fn end_pause(&mut self) {
        self.pauses -= 1;
        std::mem::take(&mut self.overdue).into_iter().for_each(|duty| self.do_when_awake(duty));
    }

    /// What a server does every half tick.
    pub(super) fn beat(&mut self) {
        self.hang_up_where(|connection| after(connection.heard, connection.timeout * 3 / 2) < now());
        match &self.role {
            Role::Following(follower) if follower.link.is_silent(&self.settings) => self.stop(Role::Looking),
            Role::Leading(_) => self.ping_followers(),
            _ => {}
        }
    }

    /// Gives up its role, its clients, and the requests that it had not processed.
    pub(super) fn stop(&mut self, next: Role) {
        let id = self.id;
        match std::mem::replace(&mut self.role, next) {
            Role::Following(follower) => follower.link.close(move |leader| leader.lose_follower(id)),
            Role::Leading(leader) => leader.abdicate(),
            Role::Down | Role::Looking => return,
        }
        tracing::debug!(server = id, "stops serving");
        self.hang_up_where(|_| true);
        std::mem::replace(&mut self.queue, queue(id, &self.settings)).cut();
    }
}

fn config(settings: &Settings) -> String {
    let member = |id| {
        let role = if id <= settings.voters { "participant" } else { "observer" };
        format!("server.{id}=10.0.0.{id}:2888:3888:{role}\n")
    };
    (1..=settings.voters + settings.observers).map(member).collect()
}

fn queue(id: usize, settings: &Settings) -> Pipe {
    Pipe::new(Host::Server(id), Host::Server(id), settings.processing)
}

impl Link {
    /// The ends that `a` and `b` have.
    pub(super) fn pair(a: usize, b: usize, latency: Duration) -> (Self, Self) {
        let there = Pipe::new(Host::Server(a), Host::Server(b), latency);
        let back = Pipe::new(Host::Server(b), Host::Server(a), latency);
        let at_a = Self { peer: b, heard: now(), outgoing: there.clone(), incoming: back.clone() };
        (at_a, Self { peer: a, heard: now(), outgoing: back, incoming: there })
    }

    /// Has the peer do something, after all that it was sent before.
    pub(super) fn send(&self, message: impl FnOnce(&mut Server) + 'static) {
        let peer = self.peer;
        self.outgoing.send(move || with_server(peer, message));
    }

    /// Whether the peer has been silent for `syncLimit` ticks. Until then a server goes on serving.
    pub(super) fn is_silent(&self, settings: &Settings) -> bool {
        after(self.heard, settings.tick * settings.sync_limit) < now()
    }

    /// Closes this end. The peer does `notice` if it gets to hear of that.
    pub(super) fn close(&self, notice: impl FnOnce(&mut Server) + 'static) {
        self.incoming.cut();
        self.send(notice);
    }
}
