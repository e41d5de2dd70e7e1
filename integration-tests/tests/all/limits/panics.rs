//! A panic in a recipe's background task is its callers' error, and nobody waits for ever.

use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use futures::FutureExt;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use zookeeper_recipes::{
    DistributedAtomicLong, Error, InterProcessLock, InterProcessMultiLock, PersistentNode, RetryPolicy,
};
use zookeeper_testkit::Op;

use crate::support::stage::{alone, mutex_at, take};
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

#[tokio::test]
async fn a_waker_that_panics_keeps_nobody_else_from_hearing_of_a_close() {
    struct Broken;
    impl Wake for Broken {
        fn wake(self: Arc<Self>) {
            std::panic::resume_unwind(Box::new("a bad executor"));
        }
    }
    let world = World::new().await;
    let client = world.client().await;
    let (first, second) = (mutex_at(&client, "/a"), mutex_at(&client, "/b"));
    let (blocker, holder) = (take(&first).await, take(&second).await);
    let mut waiter = Box::pin(first.lock_owned());
    assert!(waiter.poll_unpin(&mut Context::from_waker(&Waker::from(Arc::new(Broken)))).is_pending());

    let finish = async {
        soon(holder.revoked()).await;
        drop((blocker, holder));
    };
    tokio::join!(client.close(), finish);
}

#[tokio::test]
async fn a_log_that_panics_at_a_release_keeps_no_other_lock_of_the_guard_held() {
    alone(async {
        let world = World::new().await;
        let (client, rival) = (world.client().await, world.client().await);
        let [all, rivals] =
            [&client, &rival].map(|client| InterProcessMultiLock::from_paths(client, ["/a", "/b"]).unwrap());
        let guard = soon(all.lock_owned()).await.unwrap();

        let log = tracing_subscriber::fmt::layer().with_writer(|| -> std::io::Sink { panic!("a bad log") });
        tracing::subscriber::with_default(tracing_subscriber::registry().with(log), || drop(guard));
        drop(soon(rivals.lock()).await.unwrap());
    })
    .await;
}
