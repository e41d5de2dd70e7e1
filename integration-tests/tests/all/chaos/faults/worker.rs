//! A worker process, and the faults of its own network.

use std::time::{Duration, Instant};

use futures::future::join_all;
use tokio::io::AsyncWriteExt;
use tokio::sync::Mutex;
use tokio::time::sleep;
use zookeeper_testkit::{Direction, Ensemble, Op, Proxy, Request};

use crate::chaos::history::Fault;
use crate::chaos::traffic::Orders;
use crate::support::Child;

/// A small part of what a worker would use, in bytes a second.
const NARROW: usize = 4000;

/// A process that takes locks, with a proxy of its own in front of each server.
pub(in crate::chaos) struct Worker {
    role: String,
    session_timeout: Duration,
    proxies: Vec<Proxy>,
    /// Locked for as long as a fault strikes it.
    pub(in crate::chaos) child: Mutex<Child>,
}

impl Worker {
    /// Starts a process on the `orders` that are made from its connect string.
    pub(in crate::chaos) async fn start(ensemble: &Ensemble, orders: impl FnOnce(String) -> Orders) -> Self {
        let servers = ensemble.servers().iter();
        let proxies = join_all(servers.map(|server| Proxy::start(server.address()))).await;
        proxies.iter().for_each(|proxy| proxy.keep_requests(0));
        let hosts: Vec<_> = proxies.iter().map(Proxy::connect_string).collect();
        let orders = orders(hosts.join(","));
        let (role, session_timeout) = (serde_json::to_string(&orders).unwrap(), orders.setup.session_timeout);
        Self { child: Mutex::new(Child::start(&role)), role, session_timeout, proxies }
    }

    /// Tells the process to move on to its next stage.
    pub(in crate::chaos) async fn prompt(&self) {
        let mut child = self.child.lock().await;
        child.process.stdin.as_mut().unwrap().write_all(b"\n").await.unwrap();
    }

    /// Waits for the process to end well.
    pub(in crate::chaos) async fn passes(self) {
        self.child.into_inner().passes().await;
    }

    /// Ends [`Fault::SlowClient`].
    pub(in crate::chaos) fn speed_up(&self) {
        self.proxies.iter().for_each(|proxy| proxy.delay(Duration::ZERO));
    }

    /// Has the process leave a handshake in `member`, which is stalled. When that wakes, the handshake makes it
    /// the session's owner again, and the writes that were left in it can commit late.
    pub(super) async fn call_on(&self, member: usize) {
        let Ok(_unharmed) = self.child.try_lock() else { return };
        let others = || self.proxies.iter().enumerate().filter(|&(other, _)| other != member);
        others().for_each(|(_, proxy)| proxy.refuse());
        self.proxies[member].disconnect();
        sleep(self.session_timeout / 30).await;
        others().for_each(|(_, proxy)| proxy.heal());
    }

    pub(super) async fn suffer(&self, kind: Fault, length: Duration) {
        let mut child = self.child.lock().await;
        match kind {
            Fault::BlackHole => self.cut(|proxy| proxy.swallow(Direction::Both), length).await,
            Fault::DropRequests => self.cut(|proxy| proxy.swallow(Direction::Requests), length).await,
            Fault::DropReplies => self.cut(|proxy| proxy.swallow(Direction::Replies), length).await,
            Fault::Stall => self.cut(Proxy::stall, length).await,
            Fault::NarrowLink => self.cut(|proxy| proxy.throttle(NARROW), length).await,
            Fault::SlowClient => {
                // A round trip of T/6 keeps a session alive, but is too slow to earn a lease.
                self.proxies.iter().for_each(|proxy| proxy.delay(self.session_timeout / 12));
                sleep(length).await;
            }
            Fault::Reset => {
                for _ in 0..10 {
                    self.cut(Proxy::reset, length / 10).await;
                }
            }
            Fault::LoseWrites => self.cut(|proxy| lose_writes(proxy, length), length).await,
            Fault::Expire => {
                // Otherwise the client could take its session back through another server.
                self.proxies.iter().for_each(Proxy::refuse);
                self.proxies.iter().for_each(Proxy::reset);
                for proxy in &self.proxies {
                    proxy.expire_sessions().await;
                }
                // For a while it does not hear of it, and goes on trusting its locks.
                self.cut(Proxy::refuse, length / 4).await;
            }
            Fault::StopClient => {
                child.signal("STOP");
                sleep(length).await;
                child.signal("CONT");
            }
            Fault::KillClient => {
                child.process.kill().await.unwrap();
                sleep(length / 2).await;
                *child = Child::start(&self.role);
            }
            _ => unreachable!("{kind:?} is a fault of servers"),
        }
    }

    async fn cut(&self, harm: impl Fn(&Proxy), length: Duration) {
        self.proxies.iter().for_each(harm);
        sleep(length).await;
        self.proxies.iter().for_each(Proxy::heal);
    }
}

/// Resets connections at the worst moments: with a write on its way, or applied and not yet answered.
fn lose_writes(proxy: &Proxy, length: Duration) {
    let end = Instant::now() + length;
    for op in [Op::Create, Op::Delete, Op::SetData] {
        let wants = move |request: &Request| request.has(op) && Instant::now() < end;
        proxy.lose_reply(wants);
        proxy.lose_request(wants);
    }
}
