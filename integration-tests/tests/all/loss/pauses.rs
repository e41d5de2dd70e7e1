//! A process, a thread or a runtime that stands still.

use std::sync::mpsc;

use tokio::io::AsyncWriteExt;
use tokio::runtime::Runtime;
use zookeeper_recipes::unstable::RecipeSupport;
use zookeeper_recipes::unstable::background;
use zookeeper_recipes::{Client, Error};
use zookeeper_testkit::eventually;

use super::{T, short_lived};
use crate::support::stage::{LOCK, alone, mutex, queue, take};
use crate::support::{Child, World, builder, role, soon};

/// Starts the test again in a child, which finds its client with [`child_client`].
pub(crate) fn start_child(world: &World) -> Child {
    Child::start(&format!("{}/{}", world.server.connect_string(), world.namespace))
}

pub(crate) async fn child_client() -> Option<Client> {
    Some(short_lived(builder(role()?)).connect().await.unwrap())
}

/// Blocks the child until the parent has stopped it and called [`resume`].
pub(crate) fn await_pause() {
    println!("ready");
    std::io::stdin().read_line(&mut String::new()).unwrap();
}

pub(crate) async fn resume(child: &mut Child) {
    child.process.stdin.as_mut().unwrap().write_all(b"\n").await.unwrap();
    child.signal("CONT");
}

#[tokio::test]
async fn a_body_that_was_stopped_past_its_session_takes_no_further_step() {
    if let Some(client) = child_client().await {
        let mut went_on = false;
        let body = async |_| {
            await_pause();
            tokio::task::yield_now().await;
            went_on = true;
        };
        let result = mutex(&client).with_lock(body).await;
        assert!(matches!(result, Err(Error::LockLost { .. })), "{result:?}");
        return assert!(!went_on);
    }
    let world = World::new().await;
    let mut child = start_child(&world);
    child.expect("ready").await;
    child.signal("STOP");
    let _successor = take(&mutex(&world.witness)).await;
    resume(&mut child).await;
    child.passes().await;
}

/// The news that its turn has come is in the waiter's socket when it wakes.
#[tokio::test]
async fn a_waiter_that_was_stopped_past_its_session_is_not_granted_on_old_news() {
    if let Some(client) = child_client().await {
        let _guard = take(&mutex(&client)).await;
        let session = client.session().await.unwrap().session_id();
        return assert_eq!(queue(&client).await[0].session_id, session);
    }
    let world = World::new().await;
    let rival = mutex(&world.witness);
    let guard = take(&rival).await;
    let mut child = start_child(&world);
    world.await_nodes(LOCK, 2).await;
    world.await_own_watch(&queue(&world.witness).await[1]).await;

    child.signal("STOP");
    guard.unlock().await.unwrap();
    let guard = take(&rival).await;
    resume(&mut child).await;
    world.await_nodes(LOCK, 2).await;
    guard.unlock().await.unwrap();
    child.passes().await;
}

/// After a pause, the caller's thread may run well before the library's. Here that one is held up.
#[tokio::test]
async fn a_loss_is_read_from_the_clock_and_then_wakes_all_who_await_it() {
    alone(async {
        let world = World::new().await;
        let (client, _proxy) = world.proxied_with(short_lived).await;
        let mut mutex = mutex(&client);
        mutex.acquire().await.unwrap();
        let hold = mutex.hold().unwrap();
        let mut lost = Box::pin(hold.lost());
        assert!(futures::poll!(&mut lost).is_pending());

        let (wake, asleep) = mpsc::channel::<()>();
        background::spawn(async move { asleep.recv() }).detach();
        eventually("the hold lapses", async || !hold.is_held()).await;
        assert!(matches!(mutex.acquire().await, Err(Error::LockLost { .. })));
        let mut afresh = Box::pin(mutex.acquire());
        assert!(futures::poll!(&mut afresh).is_pending());

        drop(wake);
        soon(afresh).await.unwrap();
        assert!(futures::poll!(lost).is_ready(), "the old hold's loss was never signalled");
    })
    .await;
}

#[tokio::test]
async fn blocking_the_runtime_for_longer_than_the_timeout_costs_nothing() {
    let world = World::new().await;
    let (client, proxy) = world.proxied_with(short_lived).await;
    let guard = take(&mutex(&client)).await;
    let rival = world.enqueue(&mutex(&world.witness)).await;

    std::thread::sleep(T * 6 / 5);
    rival.stays_out().await;
    guard.unlock().await.unwrap();
    assert_eq!(proxy.session_ids().len(), 1);
}

#[test]
fn a_client_and_its_hold_outlive_the_runtime_that_made_them() {
    let (world, (client, _proxy), guard) = Runtime::new().unwrap().block_on(async {
        let world = World::new().await;
        let proxied = world.proxied_with(short_lived).await;
        let guard = take(&mutex(&proxied.0)).await;
        (world, proxied, guard)
    });
    std::thread::sleep(T * 6 / 5);
    assert!(guard.is_held());

    Runtime::new().unwrap().block_on(async {
        let rival = world.enqueue(&mutex(&world.witness)).await;
        let again = world.enqueue(&mutex(&client).strict()).await;
        guard.unlock().await.unwrap();
        rival.granted().await.unlock().await.unwrap();
        again.granted().await.unlock().await.unwrap();
    });
}
