//! Benchmarks beside Curator, go-zookeeper, kazoo and `zookeeper-client`. Run them with `scripts/bench`.
//!
//! A row of [`tables`] is a [`workload`]. Every contender interprets that one description and only records when
//! each cycle asked, was granted and let go. Checking the [`history`] and drawing a [`figure`] from it are done
//! here, the same way for all.

mod arena;
mod chart;
mod cluster;
mod contender;
mod discovery;
mod figure;
mod fleet;
mod heap;
mod held;
mod history;
mod options;
mod outages;
mod report;
mod rust;
mod scale;
mod tables;
mod units;
mod workload;

use anyhow::{Context, Result, bail, ensure};
use clap::{Parser, ValueEnum};

use crate::arena::Arena;
use crate::cluster::Cluster;
use crate::contender::Contender;
use crate::options::{HELD, OUTAGES, Options, PATHS, WAITERS};
use crate::report::Line;
use crate::tables::{SCALE, Table};

#[tokio::main]
async fn main() -> Result<()> {
    let options = Options::parse();
    if options.list {
        for (table, row, title) in options::catalogue() {
            println!("{:27} {title}", format!("{table}/{row}"));
        }
        return Ok(());
    }
    // Returning, rather than dying of the signal, removes the servers' files.
    tokio::select! {
        result = run(&options) => result,
        _ = tokio::signal::ctrl_c() => bail!("interrupted"),
    }
}

async fn run(options: &Options) -> Result<()> {
    let tables = options.tables()?;
    let wants_scale = |row| options.wants_row(SCALE, row) && options.wants_contender(Contender::Ours);
    let fleet_rows: Vec<_> =
        fleet::ROWS.iter().filter(|(row, _)| options.wants_row(fleet::TABLE, row)).collect();
    let has_work = !tables.is_empty()
        || !fleet_rows.is_empty()
        || discovery::is_wanted(options)
        || [WAITERS, PATHS, HELD, OUTAGES].into_iter().any(wants_scale);
    ensure!(has_work, "none of these contenders runs any of these rows");
    if cfg!(debug_assertions) {
        eprintln!("this is a debug build, so its figures mean nothing");
    }

    let cluster = Cluster::start(options.ensemble).await?;
    if wants_scale(HELD) {
        held::measure(&cluster, 10_000 / options.shrink()).await?;
    }
    let is_used = |contender: &Contender| tables.iter().any(|table| table.contenders.contains(contender));
    let contenders: Vec<_> = Contender::value_variants().iter().copied().filter(is_used).collect();
    let mut arena = Arena::new(&cluster, &contenders).await?;
    if !options.quick && !tables.is_empty() {
        eprintln!("warming up");
        arena.warm_up().await?;
    }

    println!("# {}\n\n{}", if options.ensemble { "Three servers" } else { "One server" }, report::LEGEND);
    let mut lines = Vec::new();
    for table in &tables {
        lines.extend(compare(&mut arena, table, options).await?);
    }
    if let Some(file) = &options.svg {
        std::fs::write(file, chart::svg(&lines))
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    for (row, _) in fleet_rows {
        fleet::run(&cluster, row, options.shrink()).await?;
    }
    if discovery::is_wanted(options) {
        discovery::run(&cluster, options).await?;
    }
    if wants_scale(WAITERS) {
        scale::waiters(&cluster, 100_000 / options.shrink()).await?;
    }
    if wants_scale(PATHS) {
        scale::paths(&cluster, 1_000_000 / options.shrink()).await?;
    }
    // It goes last, since what it frees late would hide the growth of another row's heap.
    if wants_scale(OUTAGES) {
        outages::measure(&cluster).await?;
    }
    Ok(())
}

async fn compare(arena: &mut Arena<'_>, table: &Table, options: &Options) -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    for row in &table.rows {
        let name = format!("{}/{}", table.name, row.name);
        eprintln!("{name}");
        let results =
            arena.measure(&row.workload, &table.contenders, options.effort(table)).await.context(name)?;
        lines.extend(row.figures.iter().map(|&figure| Line::new(row, figure, &results)));
    }
    report::print_comparison(table.title, &table.contenders, &lines);
    Ok(lines)
}
