//! A writer watches the readers ahead of it together, and the last one's going is the grant.

use zookeeper_recipes::{Client, InterProcessReadWriteLock, OwnedLockGuard};

use super::hand_over::pass_in_silence;
use crate::support::stage::{LOCK, take, work};
use crate::support::{World, soon};

/// Each reader has a node of its own.
fn open(client: &Client) -> InterProcessReadWriteLock {
    InterProcessReadWriteLock::new(client, LOCK).unwrap().strict()
}

async fn readers(world: &World, count: usize) -> Vec<OwnedLockGuard> {
    let (lock, mut guards) = (open(&world.witness), Vec::new());
    for _ in 0..count {
        guards.push(take(lock.read_lock()).await);
    }
    guards
}

#[tokio::test]
async fn a_writer_needs_no_request_in_whatever_order_a_few_readers_leave() {
    for last in 0..3 {
        let world = World::new().await;
        let mut guards = readers(&world, 3).await;
        let (client, proxy) = world.proxied().await;
        let writer = world.enqueue(open(&client).write_lock()).await;
        work(&proxy);

        let last = guards.remove(last);
        drop(guards);
        world.await_nodes(LOCK, 2).await;
        writer.stays_out().await;
        assert_eq!(work(&proxy), []);
        pass_in_silence(last, (writer, client, proxy)).await;
    }
}

#[tokio::test]
async fn a_writer_waits_for_a_reader_that_is_too_far_ahead_to_be_watched() {
    let world = World::new().await;
    let mut guards = readers(&world, 30).await;
    let writer = world.enqueue(open(&world.client().await).write_lock()).await;

    guards.truncate(1);
    world.await_nodes(LOCK, 2).await;
    writer.stays_out().await;
    drop(guards);
    assert!(writer.granted().await.is_held());
}

#[tokio::test]
async fn a_writer_waits_for_the_read_node_that_a_downgrade_puts_ahead_of_the_readers() {
    let world = World::new().await;
    let lock = open(&world.client().await);
    let writing = lock.write_lock().lock().await.unwrap();
    let reader = world.enqueue(open(&world.witness).read_lock()).await;
    let writer = world.enqueue(open(&world.client().await).write_lock()).await;

    let reading = soon(writing.downgrade()).await.unwrap();
    reader.granted().await.unlock().await.unwrap();
    writer.stays_out().await;
    reading.unlock().await.unwrap();
    assert!(writer.granted().await.is_held());
}
