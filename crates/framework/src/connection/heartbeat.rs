//! A link's own requests, which keep its session and lease alive and show whether it still works.

use std::pin::pin;
use std::time::Duration;

use super::Link;
use super::addresses::Target;
use super::fault::is_throttled;
use super::session_health::Heartbeat;
use super::survey::CONFIG;
use crate::background::{sleep, timeout};
use crate::op::{Action, Op};
use crate::path::NodePath;
use crate::platform::clock;
use crate::{Error, Result};

/// For how long a lane may stand still before its room is taken to be held by callers that are gone or idle.
const STANDSTILL: Duration = Duration::from_millis(10);

/// More wakes than this in a quarter of the session timeout are not just the crate's timer, which gives five.
const IDLE_WAKES: u64 = 8;

impl Link {
    /// Passes a write that changes nothing through the quorum.
    pub(crate) async fn prove(&self) -> Result<()> {
        let sent = clock::now();
        // A check of a node that is closed to us, as `/` may be, would put a failure in the audit log each time.
        let path = NodePath::top().with_full(CONFIG);
        match self.commit(&[&Op { path, action: Action::Check(None) }]).await {
            // A refusal is committed like any other write, after the session has been checked.
            Ok(_) | Err(Error::NoAuth { .. } | Error::NoNode { .. }) => self.session.prove(sent),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    async fn touch(&self) -> Result<()> {
        let sent = clock::now();
        self.sync().await?;
        self.session.touch(sent);
        Ok(())
    }

    /// Waits until the server has dealt with all that was sent before.
    pub(super) async fn catch_up(&self) {
        if self.touch().await.is_err() {
            sleep(self.session.tick()).await;
        }
    }

    /// Does the link's own work, and resolves when a heartbeat fails. The crate's own state cannot be
    /// trusted for that: it stays connected on pings and events alone.
    pub(super) async fn serve(&self, server: &Target) {
        let survey = async {
            self.survey(server).await;
            std::future::pending().await
        };
        tokio::select! {
            biased;
            () = self.batcher.run(self) => {}
            () = self.send_heartbeats() => {}
            () = self.keep_lanes_moving() => {}
            () = self.unwatcher.run(self) => {}
            () = survey => {}
            () = self.follow_ensemble(), if self.settings.follows_ensemble => {}
        }
    }

    /// Passes a write through the quorum, however often the server throttles it. `false` if the link fails.
    pub(super) async fn prove_itself(&self) -> bool {
        loop {
            match self.patiently(self.prove()).await {
                Some(Err(error)) if is_throttled(&error) => sleep(self.session.tick()).await,
                answer => return matches!(answer, Some(Ok(()))),
            }
        }
    }

    async fn send_heartbeats(&self) {
        loop {
            sleep(self.session.tick()).await;
            let answer = match self.session.heartbeat() {
                Some(Heartbeat::Prove) => self.patiently(self.prove()).await,
                Some(Heartbeat::Touch) => self.patiently(self.touch()).await,
                None => continue,
            };
            // A throttled heartbeat earns nothing, but the connection is good and the next may pass.
            if answer.is_none_or(|answer| answer.is_err_and(|error| !is_throttled(&error))) {
                return;
            }
        }
    }

    /// A caller that is dropped or left unpolled never reports its answer. That of a later request does.
    async fn keep_lanes_moving(&self) {
        loop {
            self.flow.crowded().await;
            sleep(STANDSTILL).await;
            if self.flow.unblock() {
                self.catch_up().await;
            }
        }
    }

    /// The answer to `heartbeat`. It may take long, for as long as replies that are ahead of it keep arriving.
    async fn patiently(&self, heartbeat: impl Future<Output = Result<()>>) -> Option<Result<()>> {
        let mut heartbeat = pin!(heartbeat);
        loop {
            let ((sent, answered), wakes) = (self.flow.counts(), self.wakes.count());
            if let Some(answer) = timeout(self.session.timeout / 4, heartbeat.as_mut()).await {
                return Some(answer);
            }
            let (sent_since, answered_since) = self.flow.counts();
            // Each request wakes the crate's task too. What is left is the socket: one long reply trickles in.
            let is_receiving = self.wakes.count() - wakes > sent_since - sent + IDLE_WAKES;
            if answered_since == answered && !(is_receiving && self.flow.is_fetching()) {
                return None;
            }
        }
    }
}
