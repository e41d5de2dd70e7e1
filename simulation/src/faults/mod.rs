//! What goes wrong. To add a fault, write its function and list it in [`FAULTS`].

mod clients;
mod operator;
mod servers;

use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, join_all};
use world::machine::{sleep, up_to};
use zookeeper_recipes::unstable::background::timeout;

use crate::checks;
use crate::plan::{Plan, one_in, pick};
use crate::traffic::Fleet;

pub struct Fault {
    name: &'static str,
    /// Resolves once the fault is over, and tells whether it found anything to strike.
    inflict: fn(Blow) -> LocalBoxFuture<'static, bool>,
    /// Whether it checks a promise that holds only while nothing else is wrong.
    comes_alone: bool,
}

/// One fault's target and length.
pub struct Blow {
    fleet: Rc<Fleet>,
    /// A worker's number.
    victim: usize,
    length: Duration,
}

macro_rules! fault {
    ($name:literal, $inflict:path) => {
        Fault { name: $name, inflict: |blow| $inflict(blow).boxed_local(), comes_alone: false }
    };
}

pub static FAULTS: &[Fault] = &[
    fault!("lose a client's messages", clients::lose_messages),
    fault!("stall a client's messages", clients::stall_messages),
    fault!("delay a client's messages", clients::delay_messages),
    fault!("reset a client's connections", clients::reset),
    fault!("pause a client", clients::pause),
    fault!("block one thread of a client", clients::block_thread),
    fault!("kill a client", clients::kill),
    fault!("close a client", clients::close),
    fault!("crash a server", servers::crash),
    fault!("crash a majority", servers::crash_majority),
    fault!("pause a server", servers::pause),
    fault!("isolate a server", servers::isolate),
    fault!("partition a server with its client", servers::partition),
    fault!("partition just before a report", servers::partition_before_report),
    fault!("strand writes in a server", servers::strand_writes),
    fault!("stall a server's link", servers::stall_link),
    fault!("delay a server's link", servers::delay_link),
    fault!("clog a server's queue", servers::clog),
    fault!("overload a server", servers::overload),
    fault!("delete a waiter's node", operator::delete_waiter),
    Fault { comes_alone: true, ..fault!("delete a holder's node", operator::delete_holder) },
    Fault { comes_alone: true, ..fault!("end a session from outside", operator::end_session) },
];

/// Inflicts up to three faults that overlap, mostly on one victim, and waits until they are over.
pub async fn strike(fleet: &Rc<Fleet>) {
    let plan = &fleet.plan;
    let mut faults: Vec<_> =
        (0..pick([1, 1, 2, 3])).map(|_| *fastrand::choice(&plan.faults).unwrap()).collect();
    if let Some(&alone) = faults.iter().find(|fault| fault.comes_alone) {
        faults = vec![alone];
    }
    checks::trouble_begins();
    let usual_victim = take_aim(fleet).await;
    let inflict = async |(index, fault): (usize, &'static Fault)| {
        if index > 0 {
            sleep(up_to(plan.session_timeout / pick([1, 4, 100]))).await;
        }
        let victim = if one_in(4) { fastrand::usize(..plan.processes) } else { usual_victim };
        let length = up_to(plan.session_timeout * pick([1, 4, 8, 8, 16]) / 8);
        tracing::info!(victim, ?length, "FAULT: {}", fault.name);
        if (fault.inflict)(Blow { fleet: fleet.clone(), victim, length }).await {
            checks::count_one("faults", fault.name);
        }
        tracing::info!("OVER: {}", fault.name);
    };
    join_all(faults.into_iter().enumerate().map(inflict)).await;
}

/// Waits for a moment at which a fault can do harm, and gives the worker to strike.
async fn take_aim(fleet: &Fleet) -> usize {
    let Plan { ensemble, beat, scatter, processes, session_timeout, .. } = *fleet.plan;
    let round_trip = ensemble.client_latency + ensemble.server_latency + ensemble.processing;
    let any = fastrand::usize(..processes);
    if one_in(2) {
        // Most requests are under way just after a beat.
        sleep(fleet.until_next_beat() + up_to(scatter) + up_to(round_trip * pick([4, 20]))).await;
        return any;
    }
    let holder = timeout(beat, checks::next_holder()).await;
    sleep(up_to(pick([round_trip, 10 * round_trip, session_timeout / 2]))).await;
    holder.and_then(Result::ok).unwrap_or(any)
}

impl Blow {
    /// Keeps `trouble` alive for the fault's length.
    async fn lasting<T>(&self, trouble: T) -> bool {
        sleep(self.length).await;
        drop(trouble);
        true
    }
}

impl fmt::Debug for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
