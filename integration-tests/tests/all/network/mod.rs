//! Load, narrow links, host names, hosts that change, and servers that are set up strictly.

mod bounds;
mod changing_hosts;
mod fatal_requests;
#[cfg(target_os = "linux")]
mod names;
mod narrow_link;
mod panics;
mod reconfiguration;
mod strict_servers;

use zookeeper_recipes::{Client, CreateMode};
use zookeeper_testkit::{Op, Proxy};

/// How many of the requests that the proxy remembers are an `op`.
fn count(proxy: &Proxy, op: Op) -> usize {
    proxy.requests().iter().filter(|request| request.op == op).count()
}

/// Creates `nodes` children of `/data` with `size` bytes each, and gives their paths.
async fn fill(client: &Client, nodes: usize, size: usize) -> Vec<String> {
    let mut paths = Vec::new();
    for number in 0..nodes {
        let (path, mode) = (format!("/data/{number}"), CreateMode::Persistent.with_parents());
        paths.push(client.create(&path, &vec![number as u8; size], mode).await.unwrap());
    }
    paths
}
