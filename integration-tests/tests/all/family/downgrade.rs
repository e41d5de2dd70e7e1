//! A writer that takes the read lock.

use zookeeper_recipes::{Error, InterProcessReadWriteLock};
use zookeeper_testkit::{Op, Proxy, Request, Trap};

use super::read_write::{PATH, open};
use super::{LONG_SLICE, Room, Waiter, delete_node, look_on};
use crate::support::{World, soon};

fn creates_read_node(request: &Request) -> bool {
    request.has_on(Op::Create, "__READ__")
}

#[tokio::test]
async fn a_downgrade_lets_waiting_readers_in_and_cannot_be_undone() {
    let world = World::new().await;
    let lock = open(&world.client().await);
    let mut write = lock.write_lock().clone();
    write.acquire().await.unwrap();
    let local = Waiter::ask(lock.read_lock()).await;
    let remote = Waiter::ask(open(&world.witness).read_lock()).await;
    world.await_nodes(PATH, 3).await;

    let reading = lock.read_lock().try_lock().await.expect("a writer may always read");
    assert!(reading.token() > write.hold().unwrap().token());
    tokio::join!(local.stays_out(), remote.stays_out());

    write.release().await.unwrap();
    let _readers = (local.granted().await, remote.granted().await);
    assert!(matches!(lock.write_lock().lock().await, Err(Error::Upgrade { .. })));
    reading.unlock().await.unwrap();
}

/// `rival` waits to write, with `nodes` in the queue, while `lock` downgrades.
async fn keeps_out(
    world: &World,
    lock: &InterProcessReadWriteLock,
    rival: &InterProcessReadWriteLock,
    nodes: usize,
) {
    let writing = lock.write_lock().lock().await.unwrap();
    let writer = Waiter::ask(rival.write_lock()).await;
    world.await_nodes(PATH, nodes).await;
    writer.stays_out().await;

    let reading = soon(writing.downgrade()).await.unwrap();
    writer.stays_out().await;
    let token = reading.token();
    reading.unlock().await.unwrap();
    let writer = writer.granted().await;
    assert!(writer.token() > token);
    writer.unlock().await.unwrap();
    assert!(world.nodes(PATH).await.is_empty());
}

#[tokio::test]
async fn a_waiting_writer_of_another_process_stays_out_until_the_read_ends() {
    let world = World::new().await;
    keeps_out(&world, &open(&world.client().await), &open(&world.witness), 2).await;
}

#[tokio::test]
async fn a_waiting_writer_of_the_same_process_stays_out_until_the_read_ends() {
    let world = World::new().await;
    let lock = open(&world.client().await).time_slice(LONG_SLICE);
    keeps_out(&world, &lock, &lock, 1).await;
    keeps_out(&world, &lock, &lock.clone().strict(), 2).await;
}

#[tokio::test]
async fn a_downgrade_whose_request_or_reply_is_lost_keeps_its_place() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    for fault in [Proxy::lose_request, Proxy::lose_reply] {
        let trap = fault(&proxy, creates_read_node);
        keeps_out(&world, &open(&client), &open(&world.witness), 2).await;
        assert!(trap.has_sprung());
    }
}

#[tokio::test]
async fn a_client_that_has_had_the_lock_to_itself_does_not_overlook_its_own_read_node() {
    let world = World::new().await;
    let lock = open(&world.client().await);
    for _ in 0..4 {
        lock.write_lock().with_lock(async |_| ()).await.unwrap();
    }
    let mut read = lock.read_lock().clone();
    lock.write_lock().with_lock(|_| read.acquire()).await.unwrap().unwrap();

    let writer = Waiter::ask(lock.write_lock()).await;
    world.await_nodes(PATH, 2).await;
    writer.stays_out().await;
    read.release().await.unwrap();
    assert!(writer.granted().await.is_held());
}

#[tokio::test]
async fn a_writer_that_stops_reading_still_writes() {
    let world = World::new().await;
    let lock = open(&world.client().await);
    let mut writing = lock.write_lock().clone();
    writing.acquire().await.unwrap();
    let reader = Waiter::ask(open(&world.witness).read_lock()).await;
    for _ in 0..2 {
        soon(lock.read_lock().with_lock(async |_| ())).await.unwrap();
    }
    reader.stays_out().await;
    writing.release().await.unwrap();
    assert!(reader.granted().await.is_held());
}

#[tokio::test]
async fn a_downgrade_that_races_the_release_is_never_beside_the_next_writer() {
    type Fault = fn(&Proxy) -> Option<Trap>;
    let faults: [Fault; 4] = [
        |_| None,
        |proxy| Some(proxy.lose_request(creates_read_node)),
        |proxy| Some(proxy.lose_reply(creates_read_node)),
        |proxy| Some(proxy.lose_reply(|request| request.has_on(Op::Delete, "__WRIT__"))),
    ];
    let (world, room) = (World::new().await, Room::default());
    let (client, proxy) = world.proxied().await;
    let (lock, rival) = (open(&client), open(&world.witness));
    let stay = async || {
        let _visit = room.enter(1, 1);
        look_on().await;
    };
    for fault in faults {
        let mut writing = lock.write_lock().clone();
        writing.acquire().await.unwrap();
        let downgrade = async {
            world.await_nodes(PATH, 2).await;
            let _trap = fault(&proxy);
            tokio::try_join!(biased; lock.read_lock().with_lock(|_| stay()), writing.release())
        };
        let next_writer = rival.write_lock().with_lock(|_| stay());
        soon(async { tokio::try_join!(downgrade, next_writer) }).await.unwrap();
        world.await_nodes(PATH, 0).await;
    }
}

#[tokio::test]
async fn a_cancelled_downgrade_leaves_no_read_node() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let lock = open(&client);
    let mut writing = lock.write_lock().clone();
    writing.acquire().await.unwrap();

    let trap = proxy.hold_reply(creates_read_node);
    tokio::select! {
        _ = lock.read_lock().lock() => panic!("granted with no reply"),
        _ = trap.sprung() => trap.release(),
    }
    world.await_nodes(PATH, 1).await;
    writing.release().await.unwrap();
}

#[tokio::test]
async fn a_writer_whose_node_has_just_been_deleted_cannot_downgrade_past_its_successor() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let (lock, rival) = (open(&client), open(&world.witness));
    let mut writing = lock.write_lock().clone();
    writing.acquire().await.unwrap();

    let trap = proxy.hold_request(creates_read_node);
    let (reading, _successor) = tokio::join!(lock.read_lock().try_lock(), async {
        trap.sprung().await;
        delete_node(&world, PATH, 0).await;
        let successor = rival.write_lock().lock_owned().await.unwrap();
        trap.release();
        successor
    });
    assert!(matches!(reading, Err(Error::Busy { .. } | Error::LockLost { .. })), "{reading:?}");
}

#[tokio::test]
async fn a_read_and_a_write_take_turns_when_both_are_nested_in_a_write() {
    let (world, room) = (World::new().await, Room::default());
    let lock = open(&world.client().await);
    let (read, write) = (lock.read_lock(), lock.write_lock());
    let stay = async |_| {
        let _visit = room.enter(1, 1);
        look_on().await;
    };
    let body = async |_| tokio::try_join!(biased; write.with_lock(stay), read.with_lock(stay));
    soon(write.with_lock(body)).await.unwrap().unwrap();
    let body = async |_| tokio::try_join!(biased; read.with_lock(stay), write.with_lock(stay));
    soon(write.with_lock(body)).await.unwrap().unwrap();
}

#[tokio::test]
async fn a_writer_writes_again_from_within_its_own_read() {
    let world = World::new().await;
    let lock = open(&world.client().await);
    let (read, write) = (lock.read_lock(), lock.write_lock());
    let innermost =
        write.with_lock(|_| read.with_lock(|_| write.try_with_lock(async |_| write.hold_count())));
    assert_eq!(soon(innermost).await, Ok(Ok(Ok(2))));
}

#[tokio::test]
async fn an_owned_guard_downgrades_in_any_task_and_only_a_write_guard_does() {
    let world = World::new().await;
    let lock = open(&world.client().await);
    let writing = lock.write_lock().lock_owned().await.unwrap();
    let (written, writer) = (writing.hold(), Waiter::ask(lock.write_lock()).await);

    let reading = tokio::spawn(writing.downgrade()).await.unwrap().unwrap();
    assert!(reading.is_held() && !written.is_held() && reading.token() > written.token());
    writer.stays_out().await;
    assert!(matches!(reading.downgrade().await, Err(Error::InvalidSetting { .. })));
    assert!(writer.granted().await.is_held());
}

#[tokio::test]
async fn a_writer_downgrades_while_its_client_is_closing() {
    let world = World::new().await;
    let client = world.client().await;
    let lock = open(&client);
    let writing = lock.write_lock().lock().await.unwrap();
    client.close().await;
    soon(writing.downgrade()).await.unwrap().unlock().await.unwrap();
}
