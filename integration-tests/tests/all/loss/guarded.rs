//! Writes that commit only while the lock is held.

use tokio::task::JoinHandle;
use zookeeper_recipes::{Client, ClientBuilder, Error, Hold, Outcome, OwnedLockGuard, Result, Transaction};
use zookeeper_testkit::{Op, Proxy, Request};

use crate::support::stage::{A_WHILE, LOCK, LONG_SLICE, Waiter, mutex, queue, take};
use crate::support::{World, soon};

const COUNT: &str = "/count";

/// A holder, and a task of the same client that its node would pass to.
struct Scene {
    world: World,
    client: Client,
    proxy: Proxy,
    guard: OwnedLockGuard,
    next: Waiter,
}

impl Scene {
    async fn new() -> Self {
        Self::with(|builder| builder).await
    }

    async fn with(configure: impl FnOnce(ClientBuilder) -> ClientBuilder) -> Self {
        let world = World::new().await;
        world.make_directory(COUNT).await;
        let (client, proxy) = world.proxied_with(configure).await;
        let mutex = mutex(&client).time_slice(LONG_SLICE);
        let guard = take(&mutex).await;
        let next = Waiter::ask(&mutex).await;
        Self { world, client, proxy, guard, next }
    }
}

fn write(hold: &Hold) -> JoinHandle<Result<Vec<Outcome>>> {
    let hold = hold.clone();
    tokio::spawn(async move { hold.commit(Transaction::new().set(COUNT, b"1")).await })
}

fn is_write(request: &Request) -> bool {
    request.has_on(Op::SetData, COUNT)
}

async fn writes_applied(client: &Client) -> i32 {
    client.get(COUNT).await.unwrap().1.version
}

#[tokio::test]
async fn a_write_commits_while_the_lock_is_held() {
    let scene = Scene::new().await;
    let outcomes = write(&scene.guard).await.unwrap().unwrap();
    assert!(matches!(outcomes[..], [Outcome::Set(_)]), "{outcomes:?}");
    assert_eq!(scene.world.witness.get(COUNT).await.unwrap().0, b"1");
}

#[tokio::test]
async fn a_write_that_fails_gives_its_own_error_and_keeps_the_lock() {
    let scene = Scene::new().await;
    let transaction = Transaction::new().set(COUNT, b"1").delete("/missing");
    assert_eq!(scene.guard.commit(transaction).await, Err(Error::NoNode { path: "/missing".into() }));
    assert!(scene.guard.is_held());
    assert_eq!(writes_applied(&scene.client).await, 0);
}

#[tokio::test]
async fn a_hold_kept_after_its_release_is_refused_though_its_node_lives_on() {
    let Scene { world, client, guard, next, proxy: _proxy } = Scene::new().await;
    let (kept, before) = (guard.hold(), queue(&world.witness).await);
    guard.unlock().await.unwrap();
    let _next = next.granted().await;
    assert_eq!(queue(&world.witness).await[0].node, before[0].node);

    assert!(matches!(write(&kept).await.unwrap(), Err(Error::LockLost { .. })));
    assert_eq!(writes_applied(&client).await, 0);
}

#[tokio::test]
async fn the_server_refuses_a_write_that_arrives_after_the_loss() {
    let Scene { world, proxy, guard, .. } = Scene::new().await;
    let trap = proxy.hold_request(is_write);
    let writing = write(&guard);
    trap.sprung().await;
    world.evict(0).await;
    let _successor = take(&mutex(&world.witness)).await;

    trap.release();
    assert!(matches!(soon(writing).await.unwrap(), Err(Error::LockLost { .. })));
    assert_eq!(writes_applied(&world.witness).await, 0);
}

#[tokio::test]
async fn a_write_in_flight_lands_before_a_local_waiter_is_granted() {
    release_during_write(|_| ()).await;
}

#[tokio::test]
async fn a_write_dropped_in_flight_lands_before_a_local_waiter_is_granted() {
    release_during_write(JoinHandle::abort).await;
}

async fn release_during_write(meanwhile: impl FnOnce(&JoinHandle<Result<Vec<Outcome>>>)) {
    let Scene { world, proxy, guard, next, .. } = Scene::new().await;
    let trap = proxy.hold_request(is_write);
    let writing = write(&guard);
    trap.sprung().await;
    meanwhile(&writing);
    tokio::task::yield_now().await;

    drop(guard);
    next.stays_out().await;
    trap.release();
    let _next = next.granted().await;
    assert_eq!(writes_applied(&world.witness).await, 1);
}

#[tokio::test]
async fn a_write_whose_reply_is_lost_is_reported_as_unknown_and_applied_once() {
    let Scene { client, proxy, guard, .. } = Scene::new().await;
    proxy.lose_reply(is_write);
    assert!(matches!(write(&guard).await.unwrap(), Err(Error::OutcomeUnknown { .. })));
    assert_eq!(writes_applied(&client).await, 1);
    assert!(guard.is_held());
}

#[tokio::test]
async fn a_write_stranded_on_an_old_connection_never_lands_in_the_next_holder_s_time() {
    let Scene { world, proxy, guard, next, .. } =
        Scene::with(|builder| builder.session_timeout(2 * super::T)).await;
    let before = world.nodes(LOCK).await;
    let trap = proxy.hold_request(is_write);
    assert!(matches!(soon(write(&guard)).await.unwrap(), Err(Error::OutcomeUnknown { .. })));

    drop(guard);
    let _next = next.granted().await;
    assert_ne!(world.nodes(LOCK).await, before, "the write's check would still pass");
    trap.release();
    tokio::time::sleep(A_WHILE).await;
    assert_eq!(writes_applied(&world.witness).await, 0);
}
