//! The real thing: creates that sit in a frozen follower while their client moves on.

use std::time::Duration;

use futures::future::{join_all, try_join_all};
use zookeeper_recipes::{CreateMode, InterProcessMutex};
use zookeeper_testkit::{Ensemble, Op, Proxy, eventually};

use crate::support::{builder, soon};

const LOCKS: usize = 120;

/// When the follower wakes, it finds creates on one connection and a handshake on another, both long abandoned.
/// The handshake makes it the session's owner again, and the creates that it forwards in time are applied.
#[tokio::test]
async fn no_lock_keeps_a_second_node() {
    let ensemble = Ensemble::builder().tick(Duration::from_secs(2)).setting("syncLimit", 15).start().await;
    let followers = ensemble.followers().await;
    let (frozen, sound) = (ensemble.server(followers[0]), ensemble.server(followers[1]));
    let (first, second) = tokio::join!(Proxy::start(frozen.address()), Proxy::start(sound.address()));
    second.refuse();
    let hosts = format!("{},{}", first.connect_string(), second.connect_string());
    let client = builder(hosts).session_timeout(Duration::from_secs(10)).connect().await.unwrap();

    let paths: Vec<_> = (0..LOCKS).map(|index| format!("/{index}")).collect();
    try_join_all(paths.iter().map(|path| client.create(path, b"", CreateMode::Persistent))).await.unwrap();
    let locks: Vec<_> = paths.iter().map(|path| InterProcessMutex::new(&client, path).unwrap()).collect();
    locks[0].with_lock(async |_| ()).await.unwrap();

    frozen.pause();
    first.take_requests();
    let sent = |op| first.requests().iter().filter(|request| request.has(op)).count();
    let move_on = async {
        eventually("creates are on their way", async || sent(Op::Create) >= 16).await;
        first.disconnect();
        eventually("a handshake is on its way", async || sent(Op::Connect) > 0).await;
        first.refuse();
        second.heal();
    };
    let (guards, ()) = tokio::join!(soon(try_join_all(locks.iter().map(|lock| lock.lock_owned()))), move_on);
    frozen.resume();

    // A new session is a write, which the follower forwards after all that it had.
    let witness = builder(frozen.connect_string()).connect().await.unwrap();
    witness.sync().await.unwrap();
    join_all(guards.unwrap().into_iter().map(|guard| guard.unlock())).await;
    eventually("no node is left", async || frozen.ephemeral_count().await == 0).await;
    let stats = try_join_all(paths.iter().map(|path| witness.exists(path))).await.unwrap();
    let late = stats.iter().flatten().map(|stat| stat.cversion / 2).sum::<i32>() - LOCKS as i32 - 1;
    println!("{late} creates were applied late");
}
