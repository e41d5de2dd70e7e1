//! Readers, permits, multi-locks and revocation beside Curator.

use zookeeper_recipes::{
    InterProcessLock, InterProcessMultiLock, InterProcessMutex, InterProcessReadWriteLock,
    InterProcessSemaphore, NodeKind,
};
use zookeeper_testkit::eventually;

use super::Guest;
use crate::support::stage::Waiter;
use crate::support::{Attempt, soon};

#[tokio::test]
async fn our_reader_admits_curators_reader_and_keeps_its_writer_out() {
    let (world, mut curator) = Guest::curator().await;
    let lock = InterProcessReadWriteLock::new(&world.witness, "/our-reader").unwrap();
    let reading = lock.read_lock().lock_owned().await.unwrap();
    curator.ask("read acquire /our-reader").await;
    curator.ask("read release /our-reader").await;

    curator.begin("write acquire /our-reader").await;
    world.await_nodes("/our-reader", 2).await;
    curator.stays_out().await;
    let later_reader = Waiter::ask(lock.read_lock()).await;
    reading.unlock().await.unwrap();
    curator.finish().await;
    later_reader.stays_out().await;
    curator.ask("write release /our-reader").await;
    assert!(later_reader.granted().await.is_held());
}

#[tokio::test]
async fn our_downgrade_lets_curators_waiting_reader_in() {
    let (world, mut curator) = Guest::curator().await;
    let lock = InterProcessReadWriteLock::new(&world.witness, "/to-reader").unwrap();
    let mut writing = lock.write_lock().clone();
    writing.acquire().await.unwrap();
    curator.begin("read acquire /to-reader").await;
    world.await_nodes("/to-reader", 2).await;

    let reading = soon(lock.read_lock().lock()).await.unwrap();
    curator.stays_out().await;
    writing.release().await.unwrap();
    curator.finish().await;
    reading.unlock().await.unwrap();
    curator.ask("read release /to-reader").await;
}

#[tokio::test]
async fn our_downgrade_keeps_curators_waiting_writer_out() {
    let (world, mut curator) = Guest::curator().await;
    let lock = InterProcessReadWriteLock::new(&world.witness, "/to-writer").unwrap();
    let mut writing = lock.write_lock().clone();
    writing.acquire().await.unwrap();
    curator.begin("write acquire /to-writer").await;
    world.await_nodes("/to-writer", 2).await;

    let reading = soon(lock.read_lock().lock()).await.unwrap();
    writing.release().await.unwrap();
    curator.stays_out().await;
    reading.unlock().await.unwrap();
    curator.finish().await;
    curator.ask("write release /to-writer").await;
}

/// Our writer asks after the read node is made. Before 5.5, Curator puts that node at the back, where it
/// protects against no writer that was waiting already, whatever its language.
#[tokio::test]
async fn curators_downgrade_lets_our_reader_in_and_keeps_our_writer_out() {
    let (world, mut curator) = Guest::curator().await;
    let lock = InterProcessReadWriteLock::new(&world.witness, "/downgrade").unwrap();
    curator.ask("write acquire /downgrade").await;
    curator.ask("read acquire /downgrade").await;
    let reader = Waiter::ask(lock.read_lock()).await;
    let writer = Waiter::ask(lock.write_lock()).await;
    reader.stays_out().await;

    curator.ask("write release /downgrade").await;
    reader.granted().await.unlock().await.unwrap();
    writer.stays_out().await;
    curator.ask("read release /downgrade").await;
    assert!(writer.granted().await.is_held());
}

#[tokio::test]
async fn permits_are_counted_together_with_curators() {
    let (world, mut curator) = Guest::curator().await;
    let pool = InterProcessSemaphore::new(&world.witness, "/pool", 3).unwrap();
    let two = pool.acquire(2).await.unwrap();
    curator.ask("semaphore acquire /pool 3 1").await;
    assert!(pool.try_acquire(1).await.is_busy());
    assert_eq!(curator.ask("semaphore try /pool 3 1 100").await, "false");
    let leases = pool.participants().await.unwrap();
    let leases: Vec<_> = leases.iter().map(|lease| (lease.kind, lease.is_holder)).collect();
    assert_eq!(leases, [(NodeKind::Lease, true); 3]);

    curator.begin("semaphore acquire /pool 3 2").await;
    world.await_nodes("/pool/leases", 4).await;
    curator.stays_out().await;
    two.unlock().await.unwrap();
    curator.finish().await;

    let two = Waiter::spawn(async move { pool.acquire(2).await }).await;
    for _ in 0..2 {
        two.stays_out().await;
        curator.ask("semaphore release /pool 1").await;
    }
    two.granted().await.unlock().await.unwrap();
    curator.ask("semaphore release /pool 1").await;
}

#[tokio::test]
async fn one_member_held_by_either_side_refuses_the_others_multi_lock() {
    let (world, mut curator) = Guest::curator().await;
    let ours = InterProcessMultiLock::from_paths(&world.witness, ["/all/a", "/all/b"]).unwrap();
    curator.ask("mutex acquire /all/b").await;
    assert!(ours.try_lock().await.is_busy());
    assert!(world.nodes("/all/a").await.is_empty());
    curator.ask("mutex release /all/b").await;

    let _guard = ours.lock().await.unwrap();
    assert_eq!(curator.ask("multi try /all/b,/all/c 100").await, "false");
}

#[tokio::test]
async fn revocation_works_in_both_directions() {
    let (world, mut curator) = Guest::curator().await;
    let pair = |path| InterProcessReadWriteLock::new(&world.witness, path).unwrap();
    let mutex = InterProcessMutex::new(&world.witness, "/revoked/mutex").unwrap();
    let (read, write) = (pair("/revoked/read"), pair("/revoked/write"));

    for (side, ours) in [("mutex", &mutex), ("read", read.read_lock()), ("write", write.write_lock())] {
        let command = |verb| format!("{side} {verb} {}", ours.path());
        let guard = ours.lock().await.unwrap();
        curator.ask(&command("revoke")).await;
        soon(guard.revoked()).await;
        let has_id = async || ours.participants().await.unwrap()[0].pid() == Some(std::process::id());
        eventually("our holder has its id again", has_id).await;
        guard.unlock().await.expect("it was held to the end");

        curator.ask(&command("revocable")).await;
        curator.ask(&command("acquire")).await;
        curator.begin(&command("await-revoke")).await;
        curator.stays_out().await;
        assert_eq!(ours.revoke().await.unwrap(), 1);
        curator.finish().await;
        curator.ask(&command("release")).await;
    }
}

#[tokio::test]
async fn revoking_curators_holder_is_no_grant_and_both_sides_see_one_queue() {
    let (world, mut curator) = Guest::curator().await;
    let mutex = InterProcessMutex::new(&world.witness, "/queue").unwrap();
    curator.ask("mutex acquire /queue").await;
    let waiter = Waiter::ask(&mutex).await;
    world.await_nodes("/queue", 2).await;

    let [theirs, ours] = &mutex.participants().await.unwrap()[..] else { panic!("not two") };
    assert_eq!((theirs.is_holder, theirs.pid(), theirs.host().is_some()), (true, None, true));
    assert_eq!((ours.is_holder, ours.pid()), (false, Some(std::process::id())));
    let nodes = format!("{} {}", theirs.node, ours.node);
    assert_eq!(curator.ask("mutex participants /queue").await, nodes);

    assert_eq!(mutex.revoke().await.unwrap(), 1);
    let revoked = &mutex.participants().await.unwrap()[0];
    assert_eq!((&revoked.id, revoked.is_revoked()), (&theirs.id, true));
    waiter.stays_out().await;
    curator.ask("mutex release /queue").await;
    assert!(waiter.granted().await.is_held());
}
