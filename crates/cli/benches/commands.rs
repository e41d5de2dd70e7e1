//! Times `zklock` from start to exit, against a real server on loopback that syncs its writes to disk.
//!
//! `cargo bench -p zklock`

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use zookeeper_recipes::{Client, InterProcessMutex};
use zookeeper_testkit::Server;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    // Only `cargo bench` passes the flag, and `cargo test --all-targets` should not wait for this.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let server = Server::builder().durable(true).start().await;
    let hosts = server.connect_string();
    println!("{:<34}{:>6}{:>12}{:>12}", "zklock", "runs", "median", "slowest");

    let run = ["run", "/uncontended", "--", "true"];
    measure(&hosts, &run, 200, 0)?; // The server's code is compiled as it runs.
    report("run PATH -- true", measure(&hosts, &run, 200, 0)?);

    let client = Client::builder(&hosts).connect().await?;
    for count in [1_000, 10_000] {
        let root = format!("/{count}");
        let lock = async |index| {
            InterProcessMutex::new(&client, &format!("{root}/order-{index}"))?.lock_owned().await
        };
        let _held: Vec<_> = stream::iter(0..count).map(lock).buffer_unordered(500).try_collect().await?;
        report(&format!("status, {count} locks"), measure(&hosts, &["status", &root], 5, count + 1)?);
        report("  with --json", measure(&hosts, &["status", "--json", &root], 5, 1)?);
    }
    client.close().await;
    Ok(())
}

/// The sorted times of `runs` runs, each of which must succeed and print so many `lines`.
fn measure(hosts: &str, arguments: &[&str], runs: usize, lines: usize) -> Result<Vec<Duration>> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_zklock"));
    command.env_clear().env("PATH", "/usr/bin:/bin").args(["--hosts", hosts]).args(arguments);
    let mut times = Vec::new();
    for _ in 0..runs {
        let started = Instant::now();
        let output = command.output()?;
        times.push(started.elapsed());
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let printed = String::from_utf8(output.stdout)?.lines().count();
        ensure!(printed == lines, "{arguments:?} printed {printed} lines, not {lines}");
    }
    times.sort();
    Ok(times)
}

fn report(what: &str, times: Vec<Duration>) {
    let runs = times.len();
    println!("{what:<34}{runs:>6}{:>12.1?}{:>12.1?}", times[runs / 2], times[runs - 1]);
}
