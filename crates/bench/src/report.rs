//! Results as Markdown.

use crate::contender::Contender;
use crate::figure::{self, Figure, Summary};
use crate::history::History;
use crate::tables::Row;
use crate::units;

/// Holds that differ by more than this factor spoil a comparison.
const HOLD_TOLERANCE: f64 = 1.05;

/// One figure of one row, for every contender that ran.
pub(crate) struct Line {
    pub(crate) title: String,
    pub(crate) figure: Figure,
    summaries: Vec<(Contender, Summary)>,
    /// The shortest and the longest of the contenders' median holds, if the workload holds at all.
    holds: Option<(f64, f64)>,
}

impl Line {
    pub(crate) fn new(row: &Row, figure: Figure, results: &[(Contender, Vec<History>)]) -> Self {
        let summaries =
            results.iter().map(|(contender, rounds)| (*contender, figure.summarize(&row.workload, rounds)));
        let holds = results
            .iter()
            .map(|(_, rounds)| figure::median_hold(rounds))
            .filter(|_| !row.workload.hold.is_zero());
        let holds = holds.clone().reduce(f64::min).zip(holds.reduce(f64::max));
        Self { title: row.title.clone(), figure, summaries: summaries.collect(), holds }
    }

    /// How many times better we are than the best peer.
    pub(crate) fn ratio(&self) -> Option<f64> {
        let ours = self.summary(Contender::Ours)?.median;
        let peers = self.summaries.iter().filter(|(contender, _)| contender.is_peer());
        peers.map(|(_, theirs)| self.figure.ratio(ours, theirs.median)).reduce(f64::min)
    }

    fn summary(&self, wanted: Contender) -> Option<Summary> {
        self.summaries.iter().find_map(|&(contender, summary)| (contender == wanted).then_some(summary))
    }

    fn cell(&self, contender: Contender) -> Option<String> {
        let Summary { median, p99 } = self.summary(contender)?;
        let tail = p99.map(|p99| format!(" ({})", units::nanos(p99)));
        Some(self.figure.format(median) + &tail.unwrap_or_default())
    }

    fn held(&self) -> Option<String> {
        let (shortest, longest) = self.holds?;
        let warning = if longest > shortest * HOLD_TOLERANCE { ", **unequal**" } else { "" };
        Some(format!("{} to {}{warning}", units::nanos(shortest), units::nanos(longest)))
    }
}

pub(crate) const LEGEND: &str = "Each figure is the median of the rounds. In brackets is the p99 of all rounds \
    together; beside cycles/s, that of the wait. \"Delayed\" is 1 ms each way. \"Held\" is the range of the \
    contenders' median holds.";

pub(crate) fn print_comparison(title: &str, contenders: &[Contender], lines: &[Line]) {
    let labels = contenders.iter().map(|contender| contender.label());
    let header: Vec<_> =
        ["Workload", "Figure"].into_iter().chain(labels).chain(["To the best peer", "Held"]).collect();
    let rows = lines.iter().map(|line| {
        let ratio = line.ratio().map(|ratio| format!("**{}x**", units::count(ratio)));
        let cells = contenders.iter().map(|&contender| line.cell(contender)).chain([ratio, line.held()]);
        let names = [line.title.clone(), line.figure.label().to_owned()];
        names.into_iter().chain(cells.map(Option::unwrap_or_default)).collect()
    });
    print_table(title, &header, &rows.collect::<Vec<_>>());
}

/// Leaves out the columns in which every cell is empty.
pub(crate) fn print_table(title: &str, header: &[&str], rows: &[Vec<String>]) {
    let used: Vec<_> =
        (0..header.len()).filter(|&column| rows.iter().any(|row| !row[column].is_empty())).collect();
    let print_row = |cells: Vec<&str>| println!("| {} |", cells.join(" | "));
    println!("\n## {title}\n");
    print_row(used.iter().map(|&column| header[column]).collect());
    print_row(vec!["---"; used.len()]);
    for row in rows {
        print_row(used.iter().map(|&column| row[column].as_str()).collect());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(figure: Figure, medians: &[(Contender, f64)]) -> Line {
        let summaries = medians.iter().map(|&(contender, median)| (contender, Summary { median, p99: None }));
        Line { title: String::new(), figure, summaries: summaries.collect(), holds: None }
    }

    #[test]
    fn the_ratio_is_to_the_best_peer_and_never_to_ourselves() {
        let medians =
            [(Contender::Ours, 8.0), (Contender::Strict, 99.0), (Contender::Go, 4.0), (Contender::Bare, 2.0)];
        assert_eq!(line(Figure::Rate, &medians).ratio(), Some(2.0));
        assert_eq!(line(Figure::Wait, &medians).ratio(), Some(0.25));
        assert_eq!(line(Figure::Rate, &medians[..2]).ratio(), None);
    }
}
