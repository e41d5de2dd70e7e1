//! What each shortcut saves, counted in requests, and the race that would break it.

mod batches;
mod directories;
mod hand_over;
mod kept;
mod local;
mod multi_lock;
mod readers;
mod repeats;

use zookeeper_recipes::InterProcessMutex;
use zookeeper_testkit::{Op, Proxy, Request};

use crate::support::stage::cycle;

const CYCLES: usize = 20;

/// The requests since the last call, but for those that the clock sets off: heartbeats, and the watch
/// that a holder puts on its node after a while.
fn untimed(proxy: &Proxy) -> Vec<Request> {
    proxy.take_requests().into_iter().filter(|request| !is_timed(request)).collect()
}

fn is_timed(request: &Request) -> bool {
    request.is_heartbeat()
        || [Op::GetData, Op::RemoveWatches].into_iter().any(|op| request.has_on(op, "-lock-"))
}

/// Asserts that a cycle of each of `mutexes` takes two requests.
async fn costs_two_requests_each(proxy: &Proxy, mutexes: &[InterProcessMutex]) {
    proxy.take_requests();
    for mutex in mutexes {
        cycle(mutex).await;
    }
    let (timed, work): (Vec<_>, Vec<_>) = proxy.take_requests().into_iter().partition(is_timed);
    assert_eq!(work.len(), 2 * mutexes.len(), "{work:#?}");
    assert!(timed.len() < mutexes.len(), "each cycle pays for one of {timed:#?}");
}
