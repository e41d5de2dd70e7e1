//! What a run recorded, and the check that the recipe kept its promise.

use std::ops::Range;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::workload::{Recipe, Workload};

/// One pass of one task through a recipe. Times are nanoseconds on the one clock of the run.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cycle {
    pub(crate) client: u64,
    pub(crate) lock: u64,
    /// Whether it took a read lock.
    pub(crate) shared: bool,
    pub(crate) asked: u64,
    pub(crate) granted: u64,
    /// Read just before the release.
    pub(crate) released: u64,
    /// A counter's new value, a cache's bytes, or the allocations of the nested acquires.
    pub(crate) outcome: u64,
}

impl FromStr for Cycle {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let fields = text.split(',').map(str::parse).collect::<Result<Vec<u64>, _>>();
        let Ok(&[client, lock, shared, asked, granted, released, outcome]) = fields.as_deref() else {
            bail!("not a cycle: {text:?}");
        };
        Ok(Self { client, lock, shared: shared == 1, asked, granted, released, outcome })
    }
}

/// The cycles of one run, checked, and in the order of their grants.
pub(crate) struct History {
    cycles: Vec<Cycle>,
    /// The time that counts.
    span: Range<u64>,
}

impl History {
    /// Fails if the cycles show that the recipe is broken.
    pub(crate) fn check(workload: &Workload, mut cycles: Vec<Cycle>) -> Result<Self> {
        ensure!(!cycles.is_empty(), "no cycle was recorded");
        match workload.recipe {
            Recipe::Counter => check_increments(&mut cycles)?,
            Recipe::Cache | Recipe::Node(_) => {}
            _ => check_exclusion(&mut cycles, workload.permits).context("mutual exclusion is broken")?,
        }
        cycles.sort_unstable_by_key(|cycle| cycle.granted);
        let start = cycles.iter().map(|cycle| cycle.asked).min().unwrap_or(0);
        let end = cycles.iter().map(|cycle| cycle.released).max().unwrap_or(0);
        Ok(Self { cycles, span: start..end })
    }

    /// Keeps what was granted in the `length` that follows `lead_in`. Later, the queue only drains.
    pub(crate) fn steady_part(mut self, lead_in: Duration, length: Duration) -> Result<Self> {
        let start = self.span.start + lead_in.as_nanos() as u64;
        self.span = start..start + length.as_nanos() as u64;
        self.cycles.retain(|cycle| self.span.contains(&cycle.granted));
        ensure!(!self.cycles.is_empty(), "nothing was granted after the lead-in");
        Ok(self)
    }

    /// At least one.
    pub(crate) fn cycles(&self) -> &[Cycle] {
        &self.cycles
    }

    /// Cycles a second.
    pub(crate) fn rate(&self) -> f64 {
        self.cycles.len() as f64 * 1e9 / (self.span.end - self.span.start) as f64
    }
}

/// An empty section seldom overlaps another even without a lock, and fresh paths are never shared.
/// The rows that hold are the ones that would expose a broken lock.
fn check_exclusion(cycles: &mut [Cycle], permits: usize) -> Result<()> {
    cycles.sort_unstable_by_key(|cycle| (cycle.lock, cycle.granted, cycle.released));
    let mut holders: Vec<&Cycle> = Vec::new();
    for cycle in &*cycles {
        holders.retain(|holder| holder.lock == cycle.lock && holder.released > cycle.granted);
        holders.push(cycle);
        ensure!(
            holders.len() <= permits || holders.iter().all(|holder| holder.shared),
            "together: {holders:?}"
        );
    }
    Ok(())
}

fn check_increments(cycles: &mut [Cycle]) -> Result<()> {
    cycles.sort_unstable_by_key(|cycle| cycle.outcome);
    for (cycle, expected) in cycles.iter().zip(1..) {
        ensure!(
            cycle.outcome == expected,
            "an increment was lost or repeated: {} for {expected}",
            cycle.outcome
        );
    }
    Ok(())
}

#[cfg(test)]
impl History {
    pub(crate) fn parse(workload: &Workload, text: &str) -> Result<Self> {
        Self::check(workload, text.split(' ').map(str::parse).collect::<Result<_>>()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(workload: &Workload, text: &str) -> bool {
        History::parse(workload, text).is_ok()
    }

    #[test]
    fn holds_of_one_lock_may_touch_but_not_overlap() {
        let mutex = Recipe::Mutex.by(2, 1);
        assert!(passes(&mutex, "0,0,0,0,10,20,0 1,0,0,0,20,30,0"));
        assert!(!passes(&mutex, "1,0,0,0,19,30,0 0,0,0,0,10,20,0"));
        assert!(passes(&mutex, "0,0,0,0,10,20,0 1,1,0,0,15,30,0"));
    }

    #[test]
    fn readers_may_overlap_each_other_but_no_writer() {
        let pair = Recipe::ReadWrite.by(3, 1);
        assert!(passes(&pair, "0,0,1,0,10,50,0 1,0,1,0,20,30,0 2,0,0,0,50,60,0"));
        assert!(!passes(&pair, "0,0,1,0,10,50,0 1,0,1,0,20,30,0 2,0,0,0,40,60,0"));
    }

    #[test]
    fn a_semaphore_admits_only_its_permits() {
        let semaphore = Workload { permits: 2, ..Recipe::Semaphore.by(3, 1) };
        assert!(passes(&semaphore, "0,0,0,0,10,50,0 1,0,0,0,20,30,0 2,0,0,0,30,60,0"));
        assert!(!passes(&semaphore, "0,0,0,0,10,50,0 1,0,0,0,20,30,0 2,0,0,0,29,60,0"));
    }

    #[test]
    fn the_steady_part_has_the_grants_of_its_own_time_whenever_they_were_asked_for() {
        let text = "0,0,0,0,100,200,0 1,0,0,0,1100,1200,0 0,0,0,200,1900,1950,0 1,0,0,1200,2100,2200,0";
        let (history, micro) =
            (History::parse(&Recipe::Mutex.by(2, 1), text).unwrap(), Duration::from_micros(1));
        assert_eq!(history.steady_part(micro, micro).unwrap().rate(), 2e6);
    }

    #[test]
    fn every_increment_counts_once() {
        let counter = Recipe::Counter.by(1, 2);
        assert!(passes(&counter, "0,0,0,0,1,1,2 0,0,0,0,1,1,1"));
        assert!(!passes(&counter, "0,0,0,0,1,1,1 0,0,0,0,1,1,1"));
        assert!(!passes(&counter, "0,0,0,0,1,1,1 0,0,0,0,1,1,3"));
    }
}
