//! Barriers, shared values, the cache and membership.

mod atomic;
mod barrier;
mod cache;
mod cache_faults;
mod curator;
mod double_barrier;
mod leaks;
mod member;
mod shared;

use std::time::Duration;

use zookeeper_recipes::{Client, CreateMode, Error, RetryPolicy};
use zookeeper_testkit::{Op, Proxy, Request, eventually};

use crate::support::{World, soon};

/// A timeout that is meant to run out, and one that is not.
const SHORT: Duration = Duration::from_millis(200);
const LONG: Duration = Duration::from_secs(60);

/// Creates or writes a node, as another process would.
async fn put(world: &World, path: &str, data: impl AsRef<[u8]>) {
    let data = data.as_ref();
    match world.witness.create(path, data, CreateMode::Persistent.with_parents()).await {
        Err(Error::NodeExists { .. }) => drop(world.witness.set(path, data).await.unwrap()),
        created => drop(created.unwrap()),
    }
}

/// A client behind a proxy, whose retry policy gives up at once.
async fn impatient(world: &World) -> (Client, Proxy) {
    let proxy = Proxy::start(world.server.address()).await;
    let client = crate::support::builder(proxy.connect_string())
        .namespace(&world.namespace)
        .connection_timeout(Duration::from_secs(1))
        .retry_policy(RetryPolicy::never())
        .start()
        .unwrap();
    soon(client.connected()).await.unwrap();
    (client, proxy)
}

/// Acts like a server that is down, until `heal`.
async fn cut_off(client: &Client, proxy: &Proxy) {
    proxy.refuse();
    proxy.reset();
    eventually("the client notices", async || !client.state().is_connected()).await;
}

/// Picks the request that has `index` others before it, not counting those that keep a session alive.
fn nth(index: usize) -> impl FnMut(&Request) -> bool + Send + 'static {
    let mut seen = 0;
    move |request| {
        let counts = !request.is_heartbeat() && request.op != Op::Connect;
        seen += usize::from(counts);
        counts && seen == index + 1
    }
}

fn writes(request: &Request) -> bool {
    request.has(Op::SetData)
}

/// Waits until `count` watches on data are set in the world's namespace.
async fn await_watches(world: &World, count: usize) {
    eventually(&format!("there are {count} watches"), async || {
        let watches = world.server.watches_by_path().await.into_iter();
        let ours = watches.filter(|(path, _)| path.contains(&world.namespace));
        ours.map(|(_, sessions)| sessions.len()).sum::<usize>() == count
    })
    .await;
}
