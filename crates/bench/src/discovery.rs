//! Service discovery beside Curator's, through the public calls of each.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use peers::{Language, Peer};
use zookeeper_discovery::{Client, ServiceChange, ServiceDiscovery, ServiceInstance};

use crate::cluster::Cluster;
use crate::contender::Contender;
use crate::options::Options;
use crate::{report, units};

pub(crate) const TABLE: &str = "discovery";
/// The name and title of each row.
pub(crate) const ROWS: [(&str, &str); 4] = [
    ("register", "Registering an instance"),
    ("change", "An update reaching a watcher"),
    ("load", "Loading a service"),
    ("choose", "Choosing an instance in turn"),
];

const NAME: &str = "orders";
/// A choice is too short to time alone. The Java peer makes as many.
const CHOICES: usize = 1000;
const TURN: Duration = Duration::from_millis(300);

/// A service that is filled with instances.
struct Service {
    hosts: String,
    base: String,
    size: usize,
    turn: Duration,
}

/// Whether any of these rows was asked for.
pub(crate) fn is_wanted(options: &Options) -> bool {
    options.wants_contender(Contender::Ours) && ROWS.iter().any(|(row, _)| options.wants_row(TABLE, row))
}

/// Prints the table, for a small service and a large one.
pub(crate) async fn run(cluster: &Cluster, options: &Options) -> Result<()> {
    let hosts = cluster.connect_string(false);
    let mut curator = match options.wants_contender(Contender::Curator) {
        true => Some(Peer::start(Language::Java, &hosts, "").await?),
        false => None,
    };
    // The first rounds warm the JVM up, and do not count.
    let (rehearsals, rounds, turn, large) =
        if options.quick { (0, 1, TURN / 3, 20) } else { (3, 7, TURN, 1000) };
    let mut lines = Vec::new();
    for size in [10, large] {
        let service = Service { hosts: hosts.clone(), base: cluster.directory(0).await?, size, turn };
        let (owner, discovery) = service.connect().await?;
        let instances = (0..size).map(|_| discovery.register(ServiceInstance::new(NAME, "127.0.0.1", 8080)));
        let registrations = try_join_all(instances).await?;

        for (row, title) in ROWS.into_iter().filter(|(row, _)| options.wants_row(TABLE, row)) {
            eprintln!("{TABLE}/{row}");
            let (mut ours, mut theirs) = (Vec::new(), Vec::new());
            for _ in 0..rehearsals + rounds {
                ours.extend(median(service.time_ours(row).await?));
                if let Some(curator) = &mut curator {
                    theirs.extend(median(service.time_curator(curator, row).await?));
                }
            }
            let calls = if row == "choose" { CHOICES as f64 } else { 1.0 };
            let [ours, theirs] = [ours, theirs]
                .map(|medians| Some(median(medians.into_iter().skip(rehearsals).collect())? / calls));
            let ratio =
                ours.zip(theirs).map(|(ours, theirs)| format!("**{}x**", units::count(theirs / ours)));
            let cells =
                [ours.map(units::nanos), theirs.map(units::nanos), ratio].map(Option::unwrap_or_default);
            lines.push([title.into(), size.to_string()].into_iter().chain(cells).collect());
        }
        try_join_all(registrations.into_iter().map(|registration| registration.deregister())).await?;
        owner.close().await;
        cluster.sweep(&service.base).await?;
    }
    report::print_table("Service discovery", &["Call", "Instances", "Ours", "Curator", "To Curator"], &lines);
    Ok(())
}

impl Service {
    async fn connect(&self) -> Result<(Client, ServiceDiscovery)> {
        let client = Client::builder(&self.hosts).connect().await?;
        let discovery = ServiceDiscovery::new(&client, &self.base)?;
        Ok((client, discovery))
    }

    async fn time_curator(&self, curator: &mut Peer, row: &str) -> Result<Vec<f64>> {
        let Self { hosts, base, size, turn } = self;
        let times =
            curator.ask(&format!("discovery-time {row} {base} {size} {} {hosts}", turn.as_millis())).await?;
        times.split(' ').map(|time| Ok(time.parse()?)).collect()
    }

    async fn time_ours(&self, row: &str) -> Result<Vec<f64>> {
        let ((first, discovery), (second, other)) = tokio::try_join!(self.connect(), self.connect())?;
        let times = match row {
            "register" => self.register(&discovery).await,
            "change" => self.change(&discovery, &other).await,
            "load" => self.load(&discovery).await,
            _ => self.choose(&discovery).await,
        };
        tokio::join!(first.close(), second.close());
        times
    }

    async fn register(&self, discovery: &ServiceDiscovery) -> Result<Vec<f64>> {
        self.repeat(async || {
            let (instance, start) = (timed(8080), Instant::now());
            let registration = discovery.register(instance).await?;
            let time = start.elapsed();
            registration.deregister().await?;
            Ok(time)
        })
        .await
    }

    async fn change(&self, discovery: &ServiceDiscovery, other: &ServiceDiscovery) -> Result<Vec<f64>> {
        let mut port = 8080;
        let registration = discovery.register(timed(port)).await?;
        let mut changes = other.watch(NAME).await?.changes();
        for _ in 0..=self.size {
            changes.next().await;
        }
        self.repeat(async || {
            port ^= 1;
            let (instance, start) = (timed(port), Instant::now());
            let heard = async { (changes.next().await, start.elapsed()) };
            let (updated, (change, time)) = tokio::join!(registration.update(|_| instance), heard);
            updated?;
            let is_right = matches!(change, Some(ServiceChange::Updated(new)) if new.port() == Some(port));
            ensure!(is_right, "the watcher missed a change");
            Ok(time)
        })
        .await
    }

    async fn load(&self, discovery: &ServiceDiscovery) -> Result<Vec<f64>> {
        self.repeat(async || {
            let start = Instant::now();
            let watch = discovery.watch(NAME).await?;
            ensure!(watch.instances().len() == self.size, "the watch has another size");
            Ok(start.elapsed())
        })
        .await
    }

    async fn choose(&self, discovery: &ServiceDiscovery) -> Result<Vec<f64>> {
        let watch = discovery.watch(NAME).await?;
        self.repeat(async || {
            let start = Instant::now();
            for _ in 0..CHOICES {
                let _ = black_box(watch.round_robin().context("no instance was chosen")?);
            }
            Ok(start.elapsed())
        })
        .await
    }

    /// The nanoseconds of each sample of one turn.
    async fn repeat(&self, mut sample: impl AsyncFnMut() -> Result<Duration>) -> Result<Vec<f64>> {
        let (start, mut times) = (Instant::now(), Vec::new());
        while times.is_empty() || start.elapsed() < self.turn {
            times.push(sample().await?.as_nanos() as f64);
        }
        Ok(times)
    }
}

fn timed(port: u16) -> ServiceInstance {
    ServiceInstance::new(NAME, "127.0.0.1", port).with_id("timed")
}

fn median(mut samples: Vec<f64>) -> Option<f64> {
    samples.sort_by(f64::total_cmp);
    samples.get(samples.len() / 2).copied()
}
