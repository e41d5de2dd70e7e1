//! A panic in a recipe's background task is its callers' error, and nobody waits for ever.

use std::time::Duration;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use zookeeper_recipes::{DistributedAtomicLong, Error, PersistentNode, RetryPolicy};
use zookeeper_testkit::Op;

use crate::support::stage::alone;
use crate::support::{World, soon};

#[tokio::test]
async fn a_counter_reports_a_panic_and_then_counts_on() {
    let world = World::new().await;
    let policy = RetryPolicy::custom(|_, _| -> Option<Duration> { panic!("a bad policy") });
    let (client, proxy) = world.proxied_with(|builder| builder.retry_policy(policy)).await;
    let counter = DistributedAtomicLong::new(&client, "/count").unwrap();
    proxy.lose_reply(|request| request.has(Op::GetData));
    assert_eq!(soon(counter.increment()).await, Err(Error::Panicked { message: "a bad policy".into() }));
    assert_eq!(soon(counter.increment()).await.unwrap().after, 1);
}

#[tokio::test]
async fn a_persistent_node_reports_a_panic() {
    alone(async {
        let log = tracing_subscriber::fmt::layer().with_writer(|| -> std::io::Sink { panic!("a bad log") });
        let recipes_only = Targets::new().with_target("zookeeper_recipes", Level::WARN);
        tracing_subscriber::registry().with(log).with(recipes_only).init();
        let world = World::new().await;
        // It warns that the path is taken.
        world.make_directory("/node").await;
        let node = PersistentNode::start(&world.witness, "/node", b"").unwrap();
        assert_eq!(soon(node.created()).await, Err(Error::Panicked { message: "a bad log".into() }));
        soon(node.close()).await.unwrap();
    })
    .await;
}
