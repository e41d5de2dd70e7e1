//! What only the leader knows of sessions: when each was last heard from, and which server owns it.

use std::collections::BTreeMap;
use std::time::Duration;

use zookeeper_client::Error;

use super::protocol::SessionId;
use crate::machine::{Moment, after, now};

pub(super) struct Sessions(BTreeMap<SessionId, Tracked>);

struct Tracked {
    timeout: Duration,
    heard: Moment,
    owner: Option<usize>,
}

impl Sessions {
    /// A new leader gives every session a whole timeout, and knows of no owners.
    pub(super) fn inherit(sessions: &BTreeMap<SessionId, Duration>) -> Self {
        Self(
            sessions
                .iter()
                .map(|(&id, &timeout)| (id, Tracked { timeout, heard: now(), owner: None }))
                .collect(),
        )
    }

    pub(super) fn open(&mut self, session: SessionId, owner: usize, timeout: Duration) {
        self.0.insert(session, Tracked { timeout, heard: now(), owner: Some(owner) });
    }

    pub(super) fn end(&mut self, session: SessionId) {
        self.0.remove(&session);
    }

    pub(super) fn touch(&mut self, session: SessionId) {
        self.0.entry(session).and_modify(|tracked| tracked.heard = now());
    }

    /// Gives the session to a server that has had a handshake for it. `false` if it has ended.
    pub(super) fn hand_over(&mut self, session: SessionId, owner: usize, timeout: Duration) -> bool {
        let is_valid = self.0.contains_key(&session);
        if is_valid {
            self.open(session, owner, timeout);
        }
        is_valid
    }

    /// The only thing that stops a write which was sent through an earlier server.
    pub(super) fn check(&mut self, session: SessionId, from: usize) -> Result<(), Error> {
        let tracked = self.0.get_mut(&session).ok_or(Error::SessionExpired)?;
        if *tracked.owner.get_or_insert(from) == from { Ok(()) } else { Err(Error::SessionMoved) }
    }

    /// The session expires on the first tick after this, unless it is heard from again.
    pub(super) fn deadline(&self, session: SessionId) -> Option<Moment> {
        self.0.get(&session).map(|tracked| after(tracked.heard, tracked.timeout))
    }

    /// Ends the sessions that are past their deadlines, and gives them.
    pub(super) fn expire(&mut self) -> Vec<SessionId> {
        let expired: Vec<_> = self.0.keys().copied().filter(|&id| self.deadline(id) < Some(now())).collect();
        expired.iter().for_each(|&session| self.end(session));
        expired
    }
}
