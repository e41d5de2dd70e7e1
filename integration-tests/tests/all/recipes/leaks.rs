//! Background tasks are counted for a whole process, so this runs in one of its own.

use std::any::Any;

use zookeeper_recipes::unstable::background::task_count;
use zookeeper_recipes::{
    Cache, Client, DistributedAtomicLong, DistributedDoubleBarrier, GroupMember, PersistentNode, SharedCount,
};
use zookeeper_testkit::{Proxy, eventually};

use super::{SHORT, cut_off};
use crate::support::{Child, World, builder, role};

#[tokio::test]
async fn no_task_outlives_its_recipe_its_callers_or_its_client() {
    let Some(role) = role() else {
        let world = World::new().await;
        let role = format!("{} {}", world.server.address(), world.namespace);
        return Child::start(&role).passes().await;
    };
    let (server, namespace) = role.split_once(' ').unwrap();
    let proxy = Proxy::start(server.parse().unwrap()).await;
    let client = builder(proxy.connect_string()).namespace(namespace).connect().await.unwrap();
    let await_tasks = async |count| {
        eventually(&format!("there are {count} tasks"), async || task_count() == count).await;
    };
    // The trees' session stays until the client closes.
    let sessions = 2 * task_count();

    let recipes = start_all(&client).await;
    assert!(task_count() > sessions);
    drop(recipes);
    await_tasks(sessions).await;

    cut_off(&client, &proxy).await;
    let counter = DistributedAtomicLong::new(&client, "/atomic").unwrap();
    assert!(tokio::time::timeout(SHORT, counter.increment()).await.is_err());
    await_tasks(sessions).await;
    proxy.heal();

    let _recipes = start_all(&client).await;
    client.close().await;
    await_tasks(0).await;
}

async fn start_all(client: &Client) -> impl Any + use<> {
    let cache = Cache::of_tree(client, "/").unwrap();
    let node = PersistentNode::start(client, "/node", b"").unwrap();
    let member = GroupMember::join(client, "/group", "id", b"").unwrap();
    let count = SharedCount::open(client, "/count", 0).await.unwrap();
    let counter = DistributedAtomicLong::new(client, "/atomic").unwrap();
    let mut barrier = DistributedDoubleBarrier::new(client, "/barrier", 1).unwrap();
    tokio::try_join!(cache.loaded(), node.created(), member.joined(), counter.increment(), barrier.enter())
        .unwrap();
    (cache, node, member, count, counter, barrier)
}
