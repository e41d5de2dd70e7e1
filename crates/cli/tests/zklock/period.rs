//! `--at-most-every`.

use std::time::Duration;

use peers::{Language, Peer};
use zookeeper_recipes::{AtMostEvery, JobOutcome};
use zookeeper_testkit::eventually;

use crate::support::World;

#[tokio::test]
async fn the_manuals_cron_line_runs_a_short_job_once() {
    let world = World::new().await;
    let mut output = String::new();
    for _ in 0..3 {
        output += &world.run("-n -E 0 --at-most-every 1h", "echo ran").end().await.success();
    }
    assert_eq!(output, "ran\n");
    world.run("-v --at-most-every 3600", "exit 9").end().await.assert(1, "is due again in");
    let service = AtMostEvery::new(&world.client, "/lock", Duration::from_secs(3600)).unwrap();
    assert!(matches!(service.run(async |_| ()).await, Ok(JobOutcome::TooSoon { .. })));
    assert_eq!(world.output("status --json").await.success().trim(), "[]");

    for language in [Language::Java, Language::Go] {
        let mut peer = Peer::start(language, &world.hosts, &world.namespace).await.unwrap();
        peer.ask("mutex acquire /lock").await.unwrap();
        peer.ask("mutex release /lock").await.unwrap();
    }
}

#[tokio::test]
async fn a_failed_run_counts_and_the_next_period_has_a_run_again() {
    let world = World::new().await;
    world.run("--at-most-every 1h", "exit 9").end().await.assert(9, "");
    world.run("--at-most-every 1h", "true").end().await.assert(1, "");
    let runs = async || world.run("--at-most-every .5", "true").end().await.code == Some(0);
    eventually("the job is due", runs).await;
}

#[tokio::test]
async fn a_period_must_be_a_time_above_zero() {
    let world = World::new().await;
    for period in ["0", "0s", "-5", "daily"] {
        world.run(&format!("--at-most-every {period}"), "true").end().await.assert(64, "--at-most-every");
    }
}
