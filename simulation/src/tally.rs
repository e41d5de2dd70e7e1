//! The counts and the digest of many runs.

use std::hash::{DefaultHasher, Hasher};

use crate::checks::Counts;
use crate::run::Outcome;

#[derive(Default)]
pub struct Tally {
    runs: usize,
    violations: usize,
    counts: Counts,
    digest: DefaultHasher,
}

impl Tally {
    pub fn add(&mut self, outcome: &Outcome) {
        self.runs += 1;
        self.violations += outcome.violations.len();
        self.digest.write_u64(outcome.digest);
        for (what, count) in &outcome.counts {
            *self.counts.entry(*what).or_default() += count;
        }
    }

    /// A line for each thing that was counted.
    pub fn details(&self) -> String {
        let line = |((group, kind), count): (&(&str, &str), &usize)| match *kind {
            "" => format!("{count:>12}  {group}"),
            _ => format!("{count:>12}  {group}: {kind}"),
        };
        self.counts.iter().map(line).collect::<Vec<_>>().join("\n")
    }

    pub fn summary(&self) -> String {
        let total =
            |wanted| self.counts.iter().filter(move |((group, _), _)| *group == wanted).map(|(_, n)| n).sum();
        let [grants, faults]: [usize; 2] = ["grants", "faults"].map(total);
        let Self { runs, violations, digest, .. } = self;
        format!(
            "{runs} runs, {grants} grants, {faults} faults, {violations} violations, digest {:016x}",
            digest.finish()
        )
    }
}
