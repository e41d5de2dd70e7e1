//! The counts that a run prints.

use std::collections::BTreeMap;
use std::fmt;

use super::checker::{Violation, grants};
use super::history::Event;

/// Counts by heading and kind.
#[derive(Default)]
pub(super) struct Tally(BTreeMap<&'static str, BTreeMap<String, usize>>);

impl Tally {
    pub(super) fn add(&mut self, history: &[Event], violations: &[Violation]) {
        self.0.entry("violations").or_default();
        for violation in violations {
            self.count("violations", violation);
        }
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

    /// Counts under the name of an enum's variant.
    fn count(&mut self, heading: &'static str, kind: impl fmt::Debug) {
        let name = format!("{kind:?}").chars().take_while(char::is_ascii_alphabetic).collect();
        *self.0.entry(heading).or_default().entry(name).or_default() += 1;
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
