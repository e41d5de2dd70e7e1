//! Staying in the group, and keeping its plan in step with its members.
//!
//! Each member has a node in one directory, whose data is the plan. The plan is written by version, so each
//! follows from the last, however late a write is applied. It goes with the directory once the group is empty.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use tokio::sync::watch;
use zookeeper_framework::unstable::RecipeSupport;
use zookeeper_framework::unstable::background::{sleep, timeout};
use zookeeper_framework::unstable::session::{Directory, Ephemeral, Session};

use super::owner::{PAUSE, is_passing};
use super::plan;
use super::roster::{self, Standing};
use crate::nodes::about;
use crate::{Client, Error, Result, participant, path};

/// The oldest member writes a new plan at once. In case it is stalled or dead, the next does so after this long,
/// the third after twice as long, and so on.
const STAND_IN_AFTER: Duration = Duration::from_millis(250);

/// Members of this rank and beyond wait equally long.
const LAST_STAND_IN: usize = 8;

/// A place in the group, which is given up when this is dropped.
pub(super) struct Member {
    node: Option<Ephemeral>,
    directory: Directory,
    shards: usize,
}

impl Member {
    pub(super) fn new(client: &Client, group: &str, shards: usize) -> Result<Self> {
        Ok(Self { node: None, directory: Directory::new(client, &path::join(group, "members"))?, shards })
    }

    /// Joins, joins again whenever the node is gone, and reports this member's shards. It ends only for good.
    pub(super) async fn follow(&mut self, assigned: watch::Sender<BTreeSet<usize>>) -> Result<Infallible> {
        let client = self.directory.client().clone();
        loop {
            let session = client.session().await.map_err(|error| about(self.group(), error))?;
            let outcome = tokio::select! {
                biased;
                () = client.closing() => continue,
                outcome = self.stay(&session, &assigned) => outcome,
            };
            assigned.send_replace(BTreeSet::new());
            match outcome {
                Ok(()) | Err(Error::NoNode { .. }) => {}
                Err(_) if session.has_ended() => {}
                Err(error) if is_passing(&error) => sleep(PAUSE).await,
                Err(error) => return Err(error),
            }
            self.node = None;
        }
    }

    /// Joins with a new node, and returns when that is gone.
    async fn stay(&mut self, session: &Session, assigned: &watch::Sender<BTreeSet<usize>>) -> Result<()> {
        let (path, shards) = (self.directory.path(), self.shards);
        let node = self.directory.add(session, &roster::label(shards), &participant::this_process()).await?;
        let own = self.node.insert(node).name();
        let (mut data, mut stat, mut plan_changed) = session.get_and_watch(path).await?;
        let (mut names, mut members_changed) = session.children_and_watch(path).await?;
        loop {
            if plan_changed.has_fired() {
                (data, stat, plan_changed) = session.get_and_watch(path).await?;
            }
            // After the plan, so that we never judge it by an older list than its writer had.
            if members_changed.has_fired() {
                (names, members_changed) = session.children_and_watch(path).await?;
            }
            let mut changed = futures_util::future::select(&mut plan_changed, &mut members_changed);
            match roster::standing(&names, own) {
                Standing::Absent => return Ok(()),
                Standing::Refused { shards } => return Err(self.disagreement(shards)),
                Standing::Undecided => {}
                Standing::Admitted { members, rank } => {
                    let plan = String::from_utf8_lossy(&data);
                    assigned.send_replace(plan::shards_of(&plan, own, shards));
                    let next = plan::next(&plan, &members, shards);
                    if next != plan {
                        let wait = STAND_IN_AFTER * rank.min(LAST_STAND_IN) as u32;
                        if rank > 0 && timeout(wait, &mut changed).await.is_some() {
                            continue;
                        }
                        publish(session, path, &next, stat.version).await?;
                    }
                }
            }
            changed.await;
        }
    }

    fn group(&self) -> &str {
        path::split(self.directory.path()).0
    }

    fn disagreement(&self, theirs: usize) -> Error {
        let reason = format!(
            "this member of {:?} has {} shards, and the running ones have {theirs}. To change the number, stop \
             them all first; one that was killed counts until its session expires",
            self.group(),
            self.shards,
        );
        Error::InvalidSetting { setting: "number of shards", reason, source: None }
    }
}

/// Whether we or another member wrote the plan, or the connection dropped, the watch on it fires.
async fn publish(session: &Session, path: &str, plan: &str, version: i32) -> Result<()> {
    match session.set_if(path, plan.as_bytes(), version).await {
        Ok(_) | Err(Error::BadVersion { .. } | Error::OutcomeUnknown { .. }) => Ok(()),
        Err(error) => Err(error),
    }
}
