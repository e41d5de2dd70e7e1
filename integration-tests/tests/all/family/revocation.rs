//! A revocation reaches every kind of holder, and costs none of them its id.

use futures::FutureExt;
use zookeeper_recipes::{Client, CreateMode, LeaderObserver, LeaderSelector, Participant, revoke};
use zookeeper_testkit::{Op, eventually};

use crate::support::stage::{LOCK, look_on, mutex, queue, take};
use crate::support::{World, soon};

const REVOKE: &[u8] = b"__REVOKE__";

/// A holder that never writes its id back, as those of Curator and of version 0.1.
async fn foreign_holder(client: &Client, id: &str) -> String {
    let mode = CreateMode::EphemeralSequential.with_container_parents().protected();
    client.create(&format!("{LOCK}/lock-"), id.as_bytes(), mode).await.unwrap()
}

async fn leader(world: &World) -> Participant {
    LeaderObserver::new(&world.witness, LOCK).unwrap().leader().await.unwrap().unwrap()
}

#[tokio::test]
async fn our_leader_writes_its_id_back_whoever_revokes_it_and_however_often() {
    let world = World::new().await;
    let selector = LeaderSelector::new(&world.client().await, LOCK, "10.0.0.7:80").unwrap();
    let term = selector.lead(async |term| {
        let node = leader(&world).await.node;
        for is_ours in [false, true, false] {
            match is_ours {
                true => assert_eq!(revoke(&world.witness, LOCK).await, Ok(1)),
                false => drop(world.witness.set(&node, REVOKE).await.unwrap()),
            }
            term.revoked().await;
            let has_id = async || world.witness.get(&node).await.unwrap().0 == b"10.0.0.7:80";
            eventually("the node has its id again", has_id).await;
            let seen = leader(&world).await;
            assert_eq!((&*seen.id, seen.is_revoked()), ("10.0.0.7:80", true));
        }
    });
    soon(term).await.unwrap();
}

#[tokio::test]
async fn one_revocation_has_the_id_put_back_once() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let guard = take(&mutex(&client)).await;
    let reads = |watch| {
        proxy.requests().iter().filter(|r| r.has_on(Op::GetData, "lock-") && r.watch == watch).count()
    };
    eventually("the node is watched", async || reads(true) == 1).await;

    world.witness.set(&queue(&world.witness).await[0].node, REVOKE).await.unwrap();
    eventually("it has seen the request, and then its own write", async || reads(true) == 3).await;
    // The second reply comes after all that the last look has set off.
    for _ in 0..2 {
        client.sync().await.unwrap();
    }
    assert_eq!(reads(false), 1);
    guard.unlock().await.unwrap();
}

#[tokio::test]
async fn a_holder_that_is_cut_off_keeps_its_id_and_hears_of_the_request_later() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let guard = take(&mutex(&client)).await;
    proxy.stall();
    assert_eq!(revoke(&world.witness, LOCK).await, Ok(1));
    let seen = &queue(&world.witness).await[0];
    assert_eq!((seen.pid(), seen.is_revoked()), (Some(std::process::id()), true));
    proxy.heal();
    soon(guard.revoked()).await;
}

#[tokio::test]
async fn a_waiter_that_is_revoked_hears_of_it_and_gets_its_id_back_once_it_holds() {
    let world = World::new().await;
    let first = take(&mutex(&world.witness)).await;
    let waiter = world.enqueue(&mutex(&world.client().await)).await;
    world.witness.set(&queue(&world.witness).await[1].node, REVOKE).await.unwrap();
    waiter.stays_out().await;
    first.unlock().await.unwrap();
    let guard = waiter.granted().await;
    soon(guard.revoked()).await;
    let has_id = async || queue(&world.witness).await[0].pid() == Some(std::process::id());
    eventually("the node has its id again", has_id).await;
}

#[tokio::test]
async fn a_foreign_holder_keeps_both_the_request_and_its_id_and_old_ids_are_dropped() {
    let world = World::new().await;
    world.make_directory(LOCK).await;
    for id in ["ann\n/100%", "bob"] {
        let node = foreign_holder(&world.witness, id).await;
        for _ in 0..2 {
            assert_eq!(revoke(&world.witness, LOCK).await, Ok(1));
        }
        assert_eq!(world.witness.get(&node).await.unwrap().0, REVOKE);
        let seen = leader(&world).await;
        assert_eq!((&*seen.id, seen.is_revoked()), (id, true));
        assert_eq!(world.nodes(LOCK).await.len(), 1);
        world.witness.delete(&node).await.unwrap();
    }
    let note = String::from_utf8(world.witness.get(LOCK).await.unwrap().0).unwrap();
    assert!(note.contains("bob") && !note.contains("ann"), "{note}");
}

#[tokio::test]
async fn a_directory_that_someone_writes_to_is_left_alone_and_the_id_is_then_empty() {
    let check = async |data: &[u8]| {
        let world = World::new().await;
        foreign_holder(&world.witness, "ann").await;
        world.witness.set(LOCK, data).await.unwrap();
        assert_eq!(revoke(&world.witness, LOCK).await, Ok(1));
        assert_eq!(world.witness.get(LOCK).await.unwrap().0, data);
        let seen = leader(&world).await;
        assert_eq!((&*seen.id, seen.host(), seen.is_revoked()), ("", None, true));
    };
    tokio::join!(check(b"settings"), check(b""));
}

#[tokio::test]
async fn an_observer_waits_for_an_id_that_is_on_its_way_back() {
    let world = World::new().await;
    let node = foreign_holder(&world.witness, "ann").await;
    let (client, proxy) = world.proxied().await;
    let mut early = LeaderObserver::new(&world.witness, LOCK).unwrap().changes();
    assert_eq!(soon(early.next()).await.unwrap().unwrap().unwrap().id, "ann");

    world.witness.set(&node, REVOKE).await.unwrap();
    let reads_note =
        proxy.hold_reply(|request| request.op == Op::GetData && request.paths[0].ends_with(LOCK));
    let mut late = LeaderObserver::new(&client, LOCK).unwrap().changes();
    let restore = async {
        reads_note.sprung().await;
        foreign_holder(&world.witness, "bob").await;
        assert!(early.next().now_or_never().is_none());
        world.witness.set(&node, b"ann").await.unwrap();
        reads_note.release();
    };
    assert_eq!(tokio::join!(soon(late.next()), restore).0.unwrap().unwrap().unwrap().id, "ann");
    tokio::select! {
        again = early.next() => panic!("the same leader was reported again: {again:?}"),
        () = look_on() => {}
    }
}
