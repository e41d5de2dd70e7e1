//! Runs the libraries against a model of ZooKeeper, in virtual time, under faults that a seed chooses.
//!
//! [`plan`] draws a run's settings, and [`run`] takes it through its steps. [`traffic`] is what users do,
//! [`faults`] is what goes wrong, and [`checks`] judges. The model is the `world` crate.

#[path = "../../integration-tests/tests/all/chaos/checker/mod.rs"]
#[expect(unused, reason = "some of it serves only the chaos test")]
mod checker;
mod checks;
mod faults;
mod log;
mod plan;
mod run;
mod tally;
mod traffic;

use std::process::ExitCode;
use std::sync::mpsc::sync_channel;
use std::thread;

use self::tally::Tally;

/// A failure shows no more violations than this. The later ones mostly follow from the first.
const MOST_SHOWN: usize = 5;

fn main() -> ExitCode {
    let numbers: Result<Vec<u64>, _> = std::env::args().skip(1).map(|argument| argument.parse()).collect();
    let Ok(&[runs, first_seed]) = numbers.as_deref() else {
        eprintln!("usage: simulation RUNS SEED");
        return ExitCode::from(2);
    };
    log::install();

    let mut tally = Tally::default();
    for outcome in outcomes(runs, first_seed) {
        tally.add(&outcome);
        if !outcome.violations.is_empty() {
            println!("{:#?}", outcome.plan);
            outcome
                .violations
                .iter()
                .take(MOST_SHOWN)
                .for_each(|violation| println!("VIOLATION: {violation}"));
            println!("To replay it: scripts/simulate 1 {}", outcome.seed);
            println!("{}", tally.summary());
            return ExitCode::FAILURE;
        }
    }
    println!("{}\n{}", tally.details(), tally.summary());
    ExitCode::SUCCESS
}

/// Shares the runs among the cores, and gives their outcomes in order of seed.
fn outcomes(runs: u64, first_seed: u64) -> impl Iterator<Item = run::Outcome> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let start = |core| {
        let (sender, receiver) = sync_channel(8);
        let mut seeds = (0..runs).skip(core).step_by(cores).map(move |run| first_seed.wrapping_add(run));
        thread::spawn(move || seeds.try_for_each(|seed| sender.send(run::run(seed)).ok()));
        receiver
    };
    let receivers: Vec<_> = (0..cores).map(start).collect();
    (0..runs as usize).map(move |run| receivers[run % cores].recv().expect("a thread of the simulation died"))
}
