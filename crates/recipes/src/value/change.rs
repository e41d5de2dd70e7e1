//! What a caller asks of a counter, and what comes of it.

use crate::{Error, Result};

/// A counter's value on each side of one caller's change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AtomicChange {
    /// The value just before it.
    pub before: i64,
    /// The value just after it.
    pub after: i64,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    Add(i128),
    CompareAndSet { expected: i64, new: i64 },
}

impl Step {
    /// Applies the step to `value`, which stays as it is if that would overflow.
    pub(super) fn apply(self, path: &str, value: &mut i64) -> Result<AtomicChange> {
        let before = *value;
        *value =
            match self {
                Self::Add(delta) => i64::try_from(i128::from(before) + delta)
                    .map_err(|_| Error::Overflow { path: path.into(), value: before, delta })?,
                Self::CompareAndSet { expected, new } if before == expected => new,
                Self::CompareAndSet { .. } => before,
            };
        Ok(AtomicChange { before, after: *value })
    }

    /// Whether the step would leave `value` as it is.
    pub(super) fn keeps(self, value: i64) -> bool {
        !self.apply("", &mut { value }).is_ok_and(|change| change.after != value)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_sum_is_exact_or_changes_nothing(before: i64, delta: i64) {
            let mut value = before;
            let change = Step::Add(delta.into()).apply("/n", &mut value).ok();
            let expected = before.checked_add(delta);
            prop_assert_eq!(change, expected.map(|after| AtomicChange { before, after }));
            prop_assert_eq!(value, expected.unwrap_or(before));
        }
    }
}
