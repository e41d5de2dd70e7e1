//! What counts against a session's budget for ephemeral nodes, and what gives it back.

use futures::future::join_all;
use zookeeper_recipes::unstable::RecipeSupport;
use zookeeper_recipes::{
    Client, CreateMode, DistributedDoubleBarrier, Error, InterProcessLock, InterProcessSemaphore,
    PersistentNode, Result, Transaction,
};
use zookeeper_testkit::{Op, Proxy, eventually};

use crate::support::stage::{cycle, mutex_at, take};
use crate::support::{World, soon};

/// The client is told of small servers, so that this many of the [`long`] paths fill its session.
const ROOM: usize = 7;
const LIMIT: usize = 14_336;

fn long(index: usize) -> String {
    format!("/dir/{index:01900}")
}

async fn start() -> (World, Client, Proxy) {
    let world = World::new().await;
    world.make_directory("/dir").await;
    let (client, proxy) = world.proxied_with(|client| client.jute_maxbuffer(8192)).await;
    (world, client, proxy)
}

async fn add(client: &Client, index: usize) -> Result<String> {
    client.create(&long(index), b"", CreateMode::Ephemeral).await
}

async fn fill(client: &Client, count: usize) {
    for index in 0..count {
        add(client, index).await.unwrap();
    }
}

fn is_full<T>(result: Result<T>) -> bool {
    matches!(result, Err(Error::SessionFull { limit: LIMIT, .. }))
}

fn listings(proxy: &Proxy) -> usize {
    proxy.requests().iter().filter(|request| request.op == Op::GetEphemerals).count()
}

#[tokio::test]
async fn every_way_of_making_an_ephemeral_node_is_refused_and_no_other() {
    let (world, client, _proxy) = start().await;
    fill(&client, ROOM).await;
    let path = &long(ROOM);
    for mode in [CreateMode::Ephemeral, CreateMode::EphemeralSequential] {
        assert!(is_full(client.create(path, b"", mode).await));
        assert!(is_full(client.commit(Transaction::new().create(path, b"", mode)).await));
        let refusal = Error::SessionFull { path: path.clone(), limit: LIMIT };
        assert_eq!(client.create(path, b"", mode.protected()).await, Err(refusal));
    }
    assert!(is_full(soon(mutex_at(&client, path).lock_owned()).await));
    assert!(is_full(soon(InterProcessSemaphore::new(&client, path, 2).unwrap().lock_owned()).await));
    assert!(is_full(soon(PersistentNode::start(&client, path, b"").unwrap().created()).await));
    assert!(is_full(soon(DistributedDoubleBarrier::new(&client, path, 1).unwrap().enter()).await));
    assert_eq!(world.nodes(path).await.len(), 0);

    let other = &long(ROOM + 1);
    client.create(other, b"", CreateMode::Persistent).await.unwrap();
    client.commit(Transaction::new().delete(other).create(other, b"", CreateMode::Container)).await.unwrap();
}

#[tokio::test]
async fn nodes_from_transactions_and_locks_count() {
    let (_world, client, _proxy) = start().await;
    let create = |all: Transaction, index| all.create(&long(index), b"", CreateMode::EphemeralSequential);
    client.commit((0..3).fold(Transaction::new(), create)).await.unwrap();
    let mut guards = Vec::new();
    for index in 3..ROOM {
        guards.push(take(&mutex_at(&client, &long(index))).await);
    }
    assert!(is_full(add(&client, ROOM).await));
    guards.pop().unwrap().unlock().await.unwrap();
    add(&client, ROOM).await.unwrap();
}

#[tokio::test]
async fn creates_in_flight_count() {
    let (world, client, _proxy) = start().await;
    let results = join_all((0..5 * ROOM).map(|index| add(&client, index))).await;
    assert_eq!(results.into_iter().map(is_full).filter(|&is_full| is_full).count(), 4 * ROOM);
    assert_eq!(world.nodes("/dir").await.len(), ROOM);
}

#[tokio::test]
async fn a_create_in_doubt_counts_though_its_node_is_not_there() {
    let (_world, client, proxy) = start().await;
    proxy.lose_request(|request| request.has(Op::Create));
    let lost = client.create(&long(ROOM), b"", CreateMode::EphemeralSequential).await;
    assert!(matches!(lost, Err(Error::OutcomeUnknown { .. })));
    fill(&client, ROOM - 1).await;
    assert!(is_full(add(&client, ROOM).await));
}

#[tokio::test]
async fn a_lock_whose_reply_was_lost_counts_once_and_only_while_it_is_held() {
    let (_world, client, proxy) = start().await;
    let lock = mutex_at(&client, &long(ROOM));
    for _ in 0..ROOM {
        let trap = proxy.lose_reply(|request| request.has_on(Op::Create, "-lock-"));
        cycle(&lock).await;
        assert!(trap.has_sprung());
    }
    fill(&client, ROOM).await;
}

#[tokio::test]
async fn creates_that_were_refused_or_cancelled_cost_nothing_in_the_end() {
    let (_world, client, _proxy) = start().await;
    add(&client, 0).await.unwrap();
    for _ in 0..3 * ROOM {
        assert!(matches!(add(&client, 0).await, Err(Error::NodeExists { .. })));
        let _ = futures::poll!(Box::pin(add(&client, 0)));
    }
    for index in 1..ROOM {
        add(&client, index).await.unwrap();
    }
}

#[tokio::test]
async fn our_own_deletes_make_room_without_a_listing() {
    let (_world, client, proxy) = start().await;
    fill(&client, ROOM - 1).await;
    for _ in 0..3 {
        client.delete(&add(&client, ROOM).await.unwrap()).await.unwrap();
        client.commit(Transaction::new().delete(&add(&client, ROOM).await.unwrap())).await.unwrap();
        cycle(&mutex_at(&client, &long(ROOM + 1))).await;
    }
    assert_eq!(listings(&proxy), 0);
}

#[tokio::test]
async fn deletes_by_others_and_a_new_session_make_room() {
    let (world, client, proxy) = start().await;
    fill(&client, ROOM).await;
    assert!(is_full(add(&client, ROOM).await));
    world.witness.delete(&long(0)).await.unwrap();
    add(&client, ROOM).await.unwrap();
    assert!(is_full(add(&client, 0).await));

    let session = client.session().await.unwrap();
    proxy.expire_sessions().await;
    soon(session.ended()).await;
    fill(&client, ROOM).await;
}

#[tokio::test]
async fn a_caller_that_keeps_asking_does_not_keep_the_server_listing() {
    let (world, client, proxy) = start().await;
    fill(&client, ROOM).await;
    for _ in 0..500 {
        assert!(is_full(add(&client, ROOM).await));
    }
    assert!(listings(&proxy) < 50, "{} listings", listings(&proxy));
    world.witness.delete(&long(0)).await.unwrap();
    eventually("there is room", async || add(&client, ROOM).await.is_ok()).await;
}
