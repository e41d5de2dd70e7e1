//! What is known of one session's health, and the timing that follows from it.
//!
//! With T the session timeout: a committed write that is worth `s` (see `contact`) shows that the leader
//! has heard of the session no earlier than `s - T/4`. So nobody else is granted before `s + 3T/4`, and a
//! lease to `s + 8T/15` leaves over T/5 of warning. It is renewed when it is about T/20 old, which leaves
//! room to sit out T/3 and then reconnect.
//!
//! Only a write proves this. A follower without a quorum answers pings and reads, and a leader that is
//! cut off answers `sync` too.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;

use super::Lease;
use super::contact::Contact;
use super::ledger::Ledger;
use crate::LossCause;
use crate::background::{Signal, sleep};
use crate::platform::clock::{self, Moment};
use crate::platform::zk::SessionInfo;

pub(crate) struct Vitals {
    pub(crate) info: SessionInfo,
    /// As the server granted it.
    pub(crate) timeout: Duration,
    pub(crate) ended: Signal,
    pub(crate) ledger: Ledger,
    /// `None` once there are to be no more.
    lease: Mutex<Option<Lease>>,
    contact: Mutex<Contact>,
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
            ledger: Ledger::default(),
            lease: Mutex::new(Some(Lease::new(clock::after(sent, lease_length(timeout))))),
            contact: Mutex::new(Contact::new(timeout, sent)),
            keepers: AtomicUsize::new(0),
            unkept: Notify::new(),
        }
    }

    /// How long a holder has to stop, once told.
    pub(crate) fn grace(&self) -> Duration {
        self.timeout / 5
    }

    /// How often to ask whether a heartbeat is due.
    pub(crate) fn tick(&self) -> Duration {
        self.timeout / 40
    }

    pub(super) fn heartbeat(&self) -> Option<Heartbeat> {
        let interval = self.timeout / 20;
        if self.keepers.load(SeqCst) > 0 {
            self.lease_younger_than(interval).is_none().then_some(Heartbeat::Prove)
        } else {
            (self.silence() >= interval).then_some(Heartbeat::Touch)
        }
    }

    /// The lease, if less than `age` of it has been used up.
    pub(crate) fn lease_younger_than(&self, age: Duration) -> Option<Lease> {
        self.lease()
            .filter(|lease| lease.remaining().is_some_and(|left| left + age > lease_length(self.timeout)))
    }

    pub(super) fn lease(&self) -> Option<Lease> {
        self.lease.lock().unwrap().clone().filter(Lease::is_valid)
    }

    pub(super) fn attach(&self, dialed: Moment) {
        self.contact.lock().unwrap().attach(dialed);
    }

    /// Notes an answer to a request that was sent at `sent`, and returns its worth.
    pub(super) fn touch(&self, sent: Moment) -> Moment {
        self.contact.lock().unwrap().answer(sent, clock::now())
    }

    pub(super) fn prove(&self, sent: Moment) {
        let until = clock::after(self.touch(sent), lease_length(self.timeout));
        if let Some(lease) = self.lease.lock().unwrap().as_mut()
            && !lease.extend(until)
        {
            *lease = Lease::new(until);
        }
    }

    fn silence(&self) -> Duration {
        clock::since(self.contact.lock().unwrap().heard())
    }

    /// Ends each lease on time, and resolves once the servers have been silent for the whole timeout.
    pub(super) async fn overdue(&self) {
        while self.silence() < self.timeout {
            let remaining = self.lease().and_then(|lease| lease.remaining());
            sleep(remaining.map_or(self.tick(), |remaining| remaining.min(self.tick()))).await;
        }
    }

    pub(super) fn end_leases(&self, cause: LossCause) {
        let lease = self.lease.lock().unwrap().take();
        if let Some(lease) = lease {
            lease.end(cause);
        }
    }

    /// Resolves once nobody needs the lease.
    pub(super) async fn unkept(&self) {
        while self.keepers.load(SeqCst) > 0 {
            self.unkept.notified().await;
        }
    }
}

fn lease_length(timeout: Duration) -> Duration {
    timeout * 8 / 15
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
