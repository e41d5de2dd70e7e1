//! The figures that are drawn from histories.

use crate::history::{Cycle, History};
use crate::units;
use crate::workload::Workload;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Figure {
    /// Cycles a second. Its tail is that of the wait.
    Rate,
    /// From asking to the grant, or to the reply.
    Wait,
    /// The wait of the last client.
    LoneWait,
    /// From a release to the next grant.
    HandOver,
    /// One nested acquire and release, averaged over a hold.
    Nested,
    /// Allocations for each nested acquire and release, in the worst hold.
    Allocations,
    /// The heap that a cache keeps.
    Memory,
}

/// One contender's figure over all rounds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Summary {
    /// The median of the rounds' figures.
    pub(crate) median: f64,
    /// The 99th percentile of the times of all rounds together.
    pub(crate) p99: Option<f64>,
}

impl Figure {
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Rate => "cycles/s",
            Self::Wait => "wait",
            Self::LoneWait => "lone client's wait",
            Self::HandOver => "release to next grant",
            Self::Nested => "time",
            Self::Allocations => "allocations",
            Self::Memory => "memory",
        }
    }

    pub(crate) fn format(self, value: f64) -> String {
        match self {
            Self::Rate => units::count(value),
            Self::Allocations => value.to_string(),
            Self::Memory => units::bytes(value),
            _ => units::nanos(value),
        }
    }

    /// How many times better `ours` is than `theirs`.
    pub(crate) fn ratio(self, ours: f64, theirs: f64) -> f64 {
        if self == Self::Rate { ours / theirs } else { theirs / ours }
    }

    pub(crate) fn summarize(self, workload: &Workload, rounds: &[History]) -> Summary {
        let of_round = |history: &History| match self {
            Self::Rate => history.rate(),
            Self::Allocations => percentile(self.samples(workload, history), 100),
            _ => percentile(self.samples(workload, history), 50),
        };
        let is_timed = !matches!(self, Self::Allocations | Self::Memory);
        let pooled = rounds.iter().flat_map(|history| self.samples(workload, history));
        Summary {
            median: percentile(rounds.iter().map(of_round).collect(), 50),
            p99: is_timed.then(|| percentile(pooled.collect(), 99)),
        }
    }

    fn samples(self, workload: &Workload, history: &History) -> Vec<f64> {
        let cycles = history.cycles();
        let wait = |cycle: &Cycle| (cycle.granted - cycle.asked) as f64;
        let nested = f64::from(workload.nested);
        let is_lone = |cycle: &&Cycle| cycle.client as usize == workload.tasks.len() - 1;
        match self {
            Self::Rate | Self::Wait => cycles.iter().map(wait).collect(),
            Self::LoneWait => cycles.iter().filter(is_lone).map(wait).collect(),
            Self::HandOver => {
                cycles.windows(2).map(|pair| (pair[1].granted - pair[0].released) as f64).collect()
            }
            Self::Nested => cycles.iter().map(|cycle| held(cycle) / nested).collect(),
            Self::Allocations => cycles.iter().map(|cycle| cycle.outcome as f64 / nested).collect(),
            Self::Memory => cycles.iter().map(|cycle| cycle.outcome as f64).collect(),
        }
    }
}

/// How long a contender really held, in nanoseconds.
pub(crate) fn median_hold(rounds: &[History]) -> f64 {
    percentile(rounds.iter().flat_map(History::cycles).map(held).collect(), 50)
}

fn held(cycle: &Cycle) -> f64 {
    (cycle.released - cycle.granted) as f64
}

/// The least sample that `percent` of all samples do not exceed.
fn percentile(mut samples: Vec<f64>, percent: usize) -> f64 {
    match (samples.len() * percent).div_ceil(100).checked_sub(1) {
        Some(rank) => *samples.select_nth_unstable_by(rank, f64::total_cmp).1,
        None => f64::NAN,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workload::Recipe;

    #[test]
    fn figures_are_those_of_the_recorded_times() {
        let workload = Recipe::Mutex.by(2, 1);
        let text = "0,0,0,0,100,200,0 0,0,0,210,900,1000,0 1,0,0,50,230,600,0";
        let rounds = [History::parse(&workload, text).unwrap()];
        let summary = |figure: Figure| figure.summarize(&workload, &rounds);
        assert_eq!(summary(Figure::Rate), Summary { median: 3e6, p99: Some(690.0) });
        assert_eq!(summary(Figure::Wait).median, 180.0);
        assert_eq!(summary(Figure::LoneWait).p99, Some(180.0));
        assert_eq!(summary(Figure::HandOver), Summary { median: 30.0, p99: Some(300.0) });
        assert_eq!(median_hold(&rounds), 100.0);
    }

    #[test]
    fn a_ratio_above_one_is_always_in_our_favour() {
        assert_eq!(Figure::Rate.ratio(200.0, 100.0), 2.0);
        assert_eq!(Figure::Wait.ratio(100.0, 200.0), 2.0);
    }
}
