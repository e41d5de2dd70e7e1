//! Permits: never too many, all or none, and every one comes back.

use std::time::Duration;

use futures::future::try_join_all;
use zookeeper_recipes::{Client, Error, InterProcessSemaphore, LossCause, Transaction};
use zookeeper_testkit::{Op, eventually};

use super::{GLANCE, LONG_SLICE, Room, Waiter, delete_node, queue, run_all};
use crate::support::{Attempt, World, soon};

const LEASES: &str = "/pool/leases";
const TURNSTILE: &str = "/pool/locks";

fn open(client: &Client, limit: usize) -> InterProcessSemaphore {
    InterProcessSemaphore::new(client, "/pool", limit).unwrap()
}

async fn wait_for(semaphore: &InterProcessSemaphore, count: usize) -> Waiter {
    let semaphore = semaphore.clone();
    Waiter::spawn(async move { semaphore.acquire(count).await }).await
}

#[tokio::test]
async fn the_limit_is_reached_and_not_passed_and_any_release_makes_room() {
    let world = World::new().await;
    let (here, there) = (open(&world.client().await, 3), open(&world.witness, 3));
    let mut permits = Vec::new();
    for semaphore in [&here, &there, &here] {
        permits.push(soon(semaphore.acquire(1)).await.unwrap());
    }
    for place in [2, 1, 0] {
        let waiter = wait_for(&there, 1).await;
        world.await_nodes(LEASES, 4).await;
        waiter.stays_out().await;
        permits.remove(place).unlock().await.unwrap();
        permits.push(waiter.granted().await);
    }
    assert!(permits.iter().all(|permit| permit.is_held()));
}

#[tokio::test]
async fn several_permits_are_taken_all_or_none() {
    let world = World::new().await;
    let (here, there) = (open(&world.client().await, 3), open(&world.witness, 3));
    let _two = there.acquire(2).await.unwrap();

    assert!(here.try_acquire(2).await.is_busy());
    assert_eq!(world.nodes(LEASES).await.len(), 2);
    assert!(here.acquire_timeout(3, GLANCE).await.timed_out());
    drop(here.try_acquire(1).await.expect("the last permit is still free"));
}

#[tokio::test]
async fn a_caller_that_wants_several_is_not_overtaken_by_those_that_want_one() {
    let world = World::new().await;
    let (here, there) = (open(&world.client().await, 3), open(&world.witness, 3));
    let held = [here.acquire(1).await.unwrap(), here.acquire(1).await.unwrap()];
    let all = wait_for(&there, 3).await;
    world.await_nodes(LEASES, 5).await;
    all.stays_out().await;
    let one = wait_for(&here, 1).await;

    for permit in held {
        tokio::join!(all.stays_out(), one.stays_out());
        permit.unlock().await.unwrap();
    }
    let all = all.granted().await;
    one.stays_out().await;
    drop(all);
    assert!(one.granted().await.is_held());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn callers_that_each_want_several_neither_deadlock_nor_pass_the_limit() {
    const LIMIT: usize = 4;
    let world = World::new().await;
    let (first, second, room) = (world.client().await, world.client().await, Room::default());
    let handles = [open(&first, LIMIT), open(&second, LIMIT), open(&second, LIMIT).strict()];
    run_all((0..).zip(handles.iter().cycle().take(9)).map(|(seed, semaphore)| {
        let (semaphore, room) = (semaphore.clone(), room.clone());
        let mut random = fastrand::Rng::with_seed(seed);
        async move {
            for _ in 0..8 {
                let (count, limit) = (random.usize(1..=LIMIT), random.u64(..20));
                let permits = match random.u8(..5) {
                    0 => semaphore.try_acquire(count).await,
                    1 => semaphore.acquire_timeout(count, Duration::from_millis(limit)).await,
                    _ => semaphore.acquire(count).await,
                };
                if !matches!(permits, Err(Error::Busy { .. } | Error::Timeout { .. })) {
                    let _permits = permits.unwrap();
                    room.visit(count, LIMIT).await;
                }
            }
        }
    }))
    .await;
    world.await_nodes(LEASES, 0).await;
    world.await_nodes(TURNSTILE, 0).await;
}

#[tokio::test]
async fn a_permit_that_passes_within_a_process_does_not_grow() {
    let world = World::new().await;
    let here = open(&world.client().await, 2).time_slice(LONG_SLICE);
    let remote = open(&world.witness, 2).acquire(1).await.unwrap();
    let local = here.acquire(1).await.unwrap();
    let both = wait_for(&here, 2).await;

    local.unlock().await.unwrap();
    both.stays_out().await;
    remote.unlock().await.unwrap();
    assert!(both.granted().await.is_held());
}

#[tokio::test]
async fn of_tries_made_at_once_as_many_succeed_as_there_are_permits() {
    let world = World::new().await;
    let handles = [open(&world.client().await, 4), open(&world.client().await, 4)];
    for tries in [4, 7] {
        let tried = handles.iter().cycle().take(tries).map(|handle| handle.try_acquire(1));
        let permits: Vec<_> = futures::future::join_all(tried)
            .await
            .into_iter()
            .filter(|tried| !tried.is_busy())
            .flatten()
            .collect();
        assert_eq!(permits.len(), 4, "of {tries} tries");
        try_join_all(permits.into_iter().map(|permit| permit.unlock())).await.unwrap();
    }
}

#[tokio::test]
async fn tries_with_permits_to_spare_all_succeed_however_far_the_server_is() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    proxy.delay(Duration::from_millis(25));
    let semaphore = open(&client, 100);
    let permits = soon(try_join_all((0..12).map(|_| semaphore.try_acquire(1)))).await.unwrap();
    assert_eq!(permits.len(), 12);
}

#[tokio::test]
async fn a_try_does_not_wait_behind_a_caller_that_waits_for_permits() {
    let world = World::new().await;
    let there = open(&world.witness, 2);
    let _one = there.acquire(1).await.unwrap();
    let _waiter = wait_for(&there, 2).await;
    world.await_nodes(LEASES, 3).await;

    assert!(soon(open(&world.client().await, 2).try_acquire(1)).await.is_busy());
    assert_eq!(world.nodes(TURNSTILE).await.len(), 1);
}

#[tokio::test]
async fn every_permit_comes_back_when_the_connection_drops_just_after_a_lease_is_created() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let (here, there) = (open(&client, 3), open(&world.witness, 3));
    let _keeps_the_directories = there.acquire(1).await.unwrap();
    for nth in 0..2 {
        let mut leases = 0..;
        let trap = proxy
            .lose_reply(move |request| request.has_on(Op::Create, "lease-") && leases.next() == Some(nth));
        proxy.refuse();
        let caller = wait_for(&here, 2).await;
        trap.sprung().await;
        caller.cancel().await;
        proxy.heal();

        soon(there.acquire(2)).await.unwrap().unlock().await.unwrap();
        assert_eq!(world.nodes(LEASES).await.len(), 1);
    }
}

#[tokio::test]
async fn the_permits_of_an_expired_session_come_back() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let permits = open(&client, 2).acquire(2).await.unwrap();
    let waiter = wait_for(&open(&world.witness, 2), 2).await;

    proxy.expire_sessions().await;
    assert!(waiter.granted().await.token() > permits.token());
    soon(permits.lost()).await;
}

#[tokio::test]
async fn losing_any_one_lease_loses_all_that_were_taken_with_it() {
    let world = World::new().await;
    let semaphore = open(&world.client().await, 3);
    for place in 0..3 {
        let permits = soon(semaphore.acquire(3)).await.unwrap();
        delete_node(&world, LEASES, place).await;
        soon(permits.lost()).await;
        drop(permits);
        world.await_nodes(LEASES, 0).await;
    }
}

#[tokio::test]
async fn a_deleted_lease_is_reported_without_waiting_for_news_of_the_others() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let permits = soon(open(&client, 2).acquire(2)).await.unwrap();
    let watches = || proxy.requests().iter().filter(|r| r.has_on(Op::GetData, "lease-") && r.watch).count();
    eventually("both leases are watched", async || watches() == 2).await;
    client.sync().await.unwrap();

    let leases = queue(&world, LEASES).await;
    let second = leases[1].clone();
    let _unanswered = proxy.hold_reply(move |request| request.has_on(Op::GetData, &second));
    // The client is to hear of both changes at once.
    proxy.stall();
    world.witness.commit(Transaction::new().delete(&leases[0]).set(&leases[1], b"touched")).await.unwrap();
    world.witness.sync().await.unwrap();
    proxy.heal();
    soon(permits.lost()).await;
    assert_eq!(permits.check(), Err(Error::LockLost { path: "/pool".into(), cause: LossCause::NodeDeleted }));
    assert_eq!(proxy.handshake_count(), 1, "it waited until it had given up on the connection");
}

#[tokio::test]
async fn a_waiter_for_several_is_not_granted_because_one_of_its_own_leases_was_deleted() {
    let world = World::new().await;
    let one = open(&world.witness, 2).acquire(1).await.unwrap();
    let both = wait_for(&open(&world.client().await, 2), 2).await;
    world.await_nodes(LEASES, 3).await;

    delete_node(&world, LEASES, 1).await;
    both.stays_out().await;
    world.await_nodes(LEASES, 3).await;
    one.unlock().await.unwrap();
    both.granted().await.unlock().await.unwrap();
}

#[tokio::test]
async fn deleting_the_first_waiters_turnstile_node_does_not_jam_the_semaphore() {
    let world = World::new().await;
    let holder = open(&world.witness, 1).acquire(1).await.unwrap();
    let first = wait_for(&open(&world.client().await, 1), 1).await;
    world.await_nodes(LEASES, 2).await;
    let second = wait_for(&open(&world.client().await, 1), 1).await;
    world.await_nodes(TURNSTILE, 2).await;

    delete_node(&world, TURNSTILE, 0).await;
    second.stays_out().await;
    holder.unlock().await.unwrap();
    tokio::join!(async { drop(first.granted().await) }, async { drop(second.granted().await) });
}

#[tokio::test]
async fn participants_tell_holders_from_waiters_and_only_holders_are_revoked() {
    let world = World::new().await;
    let (here, there) = (open(&world.client().await, 2), open(&world.witness, 2));
    assert_eq!(here.participants().await.unwrap(), []);
    let permits = here.acquire(2).await.unwrap();
    let _waiter = wait_for(&there, 1).await;
    world.await_nodes(LEASES, 3).await;

    assert_eq!(there.revoke().await.unwrap(), 2);
    soon(permits.revoked()).await;
    let seen = here.participants().await.unwrap();
    let seen: Vec<_> = seen.iter().map(|lease| (lease.is_holder, lease.is_revoked())).collect();
    assert_eq!(seen, [(true, true), (true, true), (false, false)]);
}

#[tokio::test]
async fn the_least_limit_among_the_holders_is_obeyed_until_its_holder_goes() {
    let world = World::new().await;
    let client = world.client().await;
    for other in [&world.witness, &client] {
        let (narrow, wide) = (open(&client, 1).time_slice(LONG_SLICE), open(other, 3));
        let alone = soon(narrow.acquire(1)).await.unwrap();
        assert!(wide.try_acquire(1).await.is_busy());
        let waiter = wait_for(&wide, 2).await;
        world.await_nodes(LEASES, 3).await;
        waiter.stays_out().await;
        let seen: Vec<_> =
            wide.participants().await.unwrap().iter().map(|p| (p.limit(), p.is_holder)).collect();
        assert_eq!(seen, [(Some(1), true), (Some(3), false), (Some(3), false)]);

        alone.unlock().await.unwrap();
        let permits = [waiter.granted().await, soon(wide.acquire(1)).await.unwrap()];
        assert!(narrow.participants().await.unwrap().iter().all(|lease| lease.is_holder));
        let waiter = wait_for(&narrow, 1).await;
        let [two, one] = permits;
        two.unlock().await.unwrap();
        waiter.stays_out().await;
        one.unlock().await.unwrap();
        waiter.granted().await.unlock().await.unwrap();
    }
}

#[tokio::test]
async fn a_limit_or_a_count_that_could_never_be_met_is_refused() {
    let world = World::new().await;
    let semaphore = open(&world.witness, 2);
    let errors = [
        InterProcessSemaphore::new(&world.witness, "/pool", 0).unwrap_err(),
        soon(semaphore.acquire(0)).await.unwrap_err(),
        soon(semaphore.acquire(3)).await.unwrap_err(),
        semaphore.try_acquire(usize::MAX).await.unwrap_err(),
    ];
    for error in errors {
        assert!(matches!(error, Error::InvalidSetting { .. }), "{error}");
        assert!(error.to_string().contains("/pool"), "{error}");
    }
}
