//! Keeping a node, with its latest data, for the length of one session.
//!
//! A create takes one round trip, and so does a write. The server checks only a write's version, so we must
//! know that the node is still ours. A watch for its deletion that has not fired says as much as a read would.

use std::convert::Infallible;
use std::sync::Arc;

use tokio::sync::watch;

use super::Presence;
use super::presence::Known;
use super::status::{Edition, Status};
use crate::nodes::{existing, while_connected};
use crate::{Error, Result, Watch};

pub(super) struct Writer {
    editions: watch::Receiver<Edition>,
    report: watch::Sender<Status>,
    seen: Option<Sighting>,
    /// The `czxid` of the node last seen, unless we may have created another since.
    last_czxid: Option<i64>,
    /// The `czxid` of the node last written, and the edition that it was given. Each edition is written once to
    /// each node, so that two writers do not fight for ever.
    written: Option<(i64, u64)>,
    /// Our own writes that went unanswered. One that is applied late is no other writer's, and is undone.
    unanswered: Vec<Arc<[u8]>>,
}

/// Our node, as long as `changed` has not fired.
struct Sighting {
    czxid: i64,
    version: i32,
    changed: Watch,
}

impl Writer {
    pub(super) fn new(editions: watch::Receiver<Edition>, report: watch::Sender<Status>) -> Self {
        Self { editions, report, seen: None, last_czxid: None, written: None, unanswered: Vec::new() }
    }

    pub(super) fn edition(&mut self) -> Edition {
        self.editions.borrow_and_update().clone()
    }

    /// Notes that the node which `czxid` created has been given `edition`, and tells the handle.
    pub(super) fn wrote(&mut self, czxid: i64, edition: u64) {
        self.written = Some((czxid, edition));
        self.report.send_replace(Status::Present { czxid, edition });
    }

    /// Forgets what went with the last session. A node that is not ephemeral did not, and may have been given one
    /// of that session's unanswered writes since we last looked.
    pub(super) fn start_session(&mut self, is_ephemeral: bool) {
        self.report.send_replace(Status::Unsure);
        self.seen = None;
        if is_ephemeral {
            self.unanswered.clear();
        }
    }

    pub(super) fn known(&mut self) -> Known {
        Known { czxid: self.last_czxid, version: self.version() }
    }

    /// The node's version, if the node is known to be ours.
    fn version(&mut self) -> Option<i32> {
        let seen = self.seen.as_mut()?;
        (!seen.changed.has_fired()).then_some(seen.version)
    }

    pub(super) async fn keep(&mut self, presence: &Presence) -> Result<Infallible> {
        let Presence { session, path, .. } = presence;
        loop {
            let edition = self.edition();
            let Edition { number, data, .. } = &edition;
            if self.version().is_none() || self.may_need_no_write(&edition) {
                self.seen = None;
                self.seen = self.look(presence, &edition).await?;
            }
            let Some(Sighting { czxid, version, changed }) = &mut self.seen else { continue };
            let czxid = *czxid;
            if self.written == Some((czxid, *number)) {
                self.report.send_replace(Status::Present { czxid, edition: *number });
                tokio::select! {
                    biased;
                    _ = changed => drop(self.report.send_replace(Status::Unsure)),
                    Ok(()) = self.editions.changed() => {}
                }
                continue;
            }
            match while_connected(session, path, session.set_if(path, data, *version)).await {
                Ok(stat) => {
                    *version = stat.version;
                    self.wrote(czxid, *number);
                }
                Err(Error::OutcomeUnknown { .. }) => {
                    self.seen = None;
                    self.unanswered.push(edition.data);
                }
                Err(Error::NoNode { .. } | Error::BadVersion { .. }) => self.seen = None,
                Err(error) => return Err(error),
            }
        }
    }

    fn may_need_no_write(&self, edition: &Edition) -> bool {
        edition.is_repeat && self.written.is_none_or(|(_, number)| number != edition.number)
    }

    /// Finds or creates the node, and works out whether it needs `edition` written. `None` if it went meanwhile.
    async fn look(&mut self, presence: &Presence, edition: &Edition) -> Result<Option<Sighting>> {
        let Presence { session, path, .. } = presence;
        let watched = if self.unanswered.is_empty() {
            existing(session.stat_and_watch_deletion(path).await)?
        } else {
            // Only a watch on the data would show a late write.
            let (stat, changed) = session.exists_and_watch(path).await?;
            stat.map(|stat| (stat, changed))
        };
        let (stat, changed) = match watched.filter(|(stat, _)| presence.owns(stat)) {
            Some(ours) => ours,
            None => {
                self.report.send_replace(Status::Unsure);
                self.last_czxid = None;
                presence.occupy(&edition.data).await?
            }
        };
        self.last_czxid = Some(stat.czxid);
        let sighting = Sighting { czxid: stat.czxid, version: stat.version, changed };
        let is_known = self.written.is_some_and(|(czxid, _)| czxid == stat.czxid);
        if is_known && self.unanswered.is_empty() && !self.may_need_no_write(edition) {
            return Ok(Some(sighting));
        }
        let read = existing(session.get(path).await)?;
        let Some((found, now)) = read.filter(|(_, now)| now.czxid == stat.czxid) else { return Ok(None) };
        if found == *edition.data {
            self.written = Some((now.czxid, edition.number));
        } else if let Some(late) = self.unanswered.iter().position(|lost| **lost == found) {
            self.unanswered.swap_remove(late);
            self.written = None;
        }
        Ok(Some(Sighting { version: now.version, ..sighting }))
    }
}
