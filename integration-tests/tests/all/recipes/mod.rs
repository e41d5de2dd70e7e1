//! Barriers, shared values, the cache and membership.

mod atomic;
mod barrier;
mod cache;
mod cache_faults;
mod cache_scope;
mod curator;
mod double_barrier;
mod leaks;
mod member;
mod node_modes;
mod shared;

use std::time::Duration;

use zookeeper_recipes::{
    Cache, Client, CreateMode, DistributedAtomicLong, DistributedBarrier, DistributedDoubleBarrier, Error,
    GroupMember, Result, SharedCount,
};
use zookeeper_testkit::{Op, Proxy, Request, eventually};

use crate::framework::impatient;
use crate::support::World;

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

/// Compiles only if every recipe can be used from a spawned task.
#[expect(dead_code, clippy::manual_async_fn)]
fn all_futures_are_send(client: &Client) -> impl Future<Output = Result<()>> + Send {
    async move {
        let barrier = DistributedBarrier::new(client, "/")?;
        tokio::try_join!(barrier.set(), barrier.remove(), barrier.wait_timeout(SHORT))?;
        let mut barrier = DistributedDoubleBarrier::new(client, "/", 1)?;
        barrier.enter_timeout(SHORT).await?;
        barrier.leave_timeout(SHORT).await?;
        let mut count = SharedCount::open(client, "/", 0).await?;
        let seen = count.next().await?;
        tokio::try_join!(count.set(1), count.try_set(&seen, 1))?;
        let counter = DistributedAtomicLong::new(client, "/")?;
        tokio::try_join!(counter.get(), counter.set(1), counter.compare_and_set(1, 2))?;
        Cache::of_tree(client, "/")?.events().next().await;
        let mut member = GroupMember::join(client, "/", "", b"")?;
        tokio::try_join!(member.joined_timeout(SHORT), member.set_data(b""))?;
        member.next().await?;
        member.leave().await
    }
}
