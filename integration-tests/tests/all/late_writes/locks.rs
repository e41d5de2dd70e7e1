//! A lock's node that turns up late blocks nobody for long.

use zookeeper_recipes::{
    Client, Error, InterProcessLock, InterProcessReadWriteLock, InterProcessSemaphore, OwnedLockGuard,
    Transaction,
};

use super::laggard::Laggard;
use crate::support::stage::{LOCK, LONG_SLICE, Waiter, cycle, mutex, take};
use crate::support::{World, soon};

/// How many children `path` has ever had.
async fn births(world: &World, path: &str) -> i32 {
    let stat = world.witness.exists(path).await.unwrap().unwrap();
    (stat.cversion + stat.num_children) / 2
}

/// Takes `lock` twice with a late create in `directory`: applied during the first hold, and after the second.
async fn sheds_late_nodes<L>(lock: impl Fn(&Client) -> L, directory: &'static str)
where
    L: InterProcessLock,
{
    let world = World::new().await;
    world.make_directory(directory).await;
    let (client, laggard) = Laggard::start(&world).await;
    let (ours, theirs) = (lock(&client), lock(&world.witness));
    let take = async |lock: &L| -> OwnedLockGuard { soon(lock.lock_owned()).await.unwrap() };
    // After this, it knows that the directory exists.
    take(&ours).await.unlock().await.unwrap();

    laggard.detain(directory);
    let guard = take(&ours).await;
    let own = world.nodes(directory).await;
    laggard.deliver(&client).await;
    world.await_nodes(directory, 1).await;
    assert_eq!(world.nodes(directory).await, own);
    guard.unlock().await.unwrap();

    laggard.detain(directory);
    take(&ours).await.unlock().await.unwrap();
    laggard.deliver(&client).await;
    take(&theirs).await.unlock().await.unwrap();
    assert_eq!(births(&world, directory).await, 6);
}

#[tokio::test]
async fn a_mutex_sheds_late_nodes() {
    sheds_late_nodes(mutex, LOCK).await;
}

#[tokio::test]
async fn a_read_write_lock_sheds_late_nodes() {
    let lock = |client: &_| InterProcessReadWriteLock::new(client, LOCK).unwrap().write_lock().clone();
    sheds_late_nodes(lock, LOCK).await;
}

#[tokio::test]
async fn a_semaphore_sheds_late_leases() {
    sheds_late_nodes(|client| InterProcessSemaphore::new(client, "/pool", 1).unwrap(), "/pool/leases").await;
}

#[tokio::test]
async fn a_late_node_in_a_directory_of_its_own_making_is_deleted() {
    let world = World::new().await;
    world.make_directory("/locks").await;
    let (client, laggard) = Laggard::start(&world).await;
    laggard.detain(LOCK);
    cycle(&mutex(&client)).await;
    world.await_nodes("/locks", 0).await;
    laggard.deliver(&client).await;
    assert_eq!(births(&world, "/locks").await, 2);
    cycle(&mutex(&world.witness)).await;
}

#[tokio::test]
async fn the_late_node_of_a_cancelled_request_is_deleted() {
    let world = World::new().await;
    world.make_directory(LOCK).await;
    let (client, laggard) = Laggard::start(&world).await;
    let (ours, theirs) = (mutex(&client), mutex(&world.witness));
    cycle(&ours).await;
    let holder = take(&theirs).await;
    laggard.cancel_at(LOCK, ours.lock_owned()).await;
    laggard.deliver(&client).await;
    holder.unlock().await.unwrap();
    cycle(&theirs).await;
    world.await_nodes(LOCK, 0).await;
}

#[tokio::test]
async fn a_late_release_takes_no_later_node() {
    let world = World::new().await;
    world.make_directory(LOCK).await;
    let (client, laggard) = Laggard::start(&world).await;
    let ours = mutex(&client);
    let first = take(&ours).await;
    laggard.detain(LOCK);
    soon(first.unlock()).await.unwrap();
    let _second = take(&ours).await;
    laggard.deliver(&client).await;
    assert_eq!(world.nodes(LOCK).await.len(), 1);
}

#[tokio::test]
async fn a_late_guarded_write_misses_the_next_holder_in_the_same_process() {
    let world = World::new().await;
    world.make_directory("/stock").await;
    let (client, laggard) = Laggard::start(&world).await;
    let lock = mutex(&client).time_slice(LONG_SLICE);
    let first = take(&lock).await;
    let next = Waiter::ask(&lock).await;
    laggard.detain("stale");
    let unknown = first.commit(Transaction::new().set("/stock", b"stale")).await;
    assert!(matches!(unknown, Err(Error::OutcomeUnknown { .. })), "{unknown:?}");
    soon(first.unlock()).await.unwrap();
    let _next = next.granted().await;
    laggard.deliver(&client).await;
    assert_eq!(world.witness.get("/stock").await.unwrap().1.version, 0);
}
