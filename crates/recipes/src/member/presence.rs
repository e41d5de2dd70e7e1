//! A node with a fixed name. An ephemeral one is ours only while our session owns it. Any other has no owner,
//! so whichever is at the path counts as ours, until we begin to withdraw.

use zookeeper_framework::unstable::RecipeSupport;
use zookeeper_framework::unstable::session::{Fence, Session};

use crate::nodes::{about, existing, while_connected};
use crate::{Client, CreateMode, DeleteOptions, Error, Result, Stat, Watch};

/// One session's presence at a path.
#[derive(Clone, Debug)]
pub(crate) struct Presence {
    pub(crate) session: Session,
    pub(crate) path: String,
    /// It is never sequential.
    pub(super) mode: CreateMode,
}

/// What is known of a node that is to be deleted.
#[derive(Debug, Default)]
pub(super) struct Known {
    /// The transaction that created it. `None` if a create of ours may have made another since.
    pub(super) czxid: Option<i64>,
    /// Its version, if a watch shows that it is still there.
    pub(super) version: Option<i32>,
}

impl Presence {
    /// Waits for a session, for as long as that takes. Nothing is created yet. The node will be ephemeral.
    pub(crate) async fn new(client: &Client, path: &str) -> Result<Self> {
        let session = client.session().await.map_err(|error| about(path, error))?;
        Ok(Self { session, path: path.into(), mode: CreateMode::Ephemeral })
    }

    /// Creates the node unless we have it, and watches it. Another session's node is waited out: it may
    /// be our last session's, and would then vanish from under us.
    pub(crate) async fn occupy(&self, data: &[u8]) -> Result<(Stat, Watch)> {
        let Self { session, path, .. } = self;
        loop {
            match session.exists_and_watch(path).await? {
                (Some(stat), changed) if self.owns(&stat) => return Ok((stat, changed)),
                (Some(_), changed) => {
                    tracing::warn!(path, "waiting for a node that is not this session's to go");
                    changed.await;
                }
                (None, _created) => match self.create(data).await {
                    Ok(()) | Err(Error::NodeExists { .. } | Error::OutcomeUnknown { .. }) => {}
                    Err(error) => return Err(error),
                },
            }
        }
    }

    /// May create the node. One that a stalled server creates after we have withdrawn must not stay.
    async fn create(&self, data: &[u8]) -> Result<()> {
        let Self { session, path, mode } = self;
        match mode {
            // The session deletes a late ephemeral node, and one with a time to live expires.
            CreateMode::Ephemeral | CreateMode::Ttl(_) => {
                session.create(path, data, mode.with_container_parents()).await.map(drop)
            }
            _ => Fence::beside(session, path).await?.create_as(path, data, *mode).await.map(drop),
        }
    }

    /// Deletes the node if it is ours, however many reconnects that takes. A create that was cancelled
    /// is served before the first look, so its node goes too. One that was left in another server may be
    /// applied later, and the session then deletes its node.
    pub(crate) async fn withdraw(&self) -> Result<()> {
        self.withdraw_known(&mut Known::default()).await
    }

    /// As [`withdraw`](Self::withdraw). It keeps `known` up to date, for a call on the next session.
    pub(super) async fn withdraw_known(&self, known: &mut Known) -> Result<()> {
        let Self { session, path, mode } = self;
        session.abandon(path)?;
        let deleted = match mode {
            CreateMode::Ephemeral => self.delete_ephemeral(known.version.take()).await,
            _ => self.delete_ownerless(&mut known.czxid).await,
        };
        match deleted {
            // A session that has ended takes its node with it.
            Err(_) if session.has_ended() && self.mode == CreateMode::Ephemeral => Ok(()),
            Err(error) if !session.has_ended() => {
                tracing::error!(%error, "cannot delete a node. If it is ephemeral, it stays until the session ends");
                Err(error)
            }
            result => result,
        }
    }

    /// It saves the first look if the node is known to be ours, at `version`.
    async fn delete_ephemeral(&self, mut version: Option<i32>) -> Result<()> {
        let Self { session, path, .. } = self;
        loop {
            if version.is_none() {
                version = self.find().await?.map(|stat| stat.version);
            }
            let Some(version) = version.take() else { return Ok(()) };
            let options = DeleteOptions::new().version(version);
            match existing(while_connected(session, path, session.delete_with(path, options)).await) {
                Err(Error::BadVersion { .. } | Error::OutcomeUnknown { .. }) => {}
                result => return result.map(drop),
            }
        }
    }

    /// Deletes the node that `czxid` created, or else the first that it finds. A later one is someone else's, and
    /// nothing may bring it back, so neither a second attempt nor a late first one may take it.
    async fn delete_ownerless(&self, czxid: &mut Option<i64>) -> Result<()> {
        let Self { session, path, .. } = self;
        // The node would outlast the session, so a client that closes meanwhile must wait for us.
        let _keeper = session.keep_lease();
        let mut fence = None;
        while self.find().await?.is_some_and(|stat| *czxid.get_or_insert(stat.czxid) == stat.czxid) {
            // Making the fence may sit out an outage, so another look follows it.
            let Some(fence) = fence.take() else {
                fence = Some(Fence::beside(session, path).await?);
                continue;
            };
            match existing(fence.delete(path).await) {
                Ok(Some(false)) | Err(Error::OutcomeUnknown { .. }) => {}
                result => return result.map(drop),
            }
        }
        Ok(())
    }

    async fn find(&self) -> Result<Option<Stat>> {
        Ok(self.session.exists(&self.path).await?.filter(|stat| self.owns(stat)))
    }

    pub(super) fn owns(&self, stat: &Stat) -> bool {
        stat.ephemeral_owner == if self.mode == CreateMode::Ephemeral { self.session.session_id() } else { 0 }
    }
}
