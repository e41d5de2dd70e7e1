//! Both barriers. Nobody passes one too early, and everybody passes once it is open.

use std::cell::RefCell;
use std::time::Duration;

use world::ensemble::inspect;
use world::machine::{Moment, after, now, sleep, up_to};
use zookeeper_recipes::{DistributedBarrier, DistributedDoubleBarrier, Error, Result};

use super::{NAMESPACE, Turn};
use crate::checks;
use crate::plan::one_in;

const GATE: &str = "/barriers/gate";

/// One use of a double barrier. Each has a path of its own, and just enough members.
#[derive(Clone, Copy)]
struct Round {
    began: Moment,
    arrivals: usize,
    last_arrival: Moment,
    /// The members that have entered, and not begun to leave.
    working: usize,
    /// Whether a member may give up or dawdle.
    is_disturbed: bool,
}

thread_local! {
    static ROUNDS: RefCell<Vec<Round>> = const { RefCell::new(Vec::new()) };
}

pub async fn single(turn: &Turn) -> Result<()> {
    let barrier = DistributedBarrier::new(turn.client(), GATE)?;
    let setting = || inspect::node(&[NAMESPACE, GATE].concat()).map(|(_, stat)| stat.czxid);
    if one_in(2) {
        barrier.set().await?;
    }
    let (began, set_before) = (now(), setting());
    let wait =
        async { if one_in(3) { barrier.wait_timeout(turn.limit()).await } else { barrier.wait().await } };
    let remove = async {
        loop {
            sleep(up_to(Duration::from_millis(20))).await;
            barrier.remove().await?;
        }
    };
    tokio::select! {
        result = wait => result?,
        result = remove => return result,
    }
    if set_before.is_some() && setting() == set_before {
        checks::violation(format!("a wait that began at {began} ns passed a barrier that was set all along"));
    }
    Ok(())
}

pub async fn double(turn: &Turn) -> Result<()> {
    let (members, has_limits) = (turn.plan().processes.min(3), one_in(8));
    let number = join_round(members, turn.is_disturbed || has_limits);
    let mut barrier = DistributedDoubleBarrier::new(turn.client(), &format!("/barriers/{number}"), members)?;
    let take_part = async {
        if has_limits {
            barrier.enter_timeout(turn.limit()).await?
        } else {
            barrier.enter().await?
        }
        if round(number, |round| round.arrivals) < members {
            checks::violation(format!("double barrier {number} opened for too few"));
        }
        round(number, |round| round.working += 1);
        sleep(up_to(turn.plan().work)).await;
        round(number, |round| round.working -= 1);
        if has_limits {
            barrier.leave_timeout(turn.limit()).await?
        } else {
            barrier.leave().await?
        }
        if round(number, |round| round.is_orderly() && round.working > 0) {
            checks::violation(format!("a member left double barrier {number} while another was at work"));
        }
        Ok(())
    };
    let result = tokio::select! {
        result = take_part => result,
        error = give_up(turn, number, members) => Err(error),
    };
    // A session can be full long after the fault that lost the replies to its creates.
    round(number, |round| round.is_disturbed |= matches!(result, Err(Error::SessionFull { .. })));
    result
}

/// A round that has lost a member never ends. Any other must.
async fn give_up(turn: &Turn, number: usize, members: usize) -> Error {
    let patience = turn.plan().session_timeout;
    loop {
        sleep(up_to(patience)).await;
        let round = round(number, |round| *round);
        if !round.is_orderly() || (turn.worker.stop.is_raised() && round.arrivals < members) {
            break;
        } else if round.arrivals == members && after(round.last_arrival, patience) < now() {
            checks::violation(format!("double barrier {number} is stuck"));
            break;
        }
    }
    round(number, |round| round.is_disturbed = true);
    Error::Timeout { path: number.to_string() }
}

fn join_round(members: usize, is_disturbed: bool) -> usize {
    ROUNDS.with_borrow_mut(|rounds| {
        if rounds.last().is_none_or(|round| round.arrivals == members) {
            rounds.push(Round { began: now(), arrivals: 0, last_arrival: 0, working: 0, is_disturbed });
        }
        let round = rounds.last_mut().unwrap();
        (round.arrivals, round.last_arrival) = (round.arrivals + 1, now());
        round.is_disturbed |= is_disturbed;
        rounds.len() - 1
    })
}

fn round<T>(number: usize, f: impl FnOnce(&mut Round) -> T) -> T {
    ROUNDS.with_borrow_mut(|rounds| f(&mut rounds[number]))
}

impl Round {
    /// Whether every member has kept its session and its pace.
    fn is_orderly(&self) -> bool {
        !self.is_disturbed && checks::is_calm_since(self.began)
    }
}

pub fn reset() {
    ROUNDS.take();
}
