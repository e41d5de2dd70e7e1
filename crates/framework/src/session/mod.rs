//! For recipes: work that is tied to one session, and the ephemeral nodes that it owns.

mod directory;
mod ephemeral;
mod fence;
mod kept_node;
mod lease;
mod tidy;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

pub use self::directory::Directory;
pub use self::ephemeral::Ephemeral;
pub use self::fence::Fence;
use crate::connection::SessionHealth;
use crate::connection::ledger::Stray;
pub use crate::connection::{BatchHold, Lease, LeaseKeeper};
pub use crate::extension::Extension;
pub use crate::node::{DeleteOnDrop, Leftover};
use crate::{Client, Result};

/// A [`Client`] that is tied to one session.
///
/// Its operations ignore the retry policy. They sit out any outage that the session survives, and
/// then fail with [`SessionExpired`](crate::Error::SessionExpired), or with `OutcomeUnknown` if a write
/// was in doubt. [`gives_up`](crate::unstable::RecipeSupport::gives_up) tells when the user's patience has run out.
#[derive(Clone)]
pub struct Session {
    client: Client,
    health: Arc<SessionHealth>,
}

impl Session {
    /// Waits for a connection of `client`, and returns its session.
    pub(crate) async fn of(client: &Client) -> Result<Self> {
        let connection = client.connection();
        let link = connection.next_link(None, "/").await?;
        if connection.closing.is_raised() {
            return Err(connection.refusal("/"));
        }
        Ok(Self::new(client, link.session.clone()))
    }

    fn new(client: &Client, health: Arc<SessionHealth>) -> Self {
        Self { client: client.tied_to(&health), health }
    }

    /// The server's id for the session, as in [`Stat::ephemeral_owner`](crate::Stat).
    pub fn session_id(&self) -> i64 {
        self.health.info.id().0
    }

    /// How long a holder has to stop once its lease has ended: a fifth of the session timeout.
    pub fn grace(&self) -> Duration {
        self.health.grace()
    }

    /// Gives up the ephemeral node at `path`, until this session creates it again. If a create of it that went
    /// unanswered is applied late, the node is deleted in the background.
    ///
    /// # Errors
    /// [`Error::InvalidPath`](crate::Error::InvalidPath).
    pub fn abandon(&self, path: &str) -> Result<()> {
        self.health.ledger.abandon(self.resolve(path)?.full(), Stray::Reusable);
        Ok(())
    }

    /// Whether the session is over.
    pub fn has_ended(&self) -> bool {
        self.health.ended.is_raised()
    }

    /// Resolves once the session is over.
    pub async fn ended(&self) {
        self.health.ended.raised().await;
    }
}

impl Deref for Session {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl std::fmt::Debug for Session {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Session").field(&self.health.info.id()).finish()
    }
}
