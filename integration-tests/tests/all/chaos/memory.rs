//! The memory of the workers and the servers over a long run, in which a slow leak shows.

use std::process::Command;
use std::time::{Duration, Instant};

use super::faults::Cluster;

/// About this many rows are printed, however long the run.
const ROWS: u32 = 20;

pub(super) struct MemoryReport {
    started: Instant,
    interval: Duration,
    latest: Option<Instant>,
}

impl MemoryReport {
    pub(super) fn start(minutes: u64) -> Self {
        Self { started: Instant::now(), interval: Duration::from_secs(60 * minutes) / ROWS, latest: None }
    }

    pub(super) fn is_due(&self) -> bool {
        self.latest.is_none_or(|latest| latest.elapsed() >= self.interval)
    }

    pub(super) async fn print_row(&mut self, Cluster { ensemble, workers }: &Cluster) {
        let (mut of_workers, mut of_servers, mut watches) = (String::new(), String::new(), 0);
        for worker in workers {
            of_workers += &megabytes(worker.child.lock().await.process.id());
        }
        for server in ensemble.servers() {
            of_servers += &megabytes(server.pid());
            watches += server.watch_count().await;
        }
        if self.latest.replace(Instant::now()).is_none() {
            let (left, right) = (of_workers.len(), of_servers.len());
            println!(
                "seconds {:>left$} {:>right$}   nodes watches",
                "workers, MiB each", "servers, MiB each"
            );
        }
        let (seconds, nodes) = (self.started.elapsed().as_secs(), ensemble.server(0).node_count().await);
        println!("{seconds:7} {of_workers} {of_servers} {nodes:7} {watches:7}");
    }
}

/// A process's resident memory, as a column.
fn megabytes(pid: Option<u32>) -> String {
    let pid = pid.expect("a process has ended").to_string();
    let output = Command::new("ps").args(["-o", "rss=", "-p", &pid]).output().expect("cannot run ps");
    let kilobytes: f64 = String::from_utf8_lossy(&output.stdout).trim().parse().expect("ps gave no size");
    format!("{:8.1}", kilobytes / 1024.0)
}
