//! The client: connecting, namespaces, retries, states and node operations.

mod acls;
mod bad_input;
mod changes;
mod connect;
mod imports;
mod lost_writes;
mod namespaces;
mod nodes;
mod retries;
mod states;
mod transactions;
mod watches;

use std::time::Duration;

use zookeeper_recipes::{Client, CreateMode, Error, RetryPolicy};
use zookeeper_testkit::Proxy;

use crate::support::{World, builder, soon};

/// A client that gives up on an outage at once. Its first connection may take as long as it needs.
pub(crate) async fn impatient(world: &World) -> (Client, Proxy) {
    let proxy = Proxy::start(world.server.address()).await;
    let client = builder(proxy.connect_string())
        .namespace(&world.namespace)
        .connection_timeout(Duration::from_millis(500))
        .retry_policy(RetryPolicy::never())
        .start()
        .unwrap();
    soon(client.connected()).await.unwrap();
    (client, proxy)
}

/// Creates a persistent node and its parents.
async fn put(client: &Client, path: &str, data: &str) {
    client.create(path, data.as_bytes(), CreateMode::Persistent.with_parents()).await.unwrap();
}

/// A node's text and version, if it exists.
async fn look(client: &Client, path: &str) -> Option<(String, i32)> {
    match client.get(path).await {
        Err(Error::NoNode { .. }) => None,
        found => {
            found.map(|(data, stat)| (String::from_utf8(data).unwrap(), stat.version)).map(Some).unwrap()
        }
    }
}

fn no_node<T>(path: &str) -> Result<T, Error> {
    Err(Error::NoNode { path: path.into() })
}
