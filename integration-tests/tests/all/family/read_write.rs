//! Readers together, writers alone, and nobody starved.

use std::time::Duration;

use futures::FutureExt;
use tokio::sync::Barrier;
use tokio::task::JoinSet;
use zookeeper_recipes::{Client, Error, InterProcessReadWriteLock, NodeKind};

use super::{GLANCE, LONG_SLICE, Room, Waiter, delete_node, run_all};
use crate::support::{Attempt, World, soon};

pub(super) const PATH: &str = "/catalog";

pub(super) fn open(client: &Client) -> InterProcessReadWriteLock {
    InterProcessReadWriteLock::new(client, PATH).unwrap()
}

#[tokio::test]
async fn readers_of_several_processes_are_in_together() {
    let world = World::new().await;
    let locks = [open(&world.client().await), open(&world.client().await).strict()];
    let all_in = Barrier::new(6);
    let readers = locks.iter().cycle().take(6);
    let reads = readers.map(|lock| lock.read_lock().with_lock(|_| all_in.wait()));
    soon(futures::future::try_join_all(reads)).await.unwrap();
}

#[tokio::test]
async fn a_release_through_a_handle_that_another_task_has_used_since_ends_the_callers_own_hold() {
    let world = World::new().await;
    let mut read = open(&world.client().await).read_lock().clone();
    read.acquire().await.unwrap();
    let mut read = tokio::spawn(async move { read.acquire().await.map(|()| read) }).await.unwrap().unwrap();

    read.release().await.unwrap();
    assert_eq!((read.hold_count(), read.is_acquired_in_this_process()), (0, true));
    assert_eq!(read.release().await, Err(Error::NotOwner { path: PATH.into() }));
    drop(read);
    world.await_nodes(PATH, 0).await;
}

#[tokio::test]
async fn readers_of_one_process_share_a_node_until_the_last_leaves() {
    let world = World::new().await;
    let lock = open(&world.client().await).time_slice(LONG_SLICE);
    let first = lock.read_lock().lock_owned().await.unwrap();
    let second = lock.read_lock().lock_owned().await.unwrap();
    assert_eq!(world.nodes(PATH).await.len(), 1);

    let writer = Waiter::ask(open(&world.witness).write_lock()).await;
    first.unlock().await.unwrap();
    writer.stays_out().await;
    second.unlock().await.unwrap();
    assert!(writer.granted().await.is_held());
}

#[tokio::test]
async fn every_reader_on_a_shared_node_hears_of_a_revocation_and_of_a_loss() {
    let world = World::new().await;
    let lock = open(&world.client().await).time_slice(LONG_SLICE);
    let reading = lock.read_lock();
    let readers = [reading.lock_owned().await.unwrap(), reading.lock_owned().await.unwrap()];

    assert_eq!(open(&world.witness).write_lock().revoke().await.unwrap(), 1);
    for reader in &readers {
        soon(reader.revoked()).await;
    }
    let later = reading.lock_owned().await.unwrap();
    assert!(later.revoked().now_or_never().is_none(), "a revoked node takes no more readers");

    delete_node(&world, PATH, 0).await;
    for reader in &readers {
        soon(reader.lost()).await;
    }
    assert!(later.is_held());
}

/// `writing` asks between two readers of `reading`.
async fn writer_goes_before_a_later_reader(
    world: &World,
    reading: &InterProcessReadWriteLock,
    writing: &InterProcessReadWriteLock,
) {
    let early = reading.read_lock().lock_owned().await.unwrap();
    let writer = Waiter::ask(writing.write_lock()).await;
    world.await_nodes(PATH, 2).await;
    writer.stays_out().await;

    assert!(reading.read_lock().try_lock().await.is_busy());
    let late = Waiter::ask(reading.read_lock()).await;
    late.stays_out().await;
    early.unlock().await.unwrap();
    let writer = writer.granted().await;
    late.stays_out().await;
    writer.unlock().await.unwrap();
    assert!(late.granted().await.is_held());
}

#[tokio::test]
async fn no_reader_joins_a_shared_node_past_a_writer_of_its_own_process() {
    let world = World::new().await;
    let lock = open(&world.client().await).time_slice(LONG_SLICE);
    writer_goes_before_a_later_reader(&world, &lock, &lock).await;
}

#[tokio::test]
async fn no_reader_joins_a_shared_node_past_a_remote_writer_once_the_slice_is_over() {
    let world = World::new().await;
    let (reading, writing) = (open(&world.client().await), open(&world.client().await));
    writer_goes_before_a_later_reader(&world, &reading, &writing).await;
}

#[tokio::test]
async fn readers_that_always_overlap_starve_no_writer() {
    let world = World::new().await;
    let (local, room) = (open(&world.client().await), Room::default());
    let mut readers = JoinSet::new();
    for _ in 0..6 {
        let (lock, room) = (local.clone(), room.clone());
        readers.spawn(async move {
            while lock.read_lock().with_lock(|_| room.visit(1, Room::ALL)).await.is_ok() {}
        });
    }
    for lock in [local.clone(), local.strict(), open(&world.witness)].iter().cycle().take(9) {
        soon(lock.write_lock().with_lock(|_| room.visit(Room::ALL, Room::ALL))).await.unwrap();
    }
    assert!(readers.try_join_next().is_none(), "a reader failed");
}

#[tokio::test]
async fn readers_behind_a_writer_that_quits_join_those_ahead() {
    let world = World::new().await;
    let local = open(&world.client().await);
    for writing in [&local, &open(&world.witness)] {
        let early = local.read_lock().lock_owned().await.unwrap();
        let writer = Waiter::ask(writing.write_lock()).await;
        world.await_nodes(PATH, 2).await;
        writer.stays_out().await;
        let late = Waiter::ask(local.read_lock()).await;
        late.stays_out().await;

        writer.cancel().await;
        late.granted().await.unlock().await.unwrap();
        early.unlock().await.unwrap();
    }
}

#[tokio::test]
async fn a_reader_reenters_past_a_waiting_writer() {
    let world = World::new().await;
    let lock = open(&world.client().await);
    let (mut read, mut write) = (lock.read_lock().clone(), lock.write_lock().clone());
    read.acquire().await.unwrap();
    let writer = Waiter::ask(lock.write_lock()).await;
    world.await_nodes(PATH, 2).await;

    soon(read.acquire()).await.unwrap();
    assert_eq!((lock.read_lock().hold_count(), lock.write_lock().hold_count()), (2, 0));
    assert!(matches!(write.release().await, Err(Error::NotOwner { .. })));
    read.release().await.unwrap();
    writer.stays_out().await;
    read.release().await.unwrap();
    assert!(writer.granted().await.is_held());
}

#[tokio::test]
async fn an_upgrade_fails_in_every_form_and_asks_no_server() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let (lock, other_handle) = (open(&client), open(&client));
    let write = other_handle.write_lock();
    let upgrade = async || {
        proxy.stall();
        let errors = [
            write.clone().acquire().await.unwrap_err(),
            write.clone().try_acquire().await.unwrap_err(),
            write.lock().await.unwrap_err(),
            write.lock_timeout(GLANCE).await.unwrap_err(),
            write.lock_owned().await.unwrap_err(),
            write.with_lock(async |_| ()).await.unwrap_err(),
        ];
        proxy.heal();
        assert_eq!(errors.to_vec(), vec![Error::Upgrade { path: PATH.into() }; 6]);
    };

    soon(lock.read_lock().with_lock(|_| upgrade())).await.unwrap();
    let reading = lock.read_lock().lock().await.unwrap();
    soon(upgrade()).await;
    reading.unlock().await.expect("the read lock is unharmed");
    write.clone().try_acquire().await.unwrap();
}

#[tokio::test]
async fn a_writer_beside_a_reader_of_the_same_task_waits_and_is_no_upgrade() {
    let world = World::new().await;
    let (lock, room) = (open(&world.client().await), Room::default());
    let reader_is_in = Barrier::new(2);
    let read = lock.read_lock().with_lock(async |_| {
        let _visit = room.enter(1, 1);
        reader_is_in.wait().await;
        world.await_nodes(PATH, 2).await;
    });
    let write = async {
        reader_is_in.wait().await;
        lock.write_lock().with_lock(|_| room.visit(1, 1)).await
    };
    soon(async { tokio::try_join!(read, write) }).await.unwrap();
}

#[tokio::test]
async fn participants_show_who_reads_and_who_waits_and_only_holders_are_revoked() {
    let world = World::new().await;
    let lock = open(&world.client().await).strict();
    let (read, write) = (lock.read_lock(), lock.write_lock());
    let _readers = [read.lock_owned().await.unwrap(), read.lock_owned().await.unwrap()];
    let _waiters = [Waiter::ask(write).await, Waiter::ask(read).await];
    world.await_nodes(PATH, 4).await;

    assert_eq!(write.revoke().await.unwrap(), 2);
    let seen = read.participants().await.unwrap();
    let seen: Vec<_> = seen.iter().map(|p| (p.kind, p.is_holder, p.is_revoked())).collect();
    let (holds, waits) = ((NodeKind::Read, true, true), |kind| (kind, false, false));
    assert_eq!(seen, [holds, holds, waits(NodeKind::Write), waits(NodeKind::Read)]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_reader_is_beside_a_writer_amid_downgrades_tries_and_timeouts() {
    let world = World::new().await;
    let (first, second, room) = (world.client().await, world.client().await, Room::default());
    let locks = [open(&first), open(&second), open(&second).strict()];
    run_all((0..).zip(locks.iter().cycle().take(9)).map(|(seed, lock)| {
        let (lock, room, mut random) = (lock.clone(), room.clone(), fastrand::Rng::with_seed(seed));
        async move {
            for _ in 0..20 {
                take_a_turn(&lock, &room, &mut random).await;
            }
        }
    }))
    .await;
    world.await_nodes(PATH, 0).await;
}

async fn take_a_turn(lock: &InterProcessReadWriteLock, room: &Room, random: &mut fastrand::Rng) {
    let writes = random.bool();
    let (side, places) = if writes { (lock.write_lock(), Room::ALL) } else { (lock.read_lock(), 1) };
    let guard = match random.u8(..4) {
        0 => side.try_lock().await,
        1 => side.lock_timeout(Duration::from_millis(random.u64(..10))).await,
        _ => side.lock().await,
    };
    let guard = match guard {
        Err(Error::Busy { .. } | Error::Timeout { .. }) => return,
        guard => guard.unwrap(),
    };
    room.visit(places, Room::ALL).await;
    if writes && random.bool() {
        let visit = room.enter(1, Room::ALL);
        let _reading = guard.downgrade().await.unwrap();
        room.visit(0, Room::ALL).await;
        drop(visit);
    }
}

#[tokio::test]
async fn a_read_beside_a_sibling_scope_can_be_released() {
    let world = World::new().await;
    let lock = open(&world.client().await);
    let (read, done) = (lock.read_lock(), Barrier::new(2));
    let outer = read.lock().await.unwrap();
    let counted = async {
        let mut read = read.clone();
        read.acquire().await.unwrap();
        let released = read.release().await;
        done.wait().await;
        released
    };
    let (_, released) = soon(async { tokio::join!(read.with_lock(|_| done.wait()), counted) }).await;
    assert_eq!(released, Ok(()));
    outer.unlock().await.unwrap();
    assert!(world.nodes(PATH).await.is_empty());
}

#[tokio::test]
async fn a_read_guard_nests_in_a_read_guard_past_a_waiting_writer() {
    let world = World::new().await;
    let lock = open(&world.client().await);
    let outer = lock.read_lock().lock().await.unwrap();
    let _writer = Waiter::ask(lock.write_lock()).await;
    world.await_nodes(PATH, 2).await;
    assert_eq!(lock.read_lock().try_lock().await.unwrap().token(), outer.token());
}

#[tokio::test]
async fn a_late_reader_waits_for_a_write_guard_in_another_branch() {
    let (world, room) = (World::new().await, Room::default());
    let (lock, writer_is_in) = (open(&world.client().await), Barrier::new(2));
    let write = async {
        let _guard = lock.write_lock().lock().await?;
        let _visit = room.enter(1, 1);
        writer_is_in.wait().await;
        super::look_on().await;
        Ok(())
    };
    let read = async {
        writer_is_in.wait().await;
        lock.read_lock().with_lock(|_| room.visit(1, 1)).await
    };
    soon(async { tokio::try_join!(write, read) }).await.unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn fifty_thousand_tasks_hold_one_read_lock() {
    const READERS: usize = 50_000;
    crate::support::stage::alone(async {
        let world = World::new().await;
        let lock = open(&world.client().await).time_slice(LONG_SLICE);
        let all_in = std::sync::Arc::new(Barrier::new(READERS));
        run_all((0..READERS).map(|_| {
            let (read, all_in) = (lock.read_lock().clone(), all_in.clone());
            async move { _ = read.with_lock(|_| all_in.wait()).await.unwrap() }
        }))
        .await;
        world.await_nodes(PATH, 0).await;
    })
    .await;
}

#[tokio::test]
async fn a_read_that_cannot_nest_and_waits_for_its_own_read_through_a_writer_gets_an_error() {
    let world = World::new().await;
    let lock = open(&world.client().await);
    let _reading = lock.read_lock().lock().await.unwrap();
    let _writer = Waiter::ask(lock.write_lock()).await;
    assert!(matches!(soon(lock.read_lock().lock_owned()).await, Err(Error::Deadlock { .. })));
}
