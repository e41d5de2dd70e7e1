//! The servers, the relays in front of them, and the nodes that runs start from.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Result;
use futures::future::{join_all, try_join_all};
use zookeeper_client::{Acls, Client, CreateMode, Error};
use zookeeper_testkit::{Builder, Ensemble, Proxy, Server};

use crate::workload::PAYLOAD;

const DELAY: Duration = Duration::from_millis(1);
const FAN_OUT: usize = 100;
/// Operations in one transaction.
const BATCH: usize = 500;

enum Servers {
    One(Server),
    Three(Ensemble),
}

pub(crate) struct Cluster {
    /// Prepares and tidies between turns.
    janitor: Client,
    directories: AtomicUsize,
    relays: Vec<Proxy>,
    servers: Servers,
}

impl Servers {
    fn all(&self) -> &[Server] {
        match self {
            Self::One(server) => std::slice::from_ref(server),
            Self::Three(ensemble) => ensemble.servers(),
        }
    }
}

/// The settings of ZooKeeper's sample configuration, with room for a million directories.
fn stock<T>(builder: Builder<T>) -> Builder<T> {
    builder.durable(true).tick(Duration::from_secs(2)).stock_session_limits().jvm_flag("-Xmx2g")
}

impl Cluster {
    pub(crate) async fn start(ensemble: bool) -> Result<Self> {
        let servers = if ensemble {
            Servers::Three(stock(Ensemble::builder()).direct_links().start().await)
        } else {
            Servers::One(stock(Server::builder()).start().await)
        };
        let relays = join_all(servers.all().iter().map(|server| Proxy::start_opaque(server.address()))).await;
        for relay in &relays {
            relay.delay(DELAY);
        }
        let connector = Client::connector().with_session_timeout(Duration::from_secs(40));
        let janitor = connector.connect(&servers.all()[0].connect_string()).await?;
        Ok(Self { janitor, directories: AtomicUsize::new(0), relays, servers })
    }

    pub(crate) fn connect_string(&self, delayed: bool) -> String {
        let hosts: Vec<_> = if delayed {
            self.relays.iter().map(Proxy::connect_string).collect()
        } else {
            self.servers.all().iter().map(Server::connect_string).collect()
        };
        hosts.join(",")
    }

    /// Makes a new directory. Unless `nodes` is zero, its child `0` is the root of a tree of that size.
    pub(crate) async fn directory(&self, nodes: usize) -> Result<String> {
        let persistent = CreateMode::Persistent.with_acls(Acls::anyone_all());
        let directory = format!("/run-{}", self.directories.fetch_add(1, Ordering::Relaxed));
        self.janitor.create(&directory, &[], &persistent).await?;
        for first in (0..nodes).step_by(BATCH) {
            let mut batch = self.janitor.new_multi_writer();
            for node in first..nodes.min(first + BATCH) {
                batch.add_create(&tree_path(&directory, node), &PAYLOAD, &persistent)?;
            }
            batch.commit().await?;
        }
        Ok(directory)
    }

    /// How many children a node has, or none if it is missing.
    pub(crate) async fn children(&self, path: &str) -> Result<i32> {
        Ok(self.janitor.check_stat(path).await?.map_or(0, |stat| stat.num_children))
    }

    /// Deletes a subtree, or the server would reap its containers during somebody else's turn.
    pub(crate) async fn sweep(&self, path: &str) -> Result<()> {
        // The server's reaper, or a session that is just ending, may get to any node first.
        let children = match self.janitor.list_children(path).await {
            Err(Error::NoNode) => return Ok(()),
            listed => listed?,
        };
        for names in children.chunks(BATCH) {
            let paths: Vec<_> = names.iter().map(|name| format!("{path}/{name}")).collect();
            let mut batch = self.janitor.new_multi_writer();
            paths.iter().try_for_each(|leaf| batch.add_delete(leaf, None))?;
            if batch.commit().await.is_err() {
                try_join_all(paths.iter().map(|child| Box::pin(self.sweep(child)))).await?;
            }
        }
        match self.janitor.delete(path, None).await {
            Err(Error::NoNode) => Ok(()),
            deleted => Ok(deleted?),
        }
    }
}

/// Nodes are numbered breadth first, so each comes after its parent.
fn tree_path(directory: &str, node: usize) -> String {
    let parent = node.checked_sub(1).map(|before| tree_path(directory, before / FAN_OUT));
    format!("{}/{node}", parent.as_deref().unwrap_or(directory))
}
