//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Parser, value_parser};

use crate::arena::Effort;
use crate::contender::Contender;
use crate::tables::{self, SCALE, Table};
use crate::{discovery, fleet};

/// The rows of the scale table that measure this library alone.
pub(crate) const WAITERS: &str = "waiters";
pub(crate) const PATHS: &str = "paths";
pub(crate) const HELD: &str = "held";
pub(crate) const OUTAGES: &str = "outages";

/// Starts ZooKeeper and runs the same workloads through this library and its peers. Prints Markdown.
#[derive(Parser)]
pub(crate) struct Options {
    /// Tables or rows to run, such as `locks` or `mutex/hot` [default: all but `scale`]
    #[arg(value_name = "TABLE[/ROW]")]
    filters: Vec<String>,
    /// Run only these
    #[arg(long, short, value_delimiter = ',', ignore_case = true)]
    contenders: Vec<Contender>,
    /// Use three servers, and by default run only `mutex`
    #[arg(long)]
    pub(crate) ensemble: bool,
    /// Check that the rows work: one short round, no warming up, a hundredth of each large size
    #[arg(long)]
    pub(crate) quick: bool,
    /// Rounds for each row [default: 7; for `scale`, 1]
    #[arg(long, value_parser = value_parser!(u16).range(1..))]
    rounds: Option<u16>,
    /// The length of one contender's turn [default: from 300 to 3000, by table]
    #[arg(long, value_parser = value_parser!(u64).range(1..=60_000))]
    millis: Option<u64>,
    /// Write a chart of the ratios to this file
    #[arg(long, value_name = "FILE")]
    pub(crate) svg: Option<PathBuf>,
    /// List the rows and exit
    #[arg(long)]
    pub(crate) list: bool,
}

impl Options {
    /// What the large sizes are divided by.
    pub(crate) fn shrink(&self) -> usize {
        if self.quick { 100 } else { 1 }
    }

    pub(crate) fn effort(&self, table: &Table) -> Effort {
        let rehearse = !self.quick && table.name != SCALE;
        let (rounds, millis) = (if rehearse { 7 } else { 1 }, if self.quick { 100 } else { table.millis });
        let length = Duration::from_millis(self.millis.unwrap_or(millis));
        Effort { rounds: self.rounds.unwrap_or(rounds).into(), length, rehearse, lead_in: !self.quick }
    }

    pub(crate) fn wants_row(&self, table: &str, row: &str) -> bool {
        match (self.filters.as_slice(), self.ensemble) {
            ([], true) => table == "mutex",
            ([], false) => table != SCALE,
            (filters, _) => filters.iter().any(|filter| selects(filter, table, row)),
        }
    }

    pub(crate) fn wants_contender(&self, contender: Contender) -> bool {
        self.contenders.is_empty() || self.contenders.contains(&contender)
    }

    /// The tables, cut down to the rows and contenders that were asked for.
    pub(crate) fn tables(&self) -> Result<Vec<Table>> {
        let rows = catalogue();
        for filter in &self.filters {
            let is_known = rows.iter().any(|(table, row, _)| selects(filter, table, row));
            ensure!(is_known, "no table or row is called {filter:?}; see --list");
        }
        let mut tables = tables::all(self.shrink());
        for Table { name, contenders, rows, .. } in &mut tables {
            contenders.retain(|&contender| self.wants_contender(contender));
            rows.retain(|row| {
                self.wants_row(name, row.name) && contenders.iter().any(|c| c.supports(&row.workload))
            });
        }
        tables.retain(|table| !table.rows.is_empty());
        Ok(tables)
    }
}

/// The table, name and title of every row.
pub(crate) fn catalogue() -> Vec<(&'static str, &'static str, String)> {
    let rows_of = |table: Table| table.rows.into_iter().map(move |row| (table.name, row.name, row.title));
    let ours_alone = [
        (SCALE, WAITERS, "10000 and 100000 tasks on one lock".into()),
        (SCALE, PATHS, "100000 and 1000000 paths".into()),
        (SCALE, HELD, "10000 and 100000 locks held".into()),
        (SCALE, OUTAGES, "The outage that a holder survives, by round trip".into()),
    ];
    let fleet = fleet::ROWS.map(|(row, title)| (fleet::TABLE, row, title.into()));
    let discovery = discovery::ROWS.map(|(row, title)| (discovery::TABLE, row, title.into()));
    tables::all(1).into_iter().flat_map(rows_of).chain(fleet).chain(discovery).chain(ours_alone).collect()
}

fn selects(filter: &str, table: &str, row: &str) -> bool {
    filter == table || filter.split_once('/') == Some((table, row))
}
