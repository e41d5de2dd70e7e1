//! Which faults strike, whom, and for how long. It follows from the seed alone.

use std::time::Duration;

use fastrand::Rng;

use crate::chaos::checker::Setup;
use crate::chaos::history::Fault::{self, *};

const OF_SERVERS: [Fault; 7] =
    [KillLeader, KillFollower, KillQuorum, PauseLeader, IsolateLeader, IsolateFollower, StallFollower];
const OF_CLIENTS: [Fault; 11] = [
    BlackHole,
    DropRequests,
    DropReplies,
    Stall,
    NarrowLink,
    SlowClient,
    Reset,
    LoseWrites,
    Expire,
    StopClient,
    KillClient,
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::chaos) struct Blow {
    pub(in crate::chaos) kind: Fault,
    /// A process. For a fault of servers it also chooses among the followers.
    pub(in crate::chaos) victim: usize,
    /// From the start of its step.
    pub(in crate::chaos) delay: Duration,
    pub(in crate::chaos) length: Duration,
}

impl Blow {
    /// Whether it replaces a process, and so would hide how much memory that had gathered.
    pub(in crate::chaos) fn kills(&self) -> bool {
        matches!(self.kind, KillLeader | KillFollower | KillQuorum | KillClient)
    }
}

/// The steps of a round, which take a little over a minute and include every kind of fault. In each, two processes
/// are struck together, and two times in three the servers as well.
///
/// The servers are sometimes spared because a new leader gives every session a fresh timeout, and it takes
/// sessions that expire to test a lease.
pub(in crate::chaos) fn steps(seed: u64, setup: &Setup) -> impl Iterator<Item = Vec<Blow>> + use<> {
    let Setup { processes, session_timeout, .. } = *setup;
    let mut rng = Rng::with_seed(seed);
    let (mut servers, mut clients) = (deal(rng.fork(), &OF_SERVERS), deal(rng.fork(), &OF_CLIENTS));
    (0..OF_CLIENTS.len()).map(move |step| {
        let first = rng.usize(..processes);
        let victims = [first, (first + rng.usize(1..processes)) % processes, rng.usize(..2)];
        let kinds = clients.by_ref().take(2).chain(servers.by_ref().take(usize::from(step % 3 > 0)));
        let blow = |(kind, victim)| {
            // In hundredths of the timeout: the lease survives, the lease may end, the session expires.
            let range = [2..30, 30..110, 110..150, 110..190][rng.usize(..4)].clone();
            let length = session_timeout * rng.u32(range) / 100;
            Blow { kind, victim, delay: Duration::from_millis(rng.u64(..400)), length }
        };
        kinds.zip(victims).map(blow).collect()
    })
}

/// Deals shuffled packs, so that no kind is left out.
fn deal(mut rng: Rng, kinds: &'static [Fault]) -> impl Iterator<Item = Fault> {
    let pack = move || {
        let mut pack = kinds.to_vec();
        rng.shuffle(&mut pack);
        pack
    };
    std::iter::repeat_with(pack).flatten()
}

#[test]
fn a_seed_fixes_a_schedule_that_has_every_fault() {
    let schedule = |seed| steps(seed, &crate::chaos::setup()).collect::<Vec<_>>();
    for seed in 0..50 {
        let steps = schedule(seed);
        assert_eq!(steps, schedule(seed));
        assert_ne!(steps, schedule(seed + 1));
        assert!(steps.iter().all(|step| step[0].victim != step[1].victim));
        for kind in OF_SERVERS.into_iter().chain(OF_CLIENTS) {
            assert!(steps.iter().flatten().any(|blow| blow.kind == kind), "no {kind:?}");
        }
    }
}
