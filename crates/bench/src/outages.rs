//! How long an outage a holder survives, by its distance from the server.

use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;
use tokio::time::{sleep, timeout};
use zookeeper_recipes::{Client, Error, InterProcessMutex};
use zookeeper_testkit::Proxy;

use crate::cluster::Cluster;
use crate::report;

/// The default session timeout, and the shortest that a stock server grants.
const TIMEOUTS: [Duration; 2] = [Duration::from_secs(30), Duration::from_secs(4)];
/// Round trips, as fractions of the timeout.
const DISTANCES: [u32; 7] = [1000, 100, 50, 20, 10, 8, 4];
/// Outages go up in steps of this fraction of the timeout, to two thirds of it.
const STEP: u32 = 30;

/// Prints the longest outage that all holders survived, along with all shorter ones.
pub(crate) async fn measure(cluster: &Cluster) -> Result<()> {
    let mut rows: Vec<_> = DISTANCES.iter().map(|distance| vec![format!("T/{distance}")]).collect();
    for session_timeout in TIMEOUTS {
        let columns =
            DISTANCES.map(|distance| longest_survived(cluster, session_timeout, session_timeout / distance));
        for (row, steps) in rows.iter_mut().zip(try_join_all(columns).await?) {
            row.push(steps.map_or("Cannot hold".into(), |steps| {
                format!("{:.2} T", f64::from(steps) / f64::from(STEP))
            }));
        }
    }
    report::print_table("The outage that a holder survives", &["Round trip", "T = 30 s", "T = 4 s"], &rows);
    Ok(())
}

async fn longest_survived(
    cluster: &Cluster,
    session_timeout: Duration,
    round_trip: Duration,
) -> Result<Option<u32>> {
    let directory = &cluster.directory(0).await?;
    let both_kinds = |steps: u32| async move {
        let trial = |is_silent| {
            let path = format!("{directory}/{steps}-{is_silent}");
            survives(cluster, path, session_timeout, round_trip, session_timeout * steps / STEP, is_silent)
        };
        Ok::<_, anyhow::Error>(tokio::try_join!(trial(true), trial(false))? == (true, true))
    };
    let survived = try_join_all((0..=STEP * 2 / 3).map(both_kinds)).await?;
    Ok((0..).zip(survived).take_while(|(_, survived)| *survived).last().map(|(steps, _)| steps))
}

/// The network either goes silent or resets its connections.
async fn survives(
    cluster: &Cluster,
    path: String,
    session_timeout: Duration,
    round_trip: Duration,
    outage: Duration,
    is_silent: bool,
) -> Result<bool> {
    let proxy =
        Proxy::start(cluster.connect_string(false).split(',').next().unwrap_or_default().parse()?).await;
    let client = Client::builder(proxy.connect_string()).session_timeout(session_timeout).connect().await?;
    proxy.delay(round_trip / 2);
    let guard = match InterProcessMutex::new(&client, &path)?.lock_owned().await {
        Err(Error::ConnectionLoss { .. }) => return Ok(false),
        guard => guard?,
    };
    // The client settles, and the outage falls anywhere between two renewals.
    sleep(session_timeout.mul_f32(0.8 + fastrand::f32() / 5.0)).await;
    if is_silent {
        proxy.stall();
    } else if !outage.is_zero() {
        proxy.refuse();
        proxy.reset();
    }
    sleep(outage).await;
    proxy.heal();
    Ok(timeout(session_timeout, guard.lost()).await.is_err())
}
