//! Transactions, and what a server does when one commits.

use std::time::Duration;

use zookeeper_client::{Error, MultiWriteError};

use super::connection::ConnectionId;
use super::protocol::{Op, Reply, SessionId};
use super::server::Server;
use super::tree::Changes;

#[derive(Debug)]
pub(super) struct Transaction {
    pub(super) stamp: Stamp,
    /// The connection that awaits the answer.
    pub(super) origin: Option<ConnectionId>,
    pub(super) body: Body,
}

/// What the leader decides about a transaction.
#[derive(Debug, Default)]
pub(super) struct Stamp {
    pub(super) zxid: i64,
    /// In milliseconds.
    pub(super) time: i64,
    pub(super) session: SessionId,
    /// Whether an earlier transaction was still uncommitted.
    pub(super) is_in_burst: bool,
}

#[derive(Debug)]
pub(super) enum Body {
    OpenSession(Duration),
    EndSession,
    Write(Vec<Op>),
    /// A write that failed the leader's check of its session. That is committed like any other.
    Refuse(Error),
    Reap(String),
    /// Makes a node count on from here, as if it had had that many children.
    SetCounter(String, i32),
}

impl Server {
    /// Applies the log up to `committed` entries.
    pub(super) fn apply_log(&mut self, committed: usize) {
        while self.applied < committed {
            let transaction = self.log[self.applied].clone();
            self.applied += 1;
            self.apply(&transaction);
        }
    }

    fn apply(&mut self, Transaction { stamp, origin, body }: &Transaction) {
        let refusal = |source| Reply::Written(Err(MultiWriteError::OperationFailed { index: 0, source }));
        let (reply, changes) = match body {
            Body::OpenSession(timeout) => {
                self.sessions.insert(stamp.session, *timeout);
                return origin.iter().for_each(|&id| self.accept(id, true));
            }
            Body::EndSession => {
                self.sessions.remove(&stamp.session);
                (Reply::Done, self.tree.end_session(stamp, stamp.session))
            }
            Body::Write(ops) => match self.tree.write(stamp, ops) {
                Ok((results, changes)) => (Reply::Written(Ok(results)), changes),
                Err(error) => (Reply::Written(Err(error)), Changes::new()),
            },
            Body::Refuse(Error::SessionMoved) => return origin.iter().for_each(|&id| self.hang_up(id)),
            Body::Refuse(error) => (refusal(error.clone()), Changes::new()),
            Body::Reap(path) => (Reply::Done, self.tree.reap(stamp, path)),
            Body::SetCounter(path, next) => return self.tree.set_counter(path, *next),
        };
        for (event, path) in &changes {
            self.notify(*event, path);
        }
        if let Some(id) = *origin {
            self.complete(id, reply);
        }
        if matches!(body, Body::EndSession) {
            self.hang_up_where(|connection| connection.session == stamp.session);
        }
    }
}
