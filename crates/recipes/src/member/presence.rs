//! An ephemeral node with a fixed name, which is ours only while our session owns it.

use zookeeper_framework::unstable::RecipeSupport;
use zookeeper_framework::unstable::session::Session;

use crate::nodes::{about, existing, while_connected};
use crate::{Client, CreateMode, DeleteOptions, Error, Result, Stat, Watch};

/// One session's claim to a path.
#[derive(Clone, Debug)]
pub(crate) struct Presence {
    pub(crate) session: Session,
    pub(crate) path: String,
}

impl Presence {
    /// Waits for a session, for as long as that takes. Nothing is created yet.
    pub(crate) async fn new(client: &Client, path: &str) -> Result<Self> {
        let session = client.session().await.map_err(|error| about(path, error))?;
        Ok(Self { session, path: path.into() })
    }

    /// Creates the node unless we have it, and watches it. Another session's node is waited out: it may
    /// be our last session's, and would then vanish from under us.
    pub(crate) async fn claim(&self, data: &[u8]) -> Result<(Stat, Watch)> {
        let Self { session, path } = self;
        loop {
            match session.exists_and_watch(path).await? {
                (Some(stat), changed) if self.owns(&stat) => return Ok((stat, changed)),
                (Some(_), changed) => {
                    tracing::warn!(path, "waiting for a node that is not this session's to go");
                    changed.await;
                }
                (None, _created) => {
                    let mode = CreateMode::Ephemeral.with_container_parents();
                    match session.create(path, data, mode).await {
                        Ok(_) | Err(Error::NodeExists { .. } | Error::OutcomeUnknown { .. }) => {}
                        Err(error) => return Err(error),
                    }
                }
            }
        }
    }

    /// Deletes the node if it is ours, however many reconnects that takes. A create that was cancelled
    /// is served before the first look, so its node goes too. One that was left in another server may be
    /// applied later, and the session then deletes its node.
    pub(crate) async fn withdraw(&self) -> Result<()> {
        let Self { session, path } = self;
        session.abandon(path)?;
        let delete = async {
            while let Some(stat) = session.exists(path).await?.filter(|stat| self.owns(stat)) {
                let options = DeleteOptions::new().version(stat.version);
                match existing(while_connected(session, path, session.delete_with(path, options)).await) {
                    Ok(_) => break,
                    Err(Error::BadVersion { .. } | Error::OutcomeUnknown { .. }) => {}
                    Err(error) => return Err(error),
                }
            }
            Ok(())
        };
        match delete.await {
            // A session that has ended takes its node with it.
            Err(error) if !session.has_ended() => {
                tracing::error!(%error, "cannot delete a node, which stays until the session ends");
                Err(error)
            }
            _ => Ok(()),
        }
    }

    fn owns(&self, stat: &Stat) -> bool {
        stat.ephemeral_owner == self.session.session_id()
    }
}
