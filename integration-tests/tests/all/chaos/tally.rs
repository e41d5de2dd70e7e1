//! The counts that a run prints.

use std::collections::BTreeMap;
use std::fmt;

use super::checker::grants;
use super::history::Event;

/// Counts by heading and kind.
#[derive(Default)]
pub(super) struct Tally(BTreeMap<&'static str, BTreeMap<String, usize>>);

impl Tally {
    pub(super) fn add(&mut self, history: &[Event]) {
        for grant in grants(history) {
            self.count("grants", grant.recipe);
        }
        for event in history {
            match event {
                Event::Fault { kind, .. } => self.count("faults", kind),
                Event::Stored { counter, .. } => self.count("updates acknowledged", counter.store),
                Event::Refused(store) => self.count("updates refused as stale", store),
                Event::Lost | Event::Cancelled => self.count("turns cut short", event),
                _ => {}
            }
        }
    }

    fn count(&mut self, heading: &'static str, kind: impl fmt::Debug) {
        *self.0.entry(heading).or_default().entry(format!("{kind:?}")).or_default() += 1;
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (heading, kinds) in &self.0 {
            writeln!(f, "{heading:26}{:>8}", kinds.values().sum::<usize>())?;
            kinds.iter().try_for_each(|(kind, count)| writeln!(f, "  {kind:24}{count:>8}"))?;
        }
        Ok(())
    }
}
