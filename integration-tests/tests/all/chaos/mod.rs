//! Every lock at once, in several processes, on an ensemble that keeps failing. See docs/chaos.md.

mod checker;
mod faults;
mod history;
mod memory;
mod round;
mod store;
mod tally;
mod traffic;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;

use self::checker::{Setup, Violation, check};
use self::faults::Blow;
use self::history::{Event, Fault, Recipe};
use self::memory::MemoryReport;
use self::round::Round;
use self::tally::Tally;
use crate::support::role;

const NAMESPACE: &str = "chaos";

/// How long anything that must happen may take. What is stuck stays stuck, so this can be generous.
const PATIENCE: Duration = Duration::from_secs(180);

fn setup() -> Setup {
    use Recipe::*;
    let recipes = vec![Mutex, Keyed, ReadWrite, Semaphore, Multi, Latch, Selector];
    Setup { processes: 4, recipes, session_timeout: Duration::from_secs(3) }
}

#[test]
fn every_lock_keeps_its_promises_through_every_fault() {
    if let Some(role) = role() {
        return traffic::run(&role);
    }
    let (minutes, first_seed) = (setting("CHAOS_MINUTES", 1), setting("CHAOS_SEED", 2181));
    let (setup, started, mut tally) = (setup(), Instant::now(), Tally::default());
    let seeds = (first_seed..).take_while(|_| (started.elapsed().as_secs() + 30) / 60 < minutes);
    if setting("CHAOS_SOAK", 0) == 0 {
        // A longer run is made of more rounds, so it needs no more memory or disk than a short one.
        for seed in seeds {
            play(&setup, seed, faults::steps(seed, &setup), None, &mut tally);
        }
    } else {
        let spare_all = |step: Vec<Blow>| step.into_iter().filter(|blow| !blow.kills()).collect();
        let steps = seeds.flat_map(|seed| faults::steps(seed, &setup)).map(spare_all);
        play(&setup, first_seed, steps, Some(MemoryReport::start(minutes)), &mut tally);
    }
    println!("\n{tally}");
}

/// Takes one new ensemble and its workers through `steps`.
fn play(
    setup: &Setup,
    seed: u64,
    mut steps: impl Iterator<Item = Vec<Blow>>,
    mut report: Option<MemoryReport>,
    tally: &mut Tally,
) {
    // Named first and removed last, so that it outlives a failure of any kind.
    let directory = new_directory(seed);
    println!("seed {seed}: the history is in {}", directory.display());
    let history = Runtime::new().unwrap().block_on(async {
        let mut round = Round::start(setup, seed, &directory).await;
        while round.recover().await {
            let step = steps.next();
            if let Some(report) = &mut report
                && (report.is_due() || step.is_none())
            {
                report.print_row(&round.cluster).await;
            }
            let Some(step) = step else { break };
            round.suffer(&step).await;
        }
        round.finish().await
    });
    let violations = check(setup, &history);
    tally.add(&history, &violations);
    assert!(
        violations.is_empty(),
        "the first violations: {:#?}\n\n{tally}\nThe history is in {}. \
         Repeat the schedule with `scripts/chaos {} {seed}`.",
        &violations[..violations.len().min(5)],
        directory.display(),
        if report.is_some() { "--soak MINUTES" } else { "1" },
    );
    std::fs::remove_dir_all(directory).unwrap();
}

#[test]
fn a_lock_with_no_loss_signal_and_no_token_is_caught() {
    if let Some(role) = role() {
        return traffic::run(&role);
    }
    let setup = Setup { processes: 2, recipes: vec![Recipe::Broken], ..setup() };
    let has_overlap =
        |history: &[Event]| check(&setup, history).iter().any(|found| matches!(found, Violation::Overlap(_)));
    let directory = tempfile::tempdir().unwrap();
    let history = Runtime::new().unwrap().block_on(async {
        let mut round = Round::start(&setup, 0, directory.path()).await;
        // On a busy machine a cut can come too late to find its victim with the lock.
        for victim in (0..setup.processes).cycle().take(30) {
            if !round.recover().await || has_overlap(round.history.read()) {
                break;
            }
            let (delay, length) = (Duration::ZERO, setup.session_timeout * 3 / 2);
            round.suffer(&[Blow { kind: Fault::BlackHole, victim, delay, length }]).await;
        }
        round.finish().await
    });
    assert!(has_overlap(&history));
    let violations = check(&setup, &history);
    assert!(violations.iter().any(|found| matches!(found, Violation::TokenDidNotRise { .. })));
    assert!(violations.iter().any(|found| matches!(found, Violation::LostUpdate { .. })));
}

fn setting(name: &str, default: u64) -> u64 {
    let Ok(text) = std::env::var(name) else { return default };
    text.trim().parse().unwrap_or_else(|_| panic!("{name} is {text:?}, and not a whole number"))
}

fn new_directory(seed: u64) -> PathBuf {
    let prefix = format!("chaos-{seed}-");
    std::fs::create_dir_all(env!("CARGO_TARGET_TMPDIR")).unwrap();
    tempfile::TempDir::with_prefix_in(prefix, env!("CARGO_TARGET_TMPDIR")).unwrap().keep()
}

/// Whether `condition` comes true in time. A miss goes into the history, for the checker to judge.
async fn patiently(mut condition: impl AsyncFnMut() -> bool) -> bool {
    let end = Instant::now() + PATIENCE;
    while !condition().await {
        if Instant::now() > end {
            return false;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    true
}
