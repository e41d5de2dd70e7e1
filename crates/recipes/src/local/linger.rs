//! Keeps idle gates for a moment. They share their timers, since a client may go through thousands a second.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use zookeeper_framework::background::{self, sleep};

use super::Gate;

/// How long a gate outlives its last node. A lock that is used again within this time finds its
/// directory in place, and Java and Go contenders, which fail if it vanishes too often, are not disturbed.
const LINGER: Duration = Duration::from_secs(1);

/// Gates that fall idle within this time are let go together.
const GATHER: Duration = Duration::from_millis(20);

static GATHERED: Mutex<Vec<Arc<Gate>>> = Mutex::new(Vec::new());

pub(super) fn linger(gate: Arc<Gate>) {
    let mut gathered = GATHERED.lock().unwrap();
    gathered.push(gate);
    if gathered.len() == 1 {
        background::spawn(async {
            sleep(GATHER).await;
            let _gates = std::mem::take(&mut *GATHERED.lock().unwrap());
            sleep(LINGER).await;
        })
        .detach();
    }
}
