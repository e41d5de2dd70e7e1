//! Getting a lease, and having it renewed.

use std::sync::Arc;

use super::{Lease, LeaseKeeper, Session};
use crate::Result;
use crate::attempt::Unanswered;
use crate::connection::Link;

impl Session {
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
