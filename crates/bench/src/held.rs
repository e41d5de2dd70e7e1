//! What a lock costs while it is merely held.

use std::time::Duration;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::sleep;
use zookeeper_recipes::{Client, InterProcessMutex};

use crate::cluster::Cluster;
use crate::heap::Meter;
use crate::{report, units};

const SETTLE: Duration = Duration::from_millis(1500);
const WATCHED_FOR: Duration = Duration::from_secs(5);

/// Prints the table of `count` held locks. It goes first, since memory that other rows had freed would hide its growth.
pub(crate) async fn measure(cluster: &Cluster, count: usize) -> Result<()> {
    let (directory, client) =
        (cluster.directory(0).await?, Client::builder(cluster.connect_string(false)).connect().await?);
    let (meter, resident_before) = (Meter::start(), resident()?);
    let take =
        async |number| InterProcessMutex::new(&client, &format!("{directory}/{number}"))?.lock_owned().await;
    let guards: Vec<_> = stream::iter(0..count).map(take).buffer_unordered(64).try_collect().await?;
    sleep(SETTLE).await;
    let (heap, resident) = (meter.growth(), resident()? - resident_before);
    drop(meter);

    let busy_before = library_cpu_time()?;
    sleep(WATCHED_FOR).await;
    let share = (library_cpu_time()? - busy_before) / WATCHED_FOR.as_nanos() as f64;
    drop(guards);
    client.close().await;

    let header =
        ["Held locks", "Heap for each", "Resident memory for each", "The library's thread, of one core"];
    let each = |bytes| units::bytes(bytes / count as f64);
    let row = vec![units::count(count as f64), each(heap), each(resident), format!("{:.2}%", 100.0 * share)];
    report::print_table("Many locks held", &header, &[row]);
    Ok(())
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
