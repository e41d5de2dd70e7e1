//! The servers and the worker processes, and the harm that is done to them.

mod schedule;

use std::time::{Duration, Instant};

use futures::future::join_all;
use tokio::io::AsyncWriteExt;
use tokio::sync::Mutex;
use tokio::time::sleep;
use zookeeper_testkit::{Direction, Ensemble, Op, Proxy, Request};

pub(super) use self::schedule::{Blow, steps};
use super::history::{Event, Fault, Journal, now};
use super::traffic::Orders;
use crate::support::Child;

pub(super) struct Cluster {
    pub(super) ensemble: Ensemble,
    pub(super) workers: Vec<Worker>,
}

/// A process that takes locks, with a proxy of its own in front of each server.
pub(super) struct Worker {
    role: String,
    proxies: Vec<Proxy>,
    pub(super) child: Mutex<Child>,
}

impl Cluster {
    /// Strikes each blow once `aim` at its victim has resolved, and returns when all have ended.
    pub(super) async fn suffer(&self, step: &[Blow], aim: impl AsyncFn(usize), journal: &Journal) {
        let strike = async |&blow: &Blow| {
            sleep(blow.delay).await;
            aim(blow.victim).await;
            let from = now();
            let victim = self.strike(blow).await;
            journal.record(Event::Fault { kind: blow.kind, victim, from, until: now() });
        };
        join_all(step.iter().map(strike)).await;
        self.ensemble.wait_until_serving().await;
    }

    /// Returns the number of the member or process that was hit.
    async fn strike(&self, Blow { kind, victim, length, .. }: Blow) -> usize {
        let ensemble = &self.ensemble;
        let members = match kind {
            Fault::KillLeader | Fault::PauseLeader | Fault::IsolateLeader => {
                vec![ensemble.leader().await]
            }
            Fault::KillFollower | Fault::IsolateFollower => {
                vec![(ensemble.leader().await + 1 + victim) % 3]
            }
            Fault::KillQuorum => {
                let leader = ensemble.leader().await;
                vec![leader, (leader + 1 + victim) % 3]
            }
            _ => {
                self.workers[victim].suffer(kind, length).await;
                return victim;
            }
        };
        match kind {
            Fault::PauseLeader => {
                ensemble.server(members[0]).pause();
                sleep(length).await;
                ensemble.server(members[0]).resume();
            }
            Fault::IsolateLeader | Fault::IsolateFollower => {
                ensemble.isolate(members[0]);
                // The members take longer than a session timeout to notice.
                sleep(2 * length).await;
                ensemble.heal();
            }
            _ => {
                join_all(members.iter().map(|&member| ensemble.stop(member))).await;
                sleep(length).await;
                join_all(members.iter().map(|&member| ensemble.server(member).restart())).await;
            }
        }
        members[0]
    }
}

impl Worker {
    /// Starts a process on the `orders` that are made from its connect string.
    pub(super) async fn start(ensemble: &Ensemble, orders: impl FnOnce(String) -> Orders) -> Self {
        let servers = ensemble.servers().iter();
        let proxies = join_all(servers.map(|server| Proxy::start(server.address()))).await;
        proxies.iter().for_each(|proxy| proxy.keep_requests(0));
        let hosts: Vec<_> = proxies.iter().map(Proxy::connect_string).collect();
        let role = serde_json::to_string(&orders(hosts.join(","))).unwrap();
        Self { child: Mutex::new(Child::start(&role)), role, proxies }
    }

    /// Tells the process to move on to its next stage.
    pub(super) async fn prompt(&self) {
        let mut child = self.child.lock().await;
        child.process.stdin.as_mut().unwrap().write_all(b"\n").await.unwrap();
    }

    /// Waits for the process to end well.
    pub(super) async fn passes(self) {
        self.child.into_inner().passes().await;
    }

    async fn suffer(&self, kind: Fault, length: Duration) {
        let mut child = self.child.lock().await;
        match kind {
            Fault::BlackHole => self.cut(|proxy| proxy.swallow(Direction::Both), length).await,
            Fault::DropRequests => self.cut(|proxy| proxy.swallow(Direction::Requests), length).await,
            Fault::DropReplies => self.cut(|proxy| proxy.swallow(Direction::Replies), length).await,
            Fault::Stall => self.cut(Proxy::stall, length).await,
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
