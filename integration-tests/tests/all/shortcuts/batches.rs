//! The writes of different locks share a request.

use futures::future::join_all;
use zookeeper_recipes::unstable::background;
use zookeeper_recipes::{Client, Error, InterProcessMutex, OwnedLockGuard};
use zookeeper_testkit::{Op, Proxy, Request, Trap};

use super::untimed;
use crate::support::stage::{Waiter, look_on, mutex_at, take};
use crate::support::{World, soon};

const LOCKS: usize = 40;

/// Locks on new paths, all on one client.
struct Bank {
    world: World,
    client: Client,
    proxy: Proxy,
    mutexes: Vec<InterProcessMutex>,
}

impl Bank {
    async fn new() -> Self {
        Self::with_names_of(1).await
    }

    async fn with_names_of(width: usize) -> Self {
        let world = World::new().await;
        world.make_directory("/locks").await;
        let (client, proxy) = world.proxied().await;
        let mutexes = (0..LOCKS).map(|n| mutex_at(&client, &format!("/locks/{n:width$}")));
        Self { mutexes: mutexes.collect(), world, client, proxy }
    }

    /// Keeps a write in flight until the trap is released, so that later ones gather behind it.
    async fn dam(&self) -> (Trap, Waiter) {
        let path = format!("/locks/dam-{}", uuid::Uuid::new_v4());
        let trap = self.proxy.hold_reply(|request| request.has_on(Op::Create, "/dam-"));
        let waiter = Waiter::ask(&mutex_at(&self.client, &path)).await;
        trap.sprung().await;
        self.proxy.take_requests();
        (trap, waiter)
    }

    async fn ask_all(&self) -> Vec<Waiter> {
        let waiters = join_all(self.mutexes.iter().map(Waiter::ask)).await;
        let_the_library_run().await;
        waiters
    }

    async fn take_all(&self) -> Vec<OwnedLockGuard> {
        let (dam, _waiter) = self.dam().await;
        let waiters = self.ask_all().await;
        dam.release();
        join_all(waiters.into_iter().map(Waiter::granted)).await
    }

    async fn release_all(&self, guards: Vec<OwnedLockGuard>) -> Vec<Result<(), Error>> {
        let (dam, _waiter) = self.dam().await;
        let mut unlocks = Vec::from_iter(guards.into_iter().map(|guard| Box::pin(guard.unlock())));
        let mut results = Vec::new();
        for unlock in &mut unlocks {
            results.push(futures::poll!(unlock));
        }
        let_the_library_run().await;
        dam.release();
        let finish = async |(polled, unlock)| match polled {
            std::task::Poll::Ready(result) => result,
            std::task::Poll::Pending => soon(unlock).await,
        };
        join_all(results.into_iter().zip(unlocks).map(finish)).await
    }

    async fn node_counts(&self) -> Vec<usize> {
        join_all(self.mutexes.iter().map(async |mutex| self.world.nodes(mutex.path()).await.len())).await
    }

    /// How many requests since the dam had `op` in them for these locks.
    fn requests_with(&self, op: Op) -> usize {
        let is_ours = |request: &&Request| request.has(op) && !request.has_on(op, "/dam-");
        untimed(&self.proxy).iter().filter(is_ours).count()
    }
}

/// Gives each task that is ready on the library's thread its turn.
async fn let_the_library_run() {
    background::spawn(async {
        for _ in 0..10 * LOCKS {
            background::yield_now().await;
        }
    })
    .await;
}

fn is_batch(request: &Request) -> bool {
    request.ops.len() >= LOCKS / 2
}

#[tokio::test]
async fn the_creates_of_many_locks_share_a_request_and_so_do_their_deletes() {
    let bank = Bank::new().await;
    let guards = bank.take_all().await;
    assert_eq!(bank.requests_with(Op::Create), 1);
    assert_eq!(bank.node_counts().await, [1; LOCKS]);

    assert!(bank.release_all(guards).await.iter().all(Result::is_ok));
    assert_eq!(bank.requests_with(Op::Delete), 1);
    assert_eq!(bank.node_counts().await, [0; LOCKS]);
}

#[tokio::test]
async fn a_write_that_waits_for_the_callers_of_a_batch_goes_when_they_do_not_come_back() {
    let bank = Bank::new().await;
    let other = take(&mutex_at(&bank.client, "/locks/other")).await;
    let (dam, _waiter) = bank.dam().await;
    let waiters = bank.ask_all().await;
    let batch = bank.proxy.hold_reply(is_batch);
    dam.release();
    batch.sprung().await;

    drop(other);
    let_the_library_run().await;
    batch.release();
    let _guards = join_all(waiters.into_iter().map(Waiter::granted)).await;
    bank.world.await_nodes("/locks/other", 0).await;
}

#[tokio::test]
async fn a_batch_stays_below_the_size_that_closes_the_connection() {
    let bank = Bank::with_names_of(10_000).await;
    let _guards = bank.take_all().await;
    assert!((2..LOCKS).contains(&bank.requests_with(Op::Create)));
    assert_eq!(bank.proxy.handshake_count(), 1);
}

#[tokio::test]
async fn a_create_that_fails_in_a_batch_neither_fails_nor_shares_the_luck_of_its_neighbours() {
    let bank = Bank::new().await;
    let rival = take(&mutex_at(&bank.world.witness, bank.mutexes[7].path())).await;
    let (dam, _waiter) = bank.dam().await;
    let mut waiters = bank.ask_all().await;
    dam.release();

    let behind = waiters.remove(7);
    let _guards = join_all(waiters.into_iter().map(Waiter::granted)).await;
    assert!(bank.proxy.requests().iter().any(is_batch));
    behind.stays_out().await;
    rival.unlock().await.unwrap();
    let _guard = behind.granted().await;
    assert_eq!(bank.node_counts().await, [1; LOCKS]);
}

#[tokio::test]
async fn a_delete_that_fails_in_a_batch_fails_no_neighbour() {
    let bank = Bank::new().await;
    let guards = bank.take_all().await;
    let victim = bank.mutexes[7].participants().await.unwrap().remove(0);
    let trap = bank.proxy.hold_request(is_batch);
    let sabotage = async {
        trap.sprung().await;
        bank.world.witness.delete(&victim.node).await.unwrap();
        trap.release();
    };
    let (mut results, ()) = tokio::join!(bank.release_all(guards), sabotage);

    assert!(matches!(results.remove(7), Err(Error::LockLost { .. })));
    assert!(results.iter().all(Result::is_ok), "{results:?}");
    assert_eq!(bank.node_counts().await, [0; LOCKS]);
}

#[tokio::test]
async fn an_unanswered_batch_takes_effect_exactly_once() {
    for lose in [Proxy::lose_request, Proxy::lose_reply] {
        let bank = Bank::new().await;
        let trap = lose(&bank.proxy, is_batch);
        let guards = bank.take_all().await;
        assert!(trap.has_sprung());
        assert_eq!(bank.node_counts().await, [1; LOCKS]);

        let trap = lose(&bank.proxy, is_batch);
        let results = bank.release_all(guards).await;
        assert!(trap.has_sprung() && results.iter().all(Result::is_ok), "{results:?}");
        assert_eq!(bank.node_counts().await, [0; LOCKS]);
    }
}

#[tokio::test]
async fn those_who_cancel_while_their_batch_gathers_leave_no_node() {
    let bank = Bank::new().await;
    let (dam, _waiter) = bank.dam().await;
    let mut waiters = bank.ask_all().await;
    join_all(waiters.split_off(LOCKS / 2).into_iter().map(Waiter::cancel)).await;
    dam.release();

    let _guards = join_all(waiters.into_iter().map(Waiter::granted)).await;
    for mutex in &bank.mutexes[LOCKS / 2..] {
        bank.world.await_nodes(mutex.path(), 0).await;
    }
}

#[tokio::test]
async fn a_try_is_not_refused_by_its_own_last_node_whose_delete_awaits_the_next_batch() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let (first, mut second) = (mutex_at(&client, "/first"), mutex_at(&client, "/second"));
    let (ahead, behind) = (take(&first).await, take(&second).await);

    let in_flight = proxy.hold_reply(|request| request.has_on(Op::Delete, "/first/"));
    drop(ahead);
    soon(in_flight.sprung()).await;
    drop(behind);
    let release = async {
        look_on().await;
        let creates =
            proxy.requests().iter().filter(|request| request.has_on(Op::Create, "/second/")).count();
        in_flight.release();
        creates
    };
    let (granted, creates) = soon(async { tokio::join!(second.try_acquire(), release) }).await;
    assert_eq!((granted, creates), (Ok(()), 1));
}
