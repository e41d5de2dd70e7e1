//! What a server says about itself, through its four-letter commands.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use super::Server;
use crate::wait::PATIENCE;

/// A server that is still starting can accept a connection and never answer it.
const PROBE_TIMEOUT: Duration = Duration::from_millis(500);

impl Server {
    /// Sends a four-letter command, such as `mntr`, and returns the answer.
    ///
    /// # Panics
    ///
    /// If `word` is not four bytes long, or the server does not answer.
    pub async fn command(&self, word: &str) -> String {
        assert!(word.len() == 4, "{word:?} is not a four-letter command");
        self.ask(word, PATIENCE).await.unwrap_or_else(|error| {
            panic!("ZooKeeper at {} did not answer {word:?}: {error}", self.address())
        })
    }

    /// One of the whole numbers that `mntr` reports, such as `zk_num_alive_connections`.
    ///
    /// # Panics
    ///
    /// If the server reports no such number.
    pub async fn metric(&self, name: &str) -> usize {
        let report = self.command("mntr").await;
        find_metric(&report, name).unwrap_or_else(|| panic!("no {name:?} in:\n{report}"))
    }

    pub(crate) async fn try_metric(&self, name: &str) -> Option<usize> {
        find_metric(&self.ask("mntr", PROBE_TIMEOUT).await.ok()?, name)
    }

    /// How many watches of any kind are set on this server.
    pub async fn watch_count(&self) -> usize {
        self.metric("zk_watch_count").await
    }

    /// How many ephemeral nodes exist.
    pub async fn ephemeral_count(&self) -> usize {
        self.metric("zk_ephemerals_count").await
    }

    /// How many nodes exist, ZooKeeper's own included.
    pub async fn node_count(&self) -> usize {
        self.metric("zk_znode_count").await
    }

    /// The paths that each session watches. ZooKeeper leaves out watches on children.
    pub async fn watches_by_session(&self) -> BTreeMap<i64, Vec<String>> {
        let mut watches = BTreeMap::<_, Vec<_>>::new();
        for (session, path) in self.watches().await {
            watches.entry(session).or_default().push(path);
        }
        watches
    }

    /// The sessions that watch each path. ZooKeeper leaves out watches on children.
    pub async fn watches_by_path(&self) -> BTreeMap<String, Vec<i64>> {
        let mut watches = BTreeMap::<_, Vec<_>>::new();
        for (session, path) in self.watches().await {
            watches.entry(path).or_default().push(session);
        }
        watches
    }

    /// The report has each session in hexadecimal, and under it each path after a tab.
    async fn watches(&self) -> Vec<(i64, String)> {
        let report = self.command("wchc").await;
        let mut watches = Vec::new();
        let mut session = 0;
        for line in report.lines().filter(|line| !line.is_empty()) {
            if let Some(path) = line.strip_prefix('\t') {
                watches.push((session, path.to_owned()));
            } else {
                let id = line.strip_prefix("0x").and_then(|id| u64::from_str_radix(id, 16).ok());
                session = id.unwrap_or_else(|| panic!("not a list of watches:\n{report}")) as i64;
            }
        }
        watches.sort();
        watches
    }

    /// `standalone`, `leader` or `follower`, if the server is serving clients.
    pub(crate) async fn mode(&self) -> Option<String> {
        self.probe().await?.lines().find_map(|line| Some(line.strip_prefix("Mode: ")?.to_owned()))
    }

    pub(super) async fn probe(&self) -> Option<String> {
        self.ask("srvr", PROBE_TIMEOUT).await.ok()
    }

    async fn ask(&self, word: &str, timeout: Duration) -> io::Result<String> {
        let (address, word) = (self.address(), word.to_owned());
        blocking::unblock(move || {
            let mut stream = TcpStream::connect_timeout(&address, timeout)?;
            stream.set_read_timeout(Some(timeout))?;
            stream.write_all(word.as_bytes())?;
            let mut answer = String::new();
            stream.read_to_string(&mut answer)?;
            Ok(answer)
        })
        .await
    }
}

fn find_metric(report: &str, name: &str) -> Option<usize> {
    report.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('\t')?.parse().ok())
}
