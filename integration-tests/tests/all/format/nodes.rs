//! The names and data of nodes.

use futures::future::join_all;
use zookeeper_recipes::{
    Client, CreateMode, DistributedAtomicLong, DistributedBarrier, GroupMember, InterProcessMutex,
    InterProcessReadWriteLock, InterProcessSemaphore, LeaderLatch, LeaderSelector, NodeKind, SharedCount,
    SharedValue, participants, path, revoke,
};
use zookeeper_testkit::eventually;

use super::rows;
use crate::support::stage::look_on;
use crate::support::{Attempt, World, soon};

const NODES: &str = include_str!("v1/nodes.txt");
const VALUES: &str = include_str!("v1/values.txt");

/// Takes the `recipe` at the path of that name, and runs `inside` while holding it.
async fn hold(client: &Client, recipe: &str, inside: impl Future<Output = ()>) {
    let path = &format!("/{recipe}");
    let sides = InterProcessReadWriteLock::new(client, path).unwrap();
    let _guard = match recipe {
        "mutex" => InterProcessMutex::new(client, path).unwrap().lock_owned().await,
        "read" => sides.read_lock().lock_owned().await,
        "write" => sides.write_lock().lock_owned().await,
        "semaphore" | "turnstile" => InterProcessSemaphore::new(client, path, 1).unwrap().acquire(1).await,
        "selector" => {
            return LeaderSelector::new(client, path, "replica-1").unwrap().lead(|_| inside).await.unwrap();
        }
        _ => {
            let latch = LeaderLatch::join(client, path, "replica-1").unwrap();
            latch.await_leadership().await.unwrap();
            return inside.await;
        }
    }
    .unwrap();
    inside.await;
}

/// A node's name, with each hex digit of its UUID as an `x`.
fn shape(name: &str) -> String {
    let (uuid, rest) = name.strip_prefix("_c_").unwrap().split_at(36);
    uuid.replace(|digit| matches!(digit, '0'..='9' | 'a'..='f'), "x") + rest
}

fn bytes(hex: &str) -> Vec<u8> {
    (0..hex.len() / 2).map(|at| u8::from_str_radix(&hex[2 * at..][..2], 16).unwrap()).collect()
}

#[tokio::test]
async fn an_old_holder_is_described_waited_for_and_revoked() {
    let world = World::new().await;
    let client = &world.witness;
    let kinds = {
        use NodeKind::*;
        [Mutex, Read, Write, Lease, Mutex, Mutex, Latch]
    };
    let check = async |([recipe, node, data], kind): ([&str; 3], NodeKind)| {
        client.create(node, data.as_bytes(), CreateMode::Ephemeral.with_parents()).await.unwrap();
        let directory = path::split(node).0;
        let queues = participants(client, &[directory.into()]).await.unwrap();
        let [holder] = &queues[0][..] else { panic!("{recipe}: {queues:?}") };
        assert_eq!((&*holder.node, holder.kind, &*holder.id, holder.is_holder), (node, kind, data, true));
        assert_eq!(holder.pid().zip(holder.host()), data.contains('@').then_some((4121, "db-1")));
        if kind != NodeKind::Latch {
            assert_eq!(revoke(client, directory).await, Ok(1));
            assert_eq!(client.get(node).await.unwrap().0, b"__REVOKE__");
        }

        let mut newcomer = Box::pin(async {
            match InterProcessReadWriteLock::new(client, directory).unwrap() {
                sides if kind == NodeKind::Read => drop(sides.write_lock().lock().await.unwrap()),
                _ => hold(client, recipe, async {}).await,
            }
        });
        tokio::select! {
            () = &mut newcomer => panic!("{recipe}: the old holder was overlooked"),
            () = look_on() => client.delete(node).await.unwrap(),
        }
        soon(newcomer).await;
    };
    assert_eq!(join_all(rows(NODES).zip(kinds).map(check)).await.len(), 7);
}

#[tokio::test]
async fn a_new_holder_writes_the_same_node_but_for_a_leases_limit() {
    let world = World::new().await;
    let client = &world.witness;
    // A newcomer stays in the turnstile only while the semaphore is full.
    let full = CreateMode::EphemeralSequential.with_parents();
    client.create("/turnstile/leases/lease-", b"", full).await.unwrap();
    for [recipe, node, data] in rows(NODES) {
        let (directory, name) = path::split(node);
        let compare = async {
            world.await_nodes(directory, 1).await;
            let written = world.nodes(directory).await.remove(0);
            // Version 0.1 looks only at the end of a name.
            assert_eq!(shape(&written), shape(name).replace("lease-", "limit-1-lease-"));
            let id =
                String::from_utf8(client.get(&path::join(directory, &written)).await.unwrap().0).unwrap();
            match id.split_once('@') {
                Some((pid, host)) => {
                    assert!(data.contains('@') && pid == std::process::id().to_string() && !host.is_empty())
                }
                None => assert_eq!(id, data),
            }
            assert_eq!(client.exists(directory).await.unwrap().unwrap().version, 1, "{recipe}'s directory");
        };
        tokio::select! {
            () = hold(client, recipe, std::future::pending()) => unreachable!(),
            () = compare => {}
        }
    }
}

#[tokio::test]
async fn old_values_are_read() {
    let client = &World::new().await.witness;
    for [node, hex] in rows(VALUES) {
        client.create(node, &bytes(hex), CreateMode::Persistent.with_parents()).await.unwrap();
    }
    assert_eq!(SharedCount::open(client, "/count", 0).await.unwrap().get().unwrap().value, -2);
    assert_eq!(DistributedAtomicLong::new(client, "/long").unwrap().get().await, Ok((1 << 32) + 2));
    assert_eq!(SharedValue::open(client, "/value", b"").await.unwrap().get().unwrap().value, b"normal");
    let barrier = DistributedBarrier::new(client, "/barrier").unwrap();
    assert!(barrier.wait_timeout(std::time::Duration::ZERO).await.timed_out());
    let member = GroupMember::join(client, "/group", "new", b"").unwrap();
    eventually("the old member is seen", async || member.members().contains_key("50%")).await;
    assert_eq!(member.members()["50%"], b"10.0.0.7");
}

#[tokio::test]
async fn values_are_written_the_same() {
    let client = &World::new().await.witness;
    SharedCount::open(client, "/count", -2).await.unwrap();
    DistributedAtomicLong::new(client, "/long").unwrap().add((1 << 32) + 2).await.unwrap();
    SharedValue::open(client, "/value", b"normal").await.unwrap();
    DistributedBarrier::new(client, "/barrier").unwrap().set().await.unwrap();
    let member = GroupMember::join(client, "/group", "50%", b"10.0.0.7").unwrap();
    soon(member.joined()).await.unwrap();
    for [node, hex] in rows(VALUES) {
        assert_eq!(client.get(node).await.unwrap().0, bytes(hex), "{node}");
    }
}
