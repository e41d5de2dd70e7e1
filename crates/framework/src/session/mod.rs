//! For recipes: work that is tied to one session, and the ephemeral nodes that it owns.

mod directory;
mod ephemeral;
mod tidy;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

pub use self::directory::Directory;
pub use self::ephemeral::Ephemeral;
pub(crate) use self::tidy::Made;
use crate::attempt::{Patience, Unanswered};
pub use crate::connection::{Lease, LeaseKeeper};
use crate::connection::{Link, Vitals};
use crate::{Client, Result};

/// A [`Client`] that is tied to one session.
///
/// Its operations ignore the retry policy. They sit out any outage that the session survives, and
/// then fail with [`SessionExpired`](crate::Error::SessionExpired), or with `OutcomeUnknown` if a write
/// was in doubt. [`Client::gives_up`] tells when the user's patience has run out.
#[derive(Clone)]
pub struct Session {
    client: Client,
    vitals: Arc<Vitals>,
}

impl Client {
    /// Waits for a connection, for as long as that takes, and returns its session.
    ///
    /// # Errors
    /// The client is closing.
    pub async fn session(&self) -> Result<Session> {
        let connection = self.connection();
        let link = connection.next_link(None, "/").await?;
        if connection.closing.is_raised() {
            return Err(connection.refusal("/"));
        }
        Ok(Session {
            client: self.with_patience(Patience::Session(link.session.clone())),
            vitals: link.session.clone(),
        })
    }
}

impl Session {
    /// The server's id for the session, as in [`Stat::ephemeral_owner`](crate::Stat).
    pub fn session_id(&self) -> i64 {
        self.vitals.info.id().0
    }

    /// How long a holder has to stop once its lease has ended: a fifth of the session timeout.
    pub fn grace(&self) -> Duration {
        self.vitals.grace()
    }

    /// Whether the session is over.
    pub fn has_ended(&self) -> bool {
        self.vitals.ended.is_raised()
    }

    /// Resolves once the session is over.
    pub async fn ended(&self) {
        self.vitals.ended.raised().await;
    }

    /// Has the lease renewed for as long as the keeper lives.
    pub fn keep_lease(&self) -> LeaseKeeper {
        LeaseKeeper::new(self.vitals.clone())
    }

    /// A lease with most of its time left. It costs a request only if nothing was written lately.
    ///
    /// # Errors
    /// The session is over, or the client is closing.
    pub async fn lease(&self) -> Result<Lease> {
        let timeout = self.vitals.timeout;
        // Young enough for its holder to sit out an outage of T/3.
        if let Some(lease) = self.vitals.lease_younger_than(timeout / 12) {
            return Ok(lease);
        }
        while !self.connection().closing.is_raised() {
            Box::pin(self.retry(
                "/",
                Unanswered::Resolve,
                |link: Arc<Link>, _| async move { link.prove().await },
            ))
            .await?;
            // Slow servers must not keep us out for ever, but just after a long pause a write is worth little.
            match self.vitals.lease_younger_than(timeout / 3) {
                Some(lease) => return Ok(lease),
                None => crate::background::sleep(self.vitals.tick()).await,
            }
        }
        Err(self.connection().refusal("/"))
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
        f.debug_tuple("Session").field(&self.vitals.info.id()).finish()
    }
}
