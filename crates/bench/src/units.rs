//! Numbers as the tables show them.

/// At least three significant digits, with thousands set apart.
pub(crate) fn count(value: f64) -> String {
    match value.abs() {
        ..9.995 => format!("{value:.2}"),
        ..99.95 => format!("{value:.1}"),
        ..999.5 => format!("{value:.0}"),
        _ => {
            let mut text = format!("{value:.0}");
            for at in (1 + usize::from(value < 0.0)..text.len().saturating_sub(2)).rev().step_by(3) {
                text.insert(at, ',');
            }
            text
        }
    }
}

pub(crate) fn nanos(value: f64) -> String {
    scaled(value, 1000.0, &["ns", "µs", "ms", "s"])
}

pub(crate) fn bytes(value: f64) -> String {
    scaled(value, 1024.0, &["B", "KiB", "MiB", "GiB"])
}

fn scaled(value: f64, step: f64, units: &[&str]) -> String {
    match units {
        [_, larger @ ..] if value.abs() >= step && !larger.is_empty() => scaled(value / step, step, larger),
        _ => format!("{} {}", count(value), units[0]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits_and_group_thousands() {
        let counts = [1.234, 12.34, 123.4, 999.6, 123_456.0, 1_234_567.0].map(count);
        assert_eq!(counts, ["1.23", "12.3", "123", "1,000", "123,456", "1,234,567"]);
        assert_eq!([nanos(2_150_000.0), nanos(5e12), bytes(-2048.0)], ["2.15 ms", "5,000 s", "-2.00 KiB"]);
    }
}
