//! The task that takes a seat from bid to deletion.
//!
//! Callers only ever wait for it, so dropping their futures cannot leave anything half done.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use zookeeper_framework::background::{sleep, timeout};

use super::Gate;
use super::linger::linger;
use super::seat::Orders;
use crate::observe;
use crate::queue::{Bid, Claim};

/// How long a task may wait for a lock that it holds itself before that is logged.
const SELF_WAIT: Duration = Duration::from_secs(2);

pub(super) async fn keep(gate: Arc<Gate>, orders: Arc<Orders>, earlier: Vec<Arc<Orders>>) {
    let Orders { seat, ref terms, patient, ref writer, ref quit, .. } = *orders;
    for closing in earlier {
        quit.or(closing.done.raised()).await;
    }

    let mut bid = Bid::new(&gate.queues, terms.mode, &terms.data, patient, quit);
    let refusal = match bid.win(writer.clone()).await {
        Ok(Some(claim)) => {
            hold(&gate, &orders, &mut bid, Arc::new(claim)).await;
            Ok(false)
        }
        Ok(None) => Ok(false),
        Err(error) => Err(Box::new(error)),
    };

    let refused = gate.with(|seating| seating.close(seat));
    let _ = orders.deleted.set(bid.leave().await);
    let is_idle = gate.with(|seating| seating.remove(seat));
    orders.done.raise();
    if let Some(waiter) = refused {
        let _ = waiter.reply.send(refusal);
    }
    drop(bid);
    if is_idle {
        linger(gate);
    }
}

/// Resolves when the seat is told to quit, or its holders have had their time to stop after a loss.
async fn hold(gate: &Arc<Gate>, orders: &Orders, bid: &mut Bid<'_>, claim: Arc<Claim>) {
    gate.with(|seating| seating.open(orders.seat, claim.clone()));
    tokio::select! {
        biased;
        () = bid.hold(&claim) => {}
        never = report_self_wait(gate, orders) => match never {},
    }
    if !claim.is_valid() {
        observe::lost(&orders.terms, claim.cause());
        timeout(claim.nodes[0].session().grace(), orders.quit.raised()).await;
    }
}

async fn report_self_wait(gate: &Arc<Gate>, orders: &Orders) -> Infallible {
    sleep(SELF_WAIT).await;
    while !gate.with(|seating| seating.waits_for_itself(orders.seat)) {
        sleep(SELF_WAIT).await;
    }
    tracing::warn!(
        path = orders.terms.path,
        "a task is waiting for a lock that another part of the same task holds"
    );
    std::future::pending().await
}
