//! A network that is unreachable, where `zookeeper-client` would spin without yielding.
//!
//! Each test runs in a network namespace of its own, whose loopback starts out down.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::time::Duration;

use zookeeper_recipes::{Client, ConnectionState, Error};
use zookeeper_testkit::eventually;

use crate::loss::short_lived;
use crate::support::stage::{cycle, mutex, take};
use crate::support::{Child, World, role, soon};

/// Runs `test` in a process whose network and mounts are its own.
pub(crate) async fn in_own_network(test: impl Future<Output = ()>) {
    let own = ["net", "mnt"].map(|kind| fs::read_link(format!("/proc/self/ns/{kind}")).unwrap());
    let own = own.map(|namespace| namespace.display().to_string());
    if let Some(parent_s) = role() {
        assert!(!own.iter().any(|namespace| parent_s.contains(namespace)), "these are the machine's own");
        return test.await;
    }
    let mut unshare = vec!["unshare", "--net", "--mount", "--propagation=private"];
    if fs::metadata("/proc/self").unwrap().uid() != 0 {
        unshare.push("--map-root-user");
    }
    Child::start_under(&unshare, &own.join(" ")).passes().await;
}

pub(crate) fn set_loopback(state: &str) {
    let path = format!("{}:/usr/sbin:/sbin", std::env::var("PATH").unwrap());
    let set = Command::new("ip").env("PATH", path).args(["link", "set", "lo", state]).status();
    assert!(set.unwrap().success());
}

/// The process's user and system time, which Linux gives in hundredths of a second.
fn cpu_time() -> Duration {
    let stat = fs::read_to_string("/proc/self/stat").unwrap();
    let times = stat.rsplit_once(')').unwrap().1.split_whitespace().skip(11).take(2);
    Duration::from_millis(10 * times.map(|time| time.parse::<u64>().unwrap()).sum::<u64>())
}

async fn assert_idle() {
    const SPAN: Duration = Duration::from_secs(2);
    let before = cpu_time();
    tokio::time::sleep(SPAN).await;
    let used = cpu_time() - before;
    assert!(used < SPAN / 10, "{used:?} of CPU in {SPAN:?}");
}

#[tokio::test]
async fn an_unreachable_network_gives_a_timely_error_and_does_not_spin() {
    in_own_network(async {
        let builder = Client::builder("127.0.0.1:2181").connection_timeout(Duration::from_secs(2));
        // The two share this runtime's one thread.
        let (connected, ()) = tokio::join!(soon(builder.connect()), assert_idle());
        let error = connected.unwrap_err();
        assert!(matches!(&error, Error::Unreachable { hosts, .. } if hosts == "127.0.0.1:2181"));
    })
    .await;
}

#[tokio::test]
async fn a_holder_whose_network_goes_down_is_told_does_not_spin_and_recovers() {
    in_own_network(async {
        set_loopback("up");
        let world = World::new().await;
        let hosts = world.server.connect_string();
        let client = short_lived(crate::support::builder(hosts)).connect().await.unwrap();
        let mutex = mutex(&client);
        let guard = take(&mutex).await;

        set_loopback("down");
        soon(guard.lost()).await;
        assert_idle().await;
        eventually("the session is given up", async || client.state() == ConnectionState::Lost).await;
        assert_idle().await;

        set_loopback("up");
        cycle(&mutex).await;
    })
    .await;
}
