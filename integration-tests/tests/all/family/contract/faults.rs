//! Cancellation and network faults, at each request in turn.

use zookeeper_recipes::InterProcessLock;
use zookeeper_testkit::{Proxy, Request, Trap};

use super::{Subject, for_every_lock};
use crate::family::{GLANCE, Waiter, short_session};
use crate::support::{Attempt, World, soon};

for_every_lock!(
    cancelling_at_any_request_leaves_no_node,
    losing_any_reply_costs_neither_the_lock_nor_a_node,
    losing_any_request_costs_neither_the_lock_nor_a_node,
    a_timeout_holds_while_no_server_answers,
    a_holder_that_is_cut_off_knows_before_its_successor_is_granted,
    a_waiter_whose_session_expires_queues_again,
    a_reconnect_keeps_the_lock_and_the_place_in_the_queue,
);

/// Picks the request that comes after `skipped` others, heartbeats aside.
fn after(skipped: usize) -> impl FnMut(&Request) -> bool + Send + 'static {
    let mut seen = 0..;
    move |request| !request.is_heartbeat() && seen.next() == Some(skipped)
}

async fn cancelling_at_any_request_leaves_no_node<S: Subject>(world: &World) {
    for skipped in 0.. {
        let (client, proxy) = world.proxied().await;
        let (lock, trap) = (S::open(&client), proxy.hold_reply(after(skipped)));
        let was_granted = tokio::select! {
            guard = lock.lock() => guard.map(|_| true).unwrap(),
            _ = trap.sprung() => false,
        };
        trap.release();
        // It waits for the cancelled request to be undone, and a node that was left would refuse it.
        let rival = S::rival(&client);
        rival.try_lock().await.expect("a node was left").unlock().await.unwrap();
        S::await_node_count(world, 0).await;
        if was_granted {
            return assert!(skipped > 0, "nothing was cancelled");
        }
    }
}

async fn losing_any_reply_costs_neither_the_lock_nor_a_node<S: Subject>(world: &World) {
    survives::<S>(world, |proxy, skipped| proxy.lose_reply(after(skipped))).await;
}

async fn losing_any_request_costs_neither_the_lock_nor_a_node<S: Subject>(world: &World) {
    survives::<S>(world, |proxy, skipped| proxy.lose_request(after(skipped))).await;
}

/// Waits behind a holder, holds and releases, with the fault at a later request each time.
async fn survives<S: Subject>(world: &World, fault: impl Fn(&Proxy, usize) -> Trap) {
    let rival = S::rival(&world.witness);
    for skipped in 0.. {
        let holder = rival.lock_owned().await.unwrap();
        let (client, proxy) = world.proxied().await;
        let trap = fault(&proxy, skipped);
        let waiter = Waiter::ask(&S::open(&client)).await;
        world.await_nodes(S::QUEUE, 2).await;

        holder.unlock().await.unwrap();
        let guard = waiter.granted().await;
        assert_eq!(world.nodes(S::QUEUE).await.len(), 1, "at request {skipped}");
        assert!(rival.try_lock().await.is_busy(), "at request {skipped}");
        soon(guard.unlock()).await.unwrap();
        assert_eq!(S::node_count(world).await, 0, "at request {skipped}");
        if !trap.has_sprung() {
            return assert!(skipped > 1, "there is a create and a delete at least");
        }
    }
}

async fn a_timeout_holds_while_no_server_answers<S: Subject>(world: &World) {
    let (client, proxy) = world.proxied().await;
    let lock = S::open(&client);
    proxy.stall();
    assert!(soon(lock.lock_timeout(GLANCE)).await.timed_out());

    proxy.heal();
    soon(lock.with_lock(async |_| ())).await.unwrap();
    S::await_node_count(world, 0).await;
}

async fn a_holder_that_is_cut_off_knows_before_its_successor_is_granted<S: Subject>(world: &World) {
    let (client, proxy) = world.proxied_with(short_session).await;
    let holder = S::open(&client).lock_owned().await.unwrap();
    proxy.stall();

    let successor = Waiter::ask(&S::rival(&world.witness)).await.granted().await;
    assert!(!holder.is_held());
    soon(holder.lost()).await;
    assert!(successor.token() > holder.token());
}

async fn a_waiter_whose_session_expires_queues_again<S: Subject>(world: &World) {
    let holder = S::rival(&world.witness).lock_owned().await.unwrap();
    let (client, proxy) = world.proxied().await;
    let waiter = Waiter::ask(&S::open(&client)).await;
    world.await_nodes(S::QUEUE, 2).await;

    proxy.expire_sessions().await;
    world.await_nodes(S::QUEUE, 2).await;
    waiter.stays_out().await;
    holder.unlock().await.unwrap();
    waiter.granted().await.unlock().await.expect("it was granted on a node that exists");
}

async fn a_reconnect_keeps_the_lock_and_the_place_in_the_queue<S: Subject>(world: &World) {
    let ((first, first_proxy), (second, second_proxy)) = (world.proxied().await, world.proxied().await);
    let holder = S::open(&first).lock_owned().await.unwrap();
    let waiter = Waiter::ask(&S::rival(&second)).await;
    world.await_nodes(S::QUEUE, 2).await;
    let nodes = crate::family::queue(world, S::QUEUE).await;

    for (client, proxy) in [(&first, &first_proxy), (&second, &second_proxy)] {
        proxy.reset();
        client.sync().await.unwrap();
    }
    waiter.stays_out().await;
    assert_eq!(crate::family::queue(world, S::QUEUE).await, nodes);
    holder.unlock().await.expect("it was held to the end");
    assert!(waiter.granted().await.is_held());
}
