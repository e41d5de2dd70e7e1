//! What is known of one session's health, and the timing that follows from it.
//!
//! With T the session timeout: a committed write shows that the leader has heard of the session since some
//! moment (see `contact`). Nobody else is granted until T after that, so a lease that runs for 47T/60 from it
//! leaves over T/5 of warning. It is renewed when it is about T/20 old.
//!
//! Only a write proves this. A follower without a quorum answers pings and reads, and a leader that is
//! cut off answers `sync` too.

use std::net::SocketAddr;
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

pub(crate) struct SessionHealth {
    pub(crate) info: SessionInfo,
    /// As the server granted it.
    pub(crate) timeout: Duration,
    pub(crate) ended: Signal,
    /// Raised once anyone has needed a lease.
    pub(crate) lease_wanted: Signal,
    /// The server that last showed its tick.
    tick_known_of: Mutex<Option<SocketAddr>>,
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

impl SessionHealth {
    /// Opening a session is itself a write, which was sent at `sent`.
    pub(super) fn new(info: SessionInfo, timeout: Duration, sent: Moment) -> Self {
        let mut contact = Contact::new(timeout, sent);
        let lease = Lease::new(clock::after(contact.answer(sent, sent), lease_length(timeout)));
        Self {
            info,
            timeout,
            ended: Signal::default(),
            lease_wanted: Signal::default(),
            tick_known_of: Mutex::default(),
            ledger: Ledger::default(),
            lease: Mutex::new(Some(lease)),
            contact: Mutex::new(contact),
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
            // A lease that the handshake earned can look young for long, but a silence would spoil the next.
            (self.lease_younger_than(interval).is_none() || self.silence() >= interval)
                .then_some(Heartbeat::Prove)
        } else {
            (self.silence() >= interval).then_some(Heartbeat::Touch)
        }
    }

    /// The lease, if it is young enough for its holder to sit out the outage that the manual promises.
    pub(crate) fn fresh_lease(&self) -> Option<Lease> {
        self.lease_younger_than(self.timeout / 12).filter(|_| self.are_renewals_quick_enough())
    }

    /// The lease, if it can be expected to last until it is renewed, and the renewals to keep it up.
    pub(crate) fn usable_lease(&self) -> Option<Lease> {
        let enough = (self.timeout / 5).min(self.full_lease() / 2);
        let lease = self.lease().filter(|lease| lease.remaining().is_some_and(|left| left > enough));
        lease.filter(|_| self.are_renewals_quick_enough())
    }

    /// What is left of a lease does not show this. It may be from the handshake, from quicker times, or from two
    /// renewals that happened to overlap.
    fn are_renewals_quick_enough(&self) -> bool {
        self.contact.lock().unwrap().oldest_proof(self.tick()) < lease_length(self.timeout)
    }

    /// For how long after a pause writes can earn too little for a usable lease.
    pub(crate) fn recovery_time(&self) -> Duration {
        self.contact.lock().unwrap().usual_lag() + self.timeout / 8
    }

    fn lease_younger_than(&self, age: Duration) -> Option<Lease> {
        self.lease().filter(|lease| lease.remaining().is_some_and(|left| left + age > self.full_lease()))
    }

    /// What a write usually earns.
    fn full_lease(&self) -> Duration {
        lease_length(self.timeout) - self.contact.lock().unwrap().usual_lag()
    }

    pub(super) fn rule_out_observers(&self) {
        self.contact.lock().unwrap().rule_out_observers();
    }

    pub(super) fn limit_tick(&self, server: SocketAddr, tick: Duration) {
        *self.tick_known_of.lock().unwrap() = Some(server);
        self.contact.lock().unwrap().limit_tick(tick);
    }

    pub(super) fn is_tick_known(&self, server: SocketAddr) -> bool {
        *self.tick_known_of.lock().unwrap() == Some(server)
    }

    pub(super) fn lease(&self) -> Option<Lease> {
        self.lease.lock().unwrap().clone().filter(Lease::is_valid)
    }

    pub(super) fn attach(&self, dialed: Moment) {
        self.contact.lock().unwrap().attach(dialed);
    }

    /// Notes an answer to a request that was sent at `sent`. If it was a write, the leader has heard of
    /// the session since the moment returned.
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

/// Counted from when the leader last heard of the session.
fn lease_length(timeout: Duration) -> Duration {
    timeout * 47 / 60
}

/// While one of these lives, its session's [`Lease`] is renewed, and a closing client waits for it.
#[must_use]
pub struct LeaseKeeper(Arc<SessionHealth>);

impl LeaseKeeper {
    pub(crate) fn new(session: Arc<SessionHealth>) -> Self {
        session.lease_wanted.raise();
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
