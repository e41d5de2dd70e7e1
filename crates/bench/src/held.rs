//! What a lock costs while it is merely held.

use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::{join_all, try_join_all};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::sleep;
use zookeeper_recipes::{Client, InterProcessMutex, OwnedLockGuard};

use crate::cluster::Cluster;
use crate::heap::Meter;
use crate::{report, units};

const SETTLE: Duration = Duration::from_millis(1500);
const WATCHED_FOR: Duration = Duration::from_secs(5);

/// Prints the table of `count` held locks, and of ten clients with as many each. It goes first, since memory that
/// other rows had freed would hide its growth.
pub(crate) async fn measure(cluster: &Cluster, count: usize) -> Result<()> {
    let connect = || Client::builder(cluster.connect_string(false)).connect();
    let mut clients = vec![connect().await?];
    // The first lock also brings the library's code into memory, which is no cost of each.
    let first = hold(&clients[0], &cluster.directory(0).await?, 1).await?;
    sleep(SETTLE).await;

    let (mut guards, mut rows) = (Vec::new(), Vec::new());
    let (meter, resident_before) = (Meter::start(), resident()?);
    for wanted in [1, 10] {
        clients.extend(try_join_all((clients.len()..wanted).map(|_| connect())).await?);
        for client in &clients[guards.len()..] {
            guards.push(hold(client, &cluster.directory(0).await?, count).await?);
        }
        sleep(SETTLE).await;
        let (heap, resident) = (meter.growth(), resident()? - resident_before);

        let busy_before = library_cpu_time()?;
        sleep(WATCHED_FOR).await;
        let share = (library_cpu_time()? - busy_before) / WATCHED_FOR.as_nanos() as f64;
        let held = (guards.len() * count) as f64;
        let [heap, resident] = [heap, resident].map(|bytes| units::bytes(bytes / held));
        rows.push(vec![
            units::count(held),
            guards.len().to_string(),
            heap,
            resident,
            format!("{:.2}%", 100.0 * share),
        ]);
    }
    drop((meter, first, guards));
    join_all(clients.iter().map(Client::close)).await;

    let header = [
        "Held locks",
        "Clients",
        "Heap for each",
        "Resident memory for each",
        "The library's thread, of one core",
    ];
    report::print_table("Many locks held", &header, &rows);
    Ok(())
}

async fn hold(client: &Client, directory: &str, count: usize) -> Result<Vec<OwnedLockGuard>> {
    let take =
        async |number| InterProcessMutex::new(client, &format!("{directory}/{number}"))?.lock_owned().await;
    Ok(stream::iter(0..count).map(take).buffer_unordered(64).try_collect().await?)
}

fn resident() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).context("no VmRSS")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0)
}

/// In nanoseconds.
fn library_cpu_time() -> Result<f64> {
    for thread in std::fs::read_dir("/proc/self/task")? {
        let read = |name| std::fs::read_to_string(thread.as_ref().ok()?.path().join(name)).ok();
        if read("comm").as_deref() == Some("zookeeper\n") {
            return Ok(read("schedstat")
                .context("no schedstat")?
                .split(' ')
                .next()
                .unwrap_or_default()
                .parse()?);
        }
    }
    anyhow::bail!("the library has no thread")
}
