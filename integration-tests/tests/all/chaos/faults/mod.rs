//! The servers and the worker processes, and the harm that is done to them.

mod schedule;
mod worker;

use futures::future::join_all;
use tokio::time::sleep;
use zookeeper_testkit::Ensemble;

pub(super) use self::schedule::{Blow, steps};
pub(super) use self::worker::Worker;
use super::history::{Event, Fault, Journal, now};

pub(super) struct Cluster {
    pub(super) ensemble: Ensemble,
    pub(super) workers: Vec<Worker>,
}

impl Cluster {
    /// Strikes each blow once `aim` at its victim has resolved, and returns when all have ended. A slow
    /// client stays slow.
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
            Fault::KillFollower | Fault::IsolateFollower | Fault::StallFollower => {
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
            Fault::StallFollower => {
                ensemble.server(members[0]).pause();
                sleep(length / 8).await;
                let calls = join_all(self.workers.iter().map(|worker| worker.call_on(members[0])));
                tokio::join!(calls, sleep(length * 7 / 8));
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
