//! `SharedValue` and `SharedCount`.

use futures::future::join_all;
use zookeeper_recipes::{Client, Error, SharedCount, SharedValue};
use zookeeper_testkit::eventually;

use super::{SHORT, await_watches, cut_off, put, writes};
use crate::support::{World, soon};

const PATH: &str = "/shared/v";

async fn value(client: &Client) -> SharedValue {
    SharedValue::open(client, PATH, b"seed").await.unwrap()
}

async fn next(value: &mut SharedValue) -> Vec<u8> {
    soon(value.next()).await.unwrap().value
}

#[tokio::test]
async fn the_first_seed_stands_and_writes_reach_every_copy() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let ours = value(&world.witness).await;
    let mut theirs = SharedValue::open(&client, PATH, b"late").await.unwrap();
    assert_eq!(next(&mut theirs).await, b"seed");
    assert!(tokio::time::timeout(SHORT, theirs.next()).await.is_err());

    for version in 1..=30 {
        ours.set(&[version]).await.unwrap();
        let seen = ours.get().unwrap();
        assert_eq!((seen.version(), &seen.value[..]), (version.into(), &[version][..]));
        assert_eq!(next(&mut theirs).await, [version]);
    }
    assert_eq!(proxy.session_ids().len(), 1);
    drop((ours, theirs));
    await_watches(&world, 0).await;
}

#[tokio::test]
async fn a_set_from_a_current_copy_reads_nothing_before_it_writes() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let value = value(&client).await;
    proxy.take_requests();
    value.set(b"new").await.unwrap();
    let first = proxy.requests().into_iter().find(|request| !request.is_heartbeat());
    assert!(first.as_ref().is_some_and(writes), "{first:?}");
}

#[tokio::test]
async fn versioned_writes_of_several_processes_lose_no_update() {
    let world = World::new().await;
    let process = async |_| {
        let count = SharedCount::open(&world.client().await, PATH, -1).await.unwrap();
        for _ in 0..25 {
            loop {
                let seen = count.get().unwrap();
                if count.try_set(&seen, seen.value + 1).await.unwrap() {
                    break;
                }
                assert_ne!(count.get().unwrap(), seen);
            }
        }
    };
    soon(join_all((0..4).map(process))).await;
    assert_eq!(world.witness.get(PATH).await.unwrap().0, [0, 0, 0, 99]);
}

#[tokio::test]
async fn a_reading_of_a_deleted_node_does_not_pass_for_one_of_its_successor() {
    let world = World::new().await;
    let mut value = value(&world.client().await).await;
    let seen = soon(value.next()).await.unwrap();
    world.witness.delete(PATH).await.unwrap();
    eventually("it is missed", async || matches!(value.get(), Err(Error::NoNode { .. }))).await;
    assert!(matches!(value.set(b"x").await, Err(Error::NoNode { .. })));

    put(&world, PATH, "anew").await;
    assert_eq!(next(&mut value).await, b"anew");
    assert_eq!(value.get().unwrap().version(), seen.version());
    assert_eq!(value.try_set(&seen, b"stale").await, Ok(false));
}

#[tokio::test]
async fn a_copy_catches_up_after_a_reconnect_and_a_new_session() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let mut value = value(&client).await;
    next(&mut value).await;
    cut_off(&client, &proxy).await;
    put(&world, PATH, "while away").await;
    assert_eq!(value.get().unwrap().value, b"seed");
    proxy.heal();
    assert_eq!(next(&mut value).await, b"while away");

    proxy.expire_sessions().await;
    await_watches(&world, 1).await;
    put(&world, PATH, "later").await;
    assert_eq!(next(&mut value).await, b"later");

    client.close().await;
    assert!(matches!(soon(value.next()).await, Err(Error::Closed { .. })));
    assert!(matches!(value.get(), Err(Error::Closed { .. })));
}

#[tokio::test]
async fn a_write_across_a_loss_is_applied_once() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let value = value(&client).await;
    let mut traps = vec![proxy.lose_request(writes)];
    value.set(b"1").await.unwrap();
    traps.push(proxy.lose_reply(writes));
    value.set(b"2").await.unwrap();
    traps.push(proxy.lose_request(writes));
    assert_eq!(value.try_set(&value.get().unwrap(), b"3").await, Ok(true));
    traps.push(proxy.lose_reply(writes));
    let doubt = value.try_set(&value.get().unwrap(), b"4").await;

    assert!(matches!(doubt, Err(Error::OutcomeUnknown { .. })), "{doubt:?}");
    assert!(traps.iter().all(|trap| trap.has_sprung()));
    let (data, stat) = world.witness.get(PATH).await.unwrap();
    assert_eq!((&data[..], stat.version), (&b"4"[..], 4));
}

#[tokio::test]
async fn a_count_of_the_wrong_length_is_an_error_until_it_is_set() {
    let world = World::new().await;
    put(&world, PATH, "7").await;
    let mut count = SharedCount::open(&world.witness, PATH, 0).await.unwrap();
    assert!(matches!(count.get(), Err(Error::InvalidData { .. })));
    assert!(matches!(count.next().await, Err(Error::InvalidData { .. })));
    count.set(7).await.unwrap();
    assert_eq!(soon(count.next()).await.unwrap().value, 7);
}

#[tokio::test]
async fn a_versioned_write_spares_a_node_that_was_made_anew_during_an_outage() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let value = value(&client).await;
    let seen = value.get().unwrap();
    cut_off(&client, &proxy).await;
    world.witness.delete(PATH).await.unwrap();
    put(&world, PATH, "anew").await;
    let (written, ()) = tokio::join!(biased; soon(value.try_set(&seen, b"stale")), async { proxy.heal() });
    assert_eq!(written, Ok(false));
    assert_eq!(value.get().unwrap().value, b"anew");
}

#[tokio::test]
async fn a_versioned_write_that_meets_a_deletion_says_so() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let value = value(&client).await;
    let (seen, trap) = (value.get().unwrap(), proxy.hold_request(writes));
    let (written, ()) = tokio::join!(soon(value.try_set(&seen, b"late")), async {
        trap.sprung().await;
        world.witness.delete(PATH).await.unwrap();
        trap.release();
    });
    assert!(matches!(written, Err(Error::NoNode { .. })), "{written:?}");
}
