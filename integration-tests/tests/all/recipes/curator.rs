//! Each recipe, shared with its counterpart in Apache Curator.

use futures::future::join_all;
use peers::{Language, Peer};
use zookeeper_recipes::{
    DistributedAtomicLong, DistributedBarrier, DistributedDoubleBarrier, GroupMember, PersistentNode,
    SharedCount, SharedValue,
};
use zookeeper_testkit::eventually;

use super::cache::{dump, loaded};
use super::{SHORT, await_watches, put};
use crate::support::{Attempt, World, soon};

struct Java(Peer);

impl Java {
    async fn start() -> (World, Self) {
        let world = World::new().await;
        let hosts = world.server.connect_string();
        let peer = Peer::start(Language::Java, &hosts, &world.namespace).await.unwrap();
        (world, Self(peer))
    }

    async fn ask(&mut self, command: &str) -> String {
        self.0.ask(command).await.unwrap()
    }

    async fn await_answer(&mut self, command: &str, answer: &str) {
        let what = format!("`{command}` gives `{answer}`");
        eventually(&what, async || self.ask(command).await == answer).await;
    }

    /// Sends a command that must block.
    async fn begin(&mut self, command: &str) {
        self.0.send(command).await.unwrap();
        assert!(tokio::time::timeout(SHORT, self.0.answer()).await.is_err(), "{command}");
    }

    async fn finish(&mut self) {
        self.0.answer().await.unwrap();
    }
}

#[tokio::test]
async fn each_side_waits_at_the_others_barrier() {
    let (world, mut java) = Java::start().await;
    let barrier = DistributedBarrier::new(&world.witness, "/b/single").unwrap();
    java.ask("barrier set /b/single").await;
    let (passed, _) = tokio::join!(soon(barrier.wait()), async {
        await_watches(&world, 1).await;
        java.ask("barrier remove /b/single").await
    });
    passed.unwrap();

    barrier.set().await.unwrap();
    assert_eq!(java.ask("barrier try /b/single 10").await, "false");
    java.begin("barrier await /b/single").await;
    barrier.remove().await.unwrap();
    java.finish().await;
}

#[tokio::test]
async fn a_double_barrier_holds_both_sides_whichever_comes_first() {
    let (world, mut java) = Java::start().await;
    // Names are random and decide who leaves last, so this goes on until both orders have been seen.
    let mut cases = std::collections::BTreeSet::new();
    for round in 0..200 {
        let (path, java_first) = (format!("/b/{round}"), round % 2 == 0);
        let (enter, leave) =
            (format!("double-barrier enter {path} 2"), format!("double-barrier leave {path}"));
        let mut ours = DistributedDoubleBarrier::new(&world.witness, &path, 2).unwrap();
        let first;
        if java_first {
            java.begin(&enter).await;
            world.await_nodes(&path, 1).await;
            first = world.nodes(&path).await.remove(0);
            soon(ours.enter()).await.unwrap();
            java.finish().await;
        } else {
            let (entered, name) = tokio::join!(soon(ours.enter()), async {
                world.await_nodes(&path, 1).await;
                let name = world.nodes(&path).await.remove(0);
                java.ask(&enter).await;
                name
            });
            first = entered.map(|()| name).unwrap();
        }
        cases.insert((java_first, world.nodes(&path).await.into_iter().min() == Some(first)));

        if java_first {
            java.begin(&leave).await;
            soon(ours.leave()).await.unwrap();
            java.finish().await;
        } else {
            let mut leaving = Box::pin(ours.leave());
            assert!(tokio::time::timeout(SHORT, &mut leaving).await.is_err());
            tokio::join!(soon(leaving), java.ask(&leave)).0.unwrap();
        }
        assert!(world.nodes(&path).await.is_empty());
        if cases.len() == 4 {
            break;
        }
    }
    assert_eq!(cases.len(), 4);
}

#[tokio::test]
async fn values_and_counters_are_read_and_written_by_both() {
    let (world, mut java) = Java::start().await;
    java.ask("value start /v/value from java").await;
    let mut value = SharedValue::open(&world.witness, "/v/value", b"late").await.unwrap();
    let seen = value.next().await.unwrap();
    assert_eq!(seen.value, b"from java");
    assert_eq!(value.try_set(&seen, b"from rust").await, Ok(true));
    java.await_answer("value get /v/value", "from rust").await;
    assert_eq!(java.ask("value try-set /v/value again").await, "true");
    eventually("the write arrives", async || value.get().unwrap().value == b"again").await;

    let count = SharedCount::open(&world.witness, "/v/count", -70_000).await.unwrap();
    java.ask("count start /v/count 1").await;
    assert_eq!(java.ask("count get /v/count").await, "-70000");
    java.ask("count set /v/count 300").await;
    eventually("the write arrives", async || count.get().unwrap().value == 300).await;

    let counter = DistributedAtomicLong::new(&world.witness, "/v/atomic").unwrap();
    java.ask("atomic set /v/atomic -5000000000").await;
    java.0.send("atomic increment /v/atomic 100").await.unwrap();
    let mut ours = 0;
    // We go on for as long as Java does, so that the two contend.
    while counter.get().await.unwrap() < -5_000_000_000 + ours + 100 {
        assert!(join_all([(); 4].map(|()| counter.increment())).await.iter().all(Result::is_ok));
        ours += 4;
        assert!(ours < 100_000, "Java's increments are being lost");
    }
    java.finish().await;
    assert_eq!(java.ask("atomic get /v/atomic").await, (-5_000_000_000 + ours + 100).to_string());
}

#[tokio::test]
async fn caches_persistent_nodes_and_groups_agree() {
    let (world, mut java) = Java::start().await;
    put(&world, "/t/a/b", "1").await;
    java.ask("cache start /t").await;
    let cache = loaded(&world.witness, "/t").await;
    java.ask("node start /t/java one").await;
    let _node = PersistentNode::start(&world.witness, "/t/rust", b"two").unwrap();
    let expected = "/t/a/b=1 /t/a= /t/java=one /t/rust=two /t=";
    java.await_answer("cache dump /t", expected).await;
    eventually("the caches agree", async || {
        let mut nodes = dump(&cache);
        nodes.sort();
        nodes.join(" ") == expected
    })
    .await;

    let successor = PersistentNode::start(&world.witness, "/t/java", b"three").unwrap();
    assert!(successor.created_timeout(SHORT).await.timed_out());
    java.ask("node close /t/java").await;
    soon(successor.created()).await.unwrap();

    java.ask("group join /group java 1").await;
    let mut member = GroupMember::join(&world.witness, "/group", "rust", b"2").unwrap();
    java.await_answer("group members /group", "java=1 rust=2").await;
    while !soon(member.next()).await.unwrap().contains_key("java") {}
    java.ask("group set /group 3").await;
    while soon(member.next()).await.unwrap()["java"] != b"3" {}
    member.leave().await.unwrap();
    java.await_answer("group members /group", "java=3").await;
}
