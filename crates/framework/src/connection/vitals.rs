//! What is known of one session's health, and the timing that follows from it.
//!
//! With T the session timeout: when a write sent at `s` commits, the leader has heard of the session no
//! earlier than `s - T/4`, since followers report activity every half tick and T is at least two ticks.
//! So nobody else is granted before `s + 3T/4`, and a lease to `s + 8T/15` leaves over T/5 of warning.
//! It is renewed when it is about T/20 old, which leaves room to sit out T/3 and then reconnect.
//!
//! Only a write proves this. A follower without a quorum answers pings and reads, and a leader that is
//! cut off answers `sync` too.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;
use zookeeper_client::SessionInfo;

use super::Lease;
use super::clock::{self, Moment};
use crate::background::{Signal, sleep};

pub(crate) struct Vitals {
    pub(crate) info: SessionInfo,
    /// As the server granted it.
    pub(crate) timeout: Duration,
    pub(crate) ended: Signal,
    /// `None` once there are to be no more.
    lease: Mutex<Option<Lease>>,
    /// When the last write that committed was sent.
    proved: AtomicU64,
    /// When the last answered write or heartbeat was sent.
    heard: AtomicU64,
    keepers: AtomicUsize,
    unkept: Notify,
}

/// The request that a session is due to send.
pub(super) enum Heartbeat {
    /// A write, which renews the lease.
    Prove,
    /// A `sync`, which costs the servers no disk write.
    Touch,
}

impl Vitals {
    /// Opening a session is itself a write, which was sent at `sent`.
    pub(super) fn new(info: SessionInfo, timeout: Duration, sent: Moment) -> Self {
        Self {
            info,
            timeout,
            ended: Signal::default(),
            lease: Mutex::new(Some(Lease::new(lease_end(sent, timeout)))),
            proved: AtomicU64::new(sent),
            heard: AtomicU64::new(sent),
            keepers: AtomicUsize::new(0),
            unkept: Notify::new(),
        }
    }

    /// How long a holder has to stop, once told.
    pub(crate) fn grace(&self) -> Duration {
        self.timeout / 5
    }

    /// How often to ask whether a heartbeat is due.
    pub(super) fn tick(&self) -> Duration {
        self.timeout / 40
    }

    pub(super) fn heartbeat(&self) -> Option<Heartbeat> {
        if self.keepers.load(SeqCst) > 0 {
            (clock::since(self.proved.load(SeqCst)) >= self.timeout / 20)
                .then_some(Heartbeat::Prove)
        } else {
            (clock::since(self.heard.load(SeqCst)) >= self.timeout / 12).then_some(Heartbeat::Touch)
        }
    }

    /// Whether the lease is young enough for a new holder to sit out an outage on.
    pub(crate) fn is_fresh(&self) -> bool {
        clock::since(self.proved.load(SeqCst)) < self.timeout / 12
    }

    pub(crate) fn lease(&self) -> Option<Lease> {
        self.lease.lock().unwrap().clone().filter(Lease::is_valid)
    }

    pub(super) fn touch(&self, sent: Moment) {
        self.heard.fetch_max(sent, SeqCst);
    }

    pub(super) fn prove(&self, sent: Moment) {
        let until = lease_end(sent, self.timeout);
        if let Some(lease) = self.lease.lock().unwrap().as_mut()
            && !lease.extend(until)
        {
            *lease = Lease::new(until);
        }
        self.proved.fetch_max(sent, SeqCst);
        self.touch(sent);
    }

    /// Ends each lease on time, and resolves once the servers have been silent for the whole timeout.
    pub(super) async fn overdue(&self) {
        while clock::since(self.heard.load(SeqCst)) < self.timeout {
            let remaining = self.lease().and_then(|lease| lease.remaining());
            sleep(remaining.map_or(self.tick(), |remaining| remaining.min(self.tick()))).await;
        }
    }

    pub(super) fn end_leases(&self) {
        if let Some(lease) = self.lease.lock().unwrap().take() {
            lease.end();
        }
    }

    /// Resolves once nobody needs the lease.
    pub(super) async fn unkept(&self) {
        while self.keepers.load(SeqCst) > 0 {
            self.unkept.notified().await;
        }
    }
}

fn lease_end(sent: Moment, timeout: Duration) -> Moment {
    clock::after(sent, timeout * 8 / 15)
}

/// While one of these lives, its session's [`Lease`] is renewed, and a closing client waits for it.
#[must_use]
pub struct LeaseKeeper(Arc<Vitals>);

impl LeaseKeeper {
    pub(crate) fn new(session: Arc<Vitals>) -> Self {
        session.keepers.fetch_add(1, SeqCst);
        Self(session)
    }
}

impl Drop for LeaseKeeper {
    fn drop(&mut self) {
        if self.0.keepers.fetch_sub(1, SeqCst) == 1 {
            self.0.unkept.notify_one();
        }
    }
}
