//! A server's end of a client's connection: the handshake, the order of replies, and watches.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use futures_channel::mpsc::UnboundedSender;
use zookeeper_client::{Error, EventType, MultiReadResult};

use super::log::Body;
use super::protocol::{Message, Reply, Request, SessionId, WatchKind};
use super::server::{Role, Server};
use crate::machine::{Moment, Process, now};
use crate::network::Pipe;

pub(super) type ConnectionId = usize;

pub(super) struct Connection {
    pub(super) client: Process,
    pub(super) session: SessionId,
    pub(super) timeout: Duration,
    pub(super) heard: Moment,
    pub(super) watches: BTreeSet<(WatchKind, String)>,
    /// Requests are answered in order, so a read waits here behind a write.
    unanswered: VecDeque<Pending>,
    pipe: Pipe,
    inbox: UnboundedSender<Message>,
}

enum Pending {
    /// A write or a sync, which is with the leader.
    Leader,
    Local(Request),
    Throttled,
}

impl Connection {
    /// `session` is 0 to ask for a new one.
    pub(super) fn new(
        session: SessionId,
        timeout: Duration,
        pipe: Pipe,
        inbox: UnboundedSender<Message>,
    ) -> Self {
        let (client, watches, unanswered) = (Process::current(), BTreeSet::new(), VecDeque::new());
        Self { client, session, timeout, heard: now(), watches, unanswered, pipe, inbox }
    }

    fn send(&self, message: Message) {
        let (inbox, bytes) =
            (self.inbox.clone(), if let Message::Reply(reply) = &message { reply.size() } else { 0 });
        self.pipe.send_bytes(bytes, move || _ = inbox.unbounded_send(message));
    }
}

impl Server {
    pub(super) fn on_handshake(&mut self, id: ConnectionId, mut connection: Connection) {
        if matches!(self.role, Role::Down | Role::Looking) {
            return connection.send(Message::HungUp);
        }
        let timeout = connection.timeout.clamp(2 * self.settings.tick, 20 * self.settings.tick);
        let is_new = connection.session == 0;
        let session = if is_new { ((self.id as i64 + 1) << 56) | id as i64 } else { connection.session };
        self.hang_up_where(|earlier| earlier.session == session);
        (connection.session, connection.timeout, connection.heard) = (session, timeout, now());
        self.connections.insert(id, connection);
        if is_new {
            self.enqueue(move |server| server.forward(session, id, Body::OpenSession(timeout)));
        } else {
            self.revalidate(session, id, timeout);
        }
    }

    /// Answers a handshake.
    pub(super) fn accept(&mut self, id: ConnectionId, is_valid: bool) {
        let Some(connection @ &Connection { session, timeout, .. }) = self.connections.get(&id) else {
            return;
        };
        connection.send(if is_valid { Message::Accepted { session, timeout } } else { Message::Expired });
        if !is_valid {
            self.hang_up(id);
        }
    }

    pub(super) fn on_request(&mut self, id: ConnectionId, request: Request) {
        let Some(connection) = self.connections.get_mut(&id) else { return };
        if request.size() > self.settings.max_buffer {
            return self.hang_up(id);
        }
        connection.heard = now();
        let session = connection.session;
        self.touch(session);
        self.enqueue(move |server| server.process(session, id, request));
    }

    /// A write goes on to the leader even if its connection has closed meanwhile.
    fn process(&mut self, session: SessionId, id: ConnectionId, request: Request) {
        // A real server can refuse to remove a watch too. The watch does no harm, but would pass for a leak.
        let is_spared = matches!(request, Request::Ping | Request::Close | Request::Unwatch(..));
        let is_throttled = self.overloads > 0 && !is_spared && fastrand::bool();
        let (pending, for_leader) = match request {
            _ if is_throttled => (Pending::Throttled, None),
            Request::Write(_) | Request::Close | Request::Sync => (Pending::Leader, Some(request)),
            _ => (Pending::Local(request), None),
        };
        if let Some(connection) = self.connections.get_mut(&id) {
            connection.unanswered.push_back(pending);
        }
        match for_leader {
            Some(Request::Write(ops)) => self.forward(session, id, Body::Write(ops)),
            Some(Request::Close) => self.forward(session, id, Body::EndSession),
            Some(_) => self.sync(id),
            None => self.answer_reads(id),
        }
    }

    /// Answers a connection's oldest write or sync.
    pub(super) fn complete(&mut self, id: ConnectionId, reply: Reply) {
        let Some(connection) = self.connections.get_mut(&id) else { return };
        assert!(matches!(connection.unanswered.pop_front(), Some(Pending::Leader)), "a reply out of turn");
        connection.send(Message::Reply(reply));
        self.answer_reads(id);
    }

    /// Answers a sync without asking anyone, once it is the connection's oldest request.
    pub(super) fn sync_locally(&mut self, id: ConnectionId) {
        if let Some(pending) = self.connections.get_mut(&id).and_then(|open| open.unanswered.back_mut()) {
            *pending = Pending::Local(Request::Sync);
        }
        self.answer_reads(id);
    }

    fn answer_reads(&mut self, id: ConnectionId) {
        let Some(connection) = self.connections.get_mut(&id) else { return };
        while let Some(Pending::Local(_) | Pending::Throttled) = connection.unanswered.front() {
            let Some(Pending::Local(request)) = connection.unanswered.pop_front() else {
                connection.send(Message::Reply(Reply::Failed(Error::Throttled)));
                continue;
            };
            let reply = match &request {
                Request::Read(reads) => Reply::Read(reads.iter().map(|read| self.tree.read(read)).collect()),
                Request::Watch(read) => Reply::Read(vec![self.tree.read(read)]),
                Request::Ephemerals(prefix) => {
                    let own = self.tree.select(|node| node.stat.ephemeral_owner == connection.session);
                    let children = own.into_keys().filter(|path| path.starts_with(prefix)).collect();
                    Reply::Read(vec![MultiReadResult::Children { children }])
                }
                Request::Unwatch(kind, path) => {
                    connection.watches.remove(&(*kind, path.clone()));
                    Reply::Done
                }
                _ => Reply::Done,
            };
            if let Some((kind, path)) = request.watch().filter(|_| request.has_left_watch(&reply)) {
                connection.watches.insert((kind, path.into()));
            }
            connection.send(Message::Reply(reply));
        }
    }

    /// Fires watches. A connection hears of a change once, and before any reply that shows it.
    pub(super) fn notify(&mut self, event: EventType, path: &str) {
        for connection in self.connections.values_mut() {
            let mut is_watched = false;
            connection.watches.retain(|(kind, watched)| {
                let fires = kind.is_for(watched, event, path);
                is_watched |= fires;
                !fires || *kind == WatchKind::Tree
            });
            if is_watched {
                connection.send(Message::Event(event, path.into()));
            }
        }
    }

    pub(super) fn hang_up(&mut self, id: ConnectionId) {
        if let Some(connection) = self.connections.remove(&id) {
            connection.send(Message::HungUp);
        }
    }

    pub(super) fn hang_up_where(&mut self, is_over: impl Fn(&Connection) -> bool) {
        self.connections.retain(|_, connection| {
            if is_over(connection) {
                connection.send(Message::HungUp);
            }
            !is_over(connection)
        });
    }
}
