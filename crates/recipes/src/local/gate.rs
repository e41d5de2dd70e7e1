//! The state of one lock on one client, and where handles find it.

use std::sync::{Arc, LazyLock, Mutex, Weak};

use dashmap::DashMap;
use tokio::sync::Notify;
use zookeeper_framework::background;

use super::seating::Seating;
use super::{Terms, keeper};
use crate::Result;
use crate::queue::{Mode, Queues};

/// The path on the server, the client's id, and whether it is a semaphore. Multi-locks go in this order.
pub(crate) type Address = (String, u64, bool);

static GATES: LazyLock<DashMap<Address, Weak<Gate>>> = LazyLock::new(DashMap::new);

pub(crate) struct Gate {
    pub(crate) address: Address,
    pub(super) queues: Queues,
    /// Wakes those who wait beside a frame of their own tenure.
    pub(super) frame_ended: Notify,
    seating: Mutex<Seating>,
}

impl Gate {
    /// The gate that every handle to this lock shares. It is forgotten when the last of them goes.
    pub(super) fn open(Terms { client, path, mode, .. }: &Terms) -> Result<Arc<Self>> {
        let address = (client.full_path(path)?, client.id(), matches!(mode, Mode::Permits { .. }));
        if let Some(gate) = GATES.get(&address).and_then(|gate| gate.upgrade()) {
            return Ok(gate);
        }
        let queues = Queues::new(client, path, *mode)?;
        let mut entry = GATES.entry(address.clone()).or_default();
        Ok(entry.upgrade().unwrap_or_else(|| {
            let (frame_ended, seating) = Default::default();
            let gate = Arc::new(Self { address, queues, frame_ended, seating });
            *entry = Arc::downgrade(&gate);
            gate
        }))
    }

    /// Reads or changes the seating, and starts a keeper for each seat that this adds.
    #[inline]
    pub(super) fn with<T>(self: &Arc<Self>, f: impl FnOnce(&mut Seating) -> T) -> T {
        let mut seating = self.seating.lock().unwrap();
        let result = f(&mut seating);
        if !seating.unstarted.is_empty() {
            self.start_keepers(&mut seating);
        }
        result
    }

    /// They start under the lock, so that they join the server's queue in the order of the requests.
    fn start_keepers(self: &Arc<Self>, seating: &mut Seating) {
        for (orders, earlier) in seating.unstarted.drain(..) {
            // A keeper ends with its seat, which closes when nobody holds it or waits for it.
            background::spawn(keeper::keep(self.clone(), orders, earlier)).detach();
        }
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        // A new gate may have taken the address already.
        GATES.remove_if(&self.address, |_, gate| gate.strong_count() == 0);
    }
}
