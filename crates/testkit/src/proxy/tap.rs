//! Listening in: what the frames that pass mean, and which of them a trap wants.

use std::collections::VecDeque;

use super::session::Session;
use super::trap::{Armed, Catch, Target};
use super::wire::{EVENT_XID, Reader};
use super::{Op, Request};

const DEFAULT_LOG_LIMIT: usize = 10_000;

/// What has been heard on all connections.
pub(super) struct Tap {
    pub(super) log: VecDeque<Request>,
    log_limit: usize,
    pub(super) request_count: usize,
    pub(super) event_count: usize,
    pub(super) probe_count: usize,
    pub(super) handshake_count: usize,
    pub(super) sessions: Vec<Session>,
    pub(super) traps: Vec<Armed>,
}

impl Tap {
    pub(super) fn new() -> Self {
        Self {
            log: VecDeque::new(),
            log_limit: DEFAULT_LOG_LIMIT,
            request_count: 0,
            event_count: 0,
            probe_count: 0,
            handshake_count: 0,
            sessions: Vec::new(),
            traps: Vec::new(),
        }
    }

    pub(super) fn set_log_limit(&mut self, limit: usize) {
        self.log_limit = limit;
        self.log.drain(..self.log.len().saturating_sub(limit));
    }

    fn record(&mut self, request: Request) {
        self.request_count += usize::from(!request.is_heartbeat());
        self.log.push_back(request);
        if self.log.len() > self.log_limit {
            self.log.pop_front();
        }
    }

    fn catch(&mut self, request: &Request) -> Option<Catch> {
        let mut traps = self.traps.iter_mut().enumerate();
        let (index, catch) = traps.find_map(|(i, trap)| Some((i, trap.try_catch(request)?)))?;
        self.traps.remove(index);
        Some(catch)
    }

    fn learn(&mut self, session: Session) {
        if self.sessions.iter().all(|known| known.id != session.id) {
            self.sessions.push(session);
        }
    }
}

/// What matters about a frame when it is delivered.
#[derive(Default)]
pub(super) struct Label {
    pub(super) catch: Option<Catch>,
    pub(super) is_event: bool,
}

/// Where one connection has got to. The first frame each way is the handshake, and has no xid.
#[derive(Default)]
pub(super) struct Conversation {
    /// Whether it only asks how short a session the server grants, which is not part of any work.
    is_probe: bool,
    client_has_spoken: bool,
    server_has_spoken: bool,
    awaiting_reply: Vec<(Option<i32>, Catch)>,
}

impl Conversation {
    pub(super) fn hear_request(&mut self, frame: &[u8], tap: &mut Tap) -> Label {
        if !self.client_has_spoken && tap.sessions.iter().any(|session| session.is_probed_by(frame)) {
            (self.is_probe, self.client_has_spoken) = (true, true);
            tap.probe_count += 1;
        }
        if self.is_probe {
            return Label::default();
        }
        let (xid, request) = if std::mem::replace(&mut self.client_has_spoken, true) {
            let Some((xid, request)) = Request::parse(frame) else { return Label::default() };
            (Some(xid), request)
        } else {
            tap.handshake_count += 1;
            (None, Request::new(Op::Connect))
        };
        let mut label = Label::default();
        if let Some(catch) = tap.catch(&request) {
            match catch.target {
                Target::Request => label.catch = Some(catch),
                Target::Reply => self.awaiting_reply.push((xid, catch)),
            }
        }
        tap.record(request);
        label
    }

    pub(super) fn hear_reply(&mut self, frame: &[u8], tap: &mut Tap) -> Label {
        let mut xid = None;
        if std::mem::replace(&mut self.server_has_spoken, true) {
            xid = Reader::of_frame(frame).int();
        } else if let Some(session) = Session::granted_by(frame).filter(|_| !self.is_probe) {
            tap.learn(session);
        }
        let caught = self.awaiting_reply.iter().position(|(awaited, _)| *awaited == xid);
        let catch = caught.map(|index| self.awaiting_reply.remove(index).1);
        Label { catch, is_event: xid == Some(EVENT_XID) }
    }
}
