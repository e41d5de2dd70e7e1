//! An acquire or a release that is interrupted half-way.

use zookeeper_recipes::{DeleteOptions, Error};
use zookeeper_testkit::{Op, Proxy, Request, Trap};

use crate::support::stage::{LOCK, Waiter, cycle, joins_queue, mutex, queue, take, work};
use crate::support::{Attempt, World, soon};

#[tokio::test]
async fn losing_the_replies_to_the_create_and_to_the_search_leaves_one_node() {
    for existing in ["/locks", LOCK] {
        let world = World::new().await;
        world.make_directory(existing).await;
        let (client, proxy) = world.proxied().await;
        let create = proxy.lose_reply(move |request| match existing {
            LOCK => joins_queue(request),
            _ => request.has(Op::CreateContainer),
        });
        let search = proxy.lose_reply(|request| request.has(Op::GetChildren));

        let guard = take(&mutex(&client)).await;
        assert!(create.has_sprung() && search.has_sprung());
        let [node] = &world.nodes(LOCK).await[..] else { panic!("there is a second node") };
        assert!(node.ends_with("-0000000000"), "{node} is not the node that was made first");
        guard.unlock().await.unwrap();
        assert!(world.nodes(LOCK).await.is_empty());
    }
}

type Wants = Box<dyn FnMut(&Request) -> bool + Send>;

const TRAPS: [fn(&Proxy, Wants) -> Trap; 4] =
    [Proxy::hold_request, Proxy::hold_reply, Proxy::lose_request, Proxy::lose_reply];

#[tokio::test]
async fn an_acquire_of_a_free_lock_that_is_cancelled_at_any_request_leaves_no_node() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    work(&proxy);
    let _guard = take(&mutex(&client)).await;
    cancel_at_each(work(&proxy).len(), false).await;
}

#[tokio::test]
async fn an_acquire_of_a_held_lock_that_is_cancelled_at_any_request_leaves_no_node() {
    let world = World::new().await;
    let _guard = take(&mutex(&world.witness)).await;
    let (client, proxy) = world.proxied().await;
    work(&proxy);
    let _waiter = world.enqueue(&mutex(&client)).await;
    cancel_at_each(work(&proxy).len(), true).await;
}

async fn cancel_at_each(requests: usize, is_held: bool) {
    assert!(requests > 1);
    for (step, arm) in (1..=requests).flat_map(|step| TRAPS.map(|arm| (step, arm))) {
        let world = World::new().await;
        let guard = if is_held { Some(take(&mutex(&world.witness)).await) } else { None };
        let (client, proxy) = world.proxied().await;
        let (mutex, mut seen) = (mutex(&client), 0);
        let is_step = move |request: &Request| {
            seen += usize::from(!request.is_heartbeat());
            seen == step
        };
        let trap = arm(&proxy, Box::new(is_step));
        proxy.refuse();

        let waiter = Waiter::ask(&mutex).await;
        let caught = trap.sprung().await;
        waiter.cancel().await;
        trap.release();
        proxy.heal();

        // A `try` waits until the client's earlier attempts have been cleared up.
        let tried = soon(mutex.try_lock()).await;
        assert_eq!(tried.is_busy(), is_held, "cancelled at {caught:?}");
        assert_eq!(world.nodes(LOCK).await.len(), 1, "cancelled at {caught:?}");
        drop(guard);
    }
}

/// Cuts the connection in place of the deletion that `call` sends, and leaves `others` nodes in the end.
async fn deleted_after_reconnect(world: &World, proxy: &Proxy, others: usize, call: impl Future) {
    proxy.refuse();
    let trap = proxy.lose_request(|request| request.has_on(Op::Delete, "-lock-"));
    tokio::select! {
        _ = call => panic!("the call ended with its node still there"),
        _ = trap.sprung() => {}
    }
    assert_eq!(world.nodes(LOCK).await.len(), others + 1);
    proxy.heal();
    world.await_nodes(LOCK, others).await;
    assert_eq!(proxy.session_ids().len(), 1);
}

#[tokio::test]
async fn a_release_that_is_cut_off_is_finished_after_the_reconnect() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let guard = take(&mutex(&client)).await;
    deleted_after_reconnect(&world, &proxy, 0, guard.unlock()).await;
}

#[tokio::test]
async fn a_failed_try_that_is_cut_off_is_cleared_up_after_the_reconnect() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let _guard = take(&mutex(&world.witness)).await;
    deleted_after_reconnect(&world, &proxy, 1, mutex(&client).try_lock()).await;
}

#[tokio::test]
async fn a_release_whose_reply_is_lost_is_not_taken_for_a_loss() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let trap = proxy.lose_reply(|request| request.has_on(Op::Delete, "-lock-"));
    cycle(&mutex(&client)).await;
    assert!(trap.has_sprung() && world.nodes(LOCK).await.is_empty());
}

#[tokio::test]
async fn an_acquire_whose_parents_are_reaped_meanwhile_succeeds_with_a_greater_token() {
    let world = World::new().await;
    world.make_directory(LOCK).await;
    let (client, proxy) = world.proxied().await;
    let earlier = mutex(&world.witness).with_lock(async |hold| hold.token()).await.unwrap();

    let trap = proxy.hold_request(joins_queue);
    let waiter = Waiter::ask(&mutex(&client)).await;
    trap.sprung().await;
    world.witness.delete_with("/locks", DeleteOptions::new().recursive()).await.unwrap();
    trap.release();
    let guard = waiter.granted().await;
    assert!(guard.token() > earlier);
    assert_eq!(queue(&world.witness).await.len(), 1);
}

#[tokio::test]
async fn a_waiter_wakes_if_its_predecessor_goes_between_the_listing_and_the_watch() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let guard = take(&mutex(&world.witness)).await;

    let trap = proxy.hold_request(|request| request.watch);
    let waiter = Waiter::ask(&mutex(&client)).await;
    trap.sprung().await;
    guard.unlock().await.unwrap();
    trap.release();
    assert!(waiter.granted().await.is_held());
}

#[tokio::test]
async fn closing_the_client_fails_those_who_wait_and_those_who_ask_later() {
    let world = World::new().await;
    let _guard = take(&mutex(&world.witness)).await;
    let client = world.client().await;
    let mut mutex = mutex(&client);
    let waiters = [
        world.enqueue(&mutex).await,
        Waiter::ask(&mutex).await,
        world.enqueue(&mutex.clone().strict()).await,
    ];

    soon(client.close()).await;
    let closed = Error::Closed { path: LOCK.into() };
    for waiter in waiters {
        assert_eq!(waiter.outcome().await.unwrap_err(), closed);
    }
    assert_eq!(soon(mutex.acquire()).await.unwrap_err(), closed);
    assert_eq!(soon(mutex.try_acquire()).await.unwrap_err(), closed);
    assert_eq!(world.nodes(LOCK).await.len(), 1);
}
