//! Getting a lease, and having it renewed.

use std::sync::Arc;

use super::{Lease, LeaseKeeper, Session};
use crate::attempt::Unanswered;
use crate::background::{Instant, sleep};
use crate::connection::Link;
use crate::{Error, Result};

/// So many answered renewals in a row, at least, must earn too little before the client counts as too slow.
const FUTILE_RENEWALS: u32 = 3;

impl Session {
    /// Has the lease renewed for as long as the keeper lives.
    pub fn keep_lease(&self) -> LeaseKeeper {
        LeaseKeeper::new(self.health.clone())
    }

    /// A lease with most of its time left. It costs a request only if nothing was written lately.
    ///
    /// # Errors
    /// The session is over, or the client is closing. [`Error::ConnectionLoss`] if writes are answered, but
    /// so slowly that a lease would end before it could be renewed.
    pub async fn lease(&self) -> Result<Lease> {
        self.health.lease_wanted.raise();
        if let Some(lease) = self.health.fresh_lease() {
            return Ok(lease);
        }
        let (mut futile, mut futile_since) = (0, None);
        while !self.connection().closing.is_raised() {
            let renew = |link: Arc<Link>, _| async move {
                let sent = Instant::now();
                link.prove().await.map(|()| sent.elapsed())
            };
            let took = Box::pin(self.retry("/", Unanswered::Resolve, renew)).await?;
            if let Some(lease) = self.health.usable_lease() {
                return Ok(lease);
            }
            // After one long pause, writes earn little for a while. If that lasts longer, they are all slow,
            // and waiting on at the head of a queue would block everyone behind.
            futile += 1;
            let lasted = futile_since.get_or_insert_with(Instant::now).elapsed();
            if futile >= FUTILE_RENEWALS && lasted > self.health.recovery_time() {
                let timeout = self.health.timeout;
                let cause = format!(
                    "a write takes {took:.1?}, which is too slow to hold a lock with a session timeout of \
                     {timeout:?}; set one of at least 20 round trips"
                );
                tracing::warn!(cause, "cannot get a lease");
                return Err(Error::ConnectionLoss { path: "/".into(), cause });
            }
            sleep(self.health.tick()).await;
        }
        Err(self.connection().refusal("/"))
    }
}
