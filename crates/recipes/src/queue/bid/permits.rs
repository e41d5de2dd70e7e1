//! A bid for a semaphore's permits: through the turnstile, and then a lease for each.

use std::slice;
use std::time::Duration;

use zookeeper_framework::unstable::background::timeout;
use zookeeper_framework::unstable::session::Session;

use super::{Bid, Wish};
use crate::Result;
use crate::nodes::watch_children;
use crate::queue::name::{Contender, NodeKind, lease_marker};
use crate::queue::rule::{Rule, least_limit};
use crate::queue::ticket::{Ticket, any_deleted};
use crate::queue::wait::Waited;

/// How long a `try` stands at a turnstile that nobody passes. Whoever is in it may be dead.
const STANDSTILL: Duration = Duration::from_secs(1);

impl Bid {
    pub(super) async fn take_permits(
        &mut self,
        Wish { queues, data, quit, is_try, .. }: Wish<'_>,
        session: &Session,
        count: usize,
        limit: usize,
    ) -> Result<Waited> {
        let patient = !is_try;
        let turnstile = self
            .turnstile
            .insert(Box::new(queues.turnstile().join(session, NodeKind::Mutex.marker(), data, false).await?));
        let pass = pass(turnstile, patient, queues.main.directory.path(), count, limit);
        match quit.or(pass).await.unwrap_or(Ok(Waited::Busy))? {
            Waited::Granted => {}
            refused => return Ok(refused),
        }

        while self.tickets.len() < count && !quit.is_raised() {
            self.tickets.push(queues.main.join(session, &lease_marker(limit), data, false).await?);
        }
        let ours = self.tickets.iter().map(|ticket| ticket.node.name().into()).collect();
        let Some(last) = self.tickets.last_mut() else { return Ok(Waited::Busy) };
        tokio::select! {
            biased;
            () = quit.raised() => Ok(Waited::Busy),
            waited = last.wait(Rule::AtMost { limit, ours }, patient) => waited,
            // The next caller now adds leases too, and we could each wait for the other's for ever.
            () = any_deleted(slice::from_mut(turnstile), |_| ()) => Ok(Waited::Missing),
        }
    }
}

/// Waits for the turnstile. `count` and `limit` tell a `try` when the leases leave no room for it.
async fn pass(
    turnstile: &mut Ticket,
    patient: bool,
    leases: &str,
    count: usize,
    limit: usize,
) -> Result<Waited> {
    let waited = turnstile.wait(Rule::InOrder, patient).await?;
    if waited != Waited::Busy {
        return Ok(waited);
    }
    // Those ahead of a `try` may be only passing through, with permits to spare for us as well.
    let session = turnstile.node.session().clone();
    tokio::select! {
        biased;
        waited = turnstile.wait(Rule::InOrder, true) => waited,
        hopeless = fills_or_stalls(&session, leases, count, limit) => hopeless.map(|()| Waited::Busy),
    }
}

async fn fills_or_stalls(session: &Session, leases: &str, count: usize, limit: usize) -> Result<()> {
    loop {
        let (names, changed) = watch_children(session, leases).await?;
        let taken: Vec<_> = names.into_iter().filter_map(Contender::parse).collect();
        let is_full = taken.len().saturating_add(count) > least_limit(limit, &taken);
        if is_full || timeout(STANDSTILL, changed).await.is_none() {
            return Ok(());
        }
    }
}
