//! Getting a lock, and giving up on it.

use zookeeper_recipes::{Error, InterProcessLock};

use super::{Subject, for_every_lock};
use crate::family::{GLANCE, Room, Waiter, delete_and_await_return, run_all};
use crate::support::{Attempt, World, soon};

for_every_lock!(
    rivals_in_one_process_and_in_several_are_never_in_together,
    processes_are_served_in_order_with_rising_tokens,
    a_try_is_refused_by_a_holder_and_leaves_no_node,
    a_try_is_not_refused_by_the_callers_own_last_hold,
    a_wait_that_times_out_leaves_no_node,
    a_waiter_that_quits_lets_the_next_move_up_and_not_in,
    a_waiter_whose_node_is_deleted_queues_again,
    closing_fails_waiters_and_later_requests,
);

async fn rivals_in_one_process_and_in_several_are_never_in_together<S: Subject>(world: &World) {
    let (clients, room) = ([world.client().await, world.client().await], Room::default());
    let locks = clients
        .iter()
        .flat_map(|client| [(S::open(client), 1), (S::open(client), 1), (S::rival(client), Room::ALL)]);
    run_all(locks.map(|(lock, places)| {
        let room = room.clone();
        async move {
            for _ in 0..8 {
                lock.with_lock(|_| room.visit(places, Room::ALL)).await.unwrap();
            }
        }
    }))
    .await;
    S::await_node_count(world, 0).await;
}

async fn processes_are_served_in_order_with_rising_tokens<S: Subject>(world: &World) {
    let mut holder = S::rival(&world.client().await).lock_owned().await.unwrap();
    let second = Waiter::ask(&S::open(&world.client().await)).await;
    world.await_nodes(S::QUEUE, 2).await;
    let third = Waiter::ask(&S::rival(&world.client().await)).await;

    for waiter in [second, third] {
        waiter.stays_out().await;
        let token = holder.token();
        holder.unlock().await.unwrap();
        holder = waiter.granted().await;
        assert!(holder.token() > token);
    }
    holder.unlock().await.unwrap();
    assert_eq!(S::node_count(world).await, 0);
}

async fn a_try_is_refused_by_a_holder_and_leaves_no_node<S: Subject>(world: &World) {
    let client = world.client().await;
    let holder = S::rival(&client).lock_owned().await.unwrap();
    let held = holder.tokens().count();
    S::await_node_count(world, held).await;

    let (local, remote) = (S::open(&client), S::open(&world.client().await));
    for lock in [&local, &remote] {
        assert!(soon(lock.try_lock()).await.is_busy());
        assert_eq!(S::node_count(world).await, held);
    }
    holder.unlock().await.unwrap();
    drop(remote.try_lock().await.unwrap());
}

async fn a_try_is_not_refused_by_the_callers_own_last_hold<S: Subject>(world: &World) {
    let client = world.client().await;
    let (lock, rival) = (S::open(&client), S::rival(&client));
    for lock in [&lock, &rival].repeat(5) {
        drop(lock.try_lock().await.expect("nobody holds it"));
    }
}

async fn a_wait_that_times_out_leaves_no_node<S: Subject>(world: &World) {
    let holder = S::rival(&world.client().await).lock_owned().await.unwrap();
    let lock = S::open(&world.client().await);

    assert!(soon(lock.lock_timeout(GLANCE)).await.timed_out());
    S::await_node_count(world, holder.tokens().count()).await;

    let (granted, ()) = tokio::join!(lock.lock_timeout(std::time::Duration::MAX), async {
        world.await_nodes(S::QUEUE, 2).await;
        holder.unlock().await.unwrap();
    });
    assert!(granted.unwrap().is_held());
}

async fn a_waiter_that_quits_lets_the_next_move_up_and_not_in<S: Subject>(world: &World) {
    let holder = S::open(&world.client().await).lock_owned().await.unwrap();
    let quitter = Waiter::ask(&S::rival(&world.client().await)).await;
    world.await_nodes(S::QUEUE, 2).await;
    let next = Waiter::ask(&S::rival(&world.client().await)).await;
    next.stays_out().await;

    quitter.cancel().await;
    next.stays_out().await;
    holder.unlock().await.unwrap();
    next.granted().await.unlock().await.unwrap();
    S::await_node_count(world, 0).await;
}

async fn a_waiter_whose_node_is_deleted_queues_again<S: Subject>(world: &World) {
    let holder = S::rival(&world.client().await).lock_owned().await.unwrap();
    let waiter = Waiter::ask(&S::open(&world.client().await)).await;
    world.await_nodes(S::QUEUE, 2).await;

    delete_and_await_return(world, S::QUEUE, 1).await;
    waiter.stays_out().await;
    holder.unlock().await.unwrap();
    waiter.granted().await.unlock().await.expect("it was granted on a node that exists");
}

async fn closing_fails_waiters_and_later_requests<S: Subject>(world: &World) {
    let holder = S::rival(&world.client().await).lock_owned().await.unwrap();
    let client = world.client().await;
    let lock = S::open(&client);
    let first = Waiter::ask(&lock).await;
    world.await_nodes(S::QUEUE, 2).await;
    let second = Waiter::ask(&lock).await;

    soon(client.close()).await;
    for waiter in [first, second] {
        assert!(matches!(waiter.outcome().await, Err(Error::Closed { .. })));
    }
    assert!(matches!(soon(lock.lock()).await, Err(Error::Closed { .. })));
    assert!(matches!(soon(lock.try_lock()).await, Err(Error::Closed { .. })));
    S::await_node_count(world, holder.tokens().count()).await;
}
