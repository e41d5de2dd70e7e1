//! A job that may start only once in each period, by the leader's clock.

use world::ensemble::inspect;
use zookeeper_recipes::{AtMostEvery, JobOutcome, Result};

use super::{NAMESPACE, Turn};
use crate::checker::events::Mode;
use crate::checks;

pub async fn job(turn: &Turn) -> Result<()> {
    let period = turn.plan().beat * 3 / 2;
    let last_start = || inspect::node(&[NAMESPACE, "/jobs/report%last-run"].concat()).map(|(_, stat)| stat);
    let earlier = last_start().filter(|stat| stat.version > 0);
    let job = |hold| async move {
        let ours = last_start().expect("a start is recorded").mtime;
        if earlier.is_some_and(|earlier| ours - earlier.mtime < period.as_millis() as i64) {
            checks::violation(format!("a job started at {ours} ms, too soon after {earlier:?}"));
        }
        let _witness = turn.witness(&hold, Mode::Exclusive);
        world::machine::sleep(turn.plan().work).await;
    };
    if let JobOutcome::Busy = AtMostEvery::new(turn.client(), "/jobs/report", period)?.run(job).await? {
        checks::count("jobs skipped as busy", 1);
    }
    Ok(())
}
