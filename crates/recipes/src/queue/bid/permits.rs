//! A bid for a semaphore's permits: through the turnstile, and then a lease for each.

use std::time::Duration;

use zookeeper_framework::unstable::background::timeout;
use zookeeper_framework::unstable::session::Session;

use super::Bid;
use crate::Result;
use crate::nodes::watch_children;
use crate::queue::name::{Contender, NodeKind};
use crate::queue::rule::Rule;
use crate::queue::ticket::Ticket;
use crate::queue::wait::Waited;

/// How long a `try` stands at a turnstile that nobody passes. Whoever is in it may be dead.
const STANDSTILL: Duration = Duration::from_secs(1);

impl Bid<'_> {
    pub(super) async fn take_permits(
        &mut self,
        session: &Session,
        count: usize,
        limit: usize,
    ) -> Result<Waited> {
        let Self { queues, data, wish, quit, .. } = *self;
        let patient = !wish.is_try;
        let turnstile = self
            .turnstile
            .insert(Box::new(queues.turnstile().join(session, NodeKind::Mutex.marker(), data, false).await?));
        let pass = pass(turnstile, patient, queues.main.directory.path(), limit - count);
        match quit.or(pass).await.unwrap_or(Ok(Waited::Busy))? {
            Waited::Granted => {}
            refused => return Ok(refused),
        }

        while self.tickets.len() < count && !quit.is_raised() {
            self.tickets.push(queues.main.join(session, NodeKind::Lease.marker(), data, false).await?);
        }
        let ours = self.tickets.iter().map(|ticket| ticket.own.name.clone()).collect();
        let Some(last) = self.tickets.last_mut() else { return Ok(Waited::Busy) };
        tokio::select! {
            biased;
            () = quit.raised() => Ok(Waited::Busy),
            waited = last.wait(Rule::AtMost { limit, ours }, patient) => waited,
            // The next caller now adds leases too, and we could each wait for the other's for ever.
            () = turnstile.deleted(|| ()) => Ok(Waited::Missing),
        }
    }
}

/// Waits for the turnstile. There is room for us while there are at most `room` leases.
async fn pass(turnstile: &mut Ticket, patient: bool, leases: &str, room: usize) -> Result<Waited> {
    let waited = turnstile.wait(Rule::InOrder, patient).await?;
    if waited != Waited::Busy {
        return Ok(waited);
    }
    // Those ahead of a `try` may be only passing through, with permits to spare for us as well.
    let session = turnstile.node.session().clone();
    tokio::select! {
        biased;
        waited = turnstile.wait(Rule::InOrder, true) => waited,
        hopeless = fills_or_stalls(&session, leases, room) => hopeless.map(|()| Waited::Busy),
    }
}

async fn fills_or_stalls(session: &Session, leases: &str, room: usize) -> Result<()> {
    loop {
        let (names, changed) = watch_children(session, leases).await?;
        let is_full = names.into_iter().filter_map(Contender::parse).count() > room;
        if is_full || timeout(STANDSTILL, changed).await.is_none() {
            return Ok(());
        }
    }
}
