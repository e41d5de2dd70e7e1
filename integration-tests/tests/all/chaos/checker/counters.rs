//! No update is lost. This has no exceptions: it holds through forced expiry too.

use std::collections::{BTreeMap, BTreeSet};

use super::Violation;
use super::events::Event;

pub(super) fn check(history: &[Event]) -> Vec<Violation> {
    let (mut totals, mut violations) = (BTreeMap::new(), Vec::new());
    for event in history {
        if let Event::Total { ref counter, value, writes } = *event {
            totals.insert(counter, value);
            if value != writes {
                violations.push(Violation::WrongTotal { counter: counter.clone(), value, writes });
            }
        }
    }
    // There may be gaps, for a writer can be killed or cut off before it hears the answer.
    let mut acknowledged = BTreeSet::new();
    for event in history {
        if let Event::Stored { ref counter, value } = *event
            && (!acknowledged.insert((counter, value)) || totals.get(counter) < Some(&value))
        {
            violations.push(Violation::LostUpdate { counter: counter.clone(), value });
        }
    }
    violations
}
