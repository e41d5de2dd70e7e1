//! `DistributedAtomicLong`.

use std::collections::BTreeSet;

use futures::future::join_all;
use futures::poll;
use zookeeper_recipes::{AtomicChange, Client, DistributedAtomicLong, Error, Result};
use zookeeper_testkit::Op;

use super::{cut_off, impatient, put, writes};
use crate::support::{World, soon};

const PATH: &str = "/counters/n";

fn counter(client: &Client) -> DistributedAtomicLong {
    DistributedAtomicLong::new(client, PATH).unwrap()
}

fn sides(change: Result<AtomicChange>) -> (i64, i64) {
    change.map(|change| (change.before, change.after)).unwrap()
}

#[tokio::test]
async fn a_counter_starts_at_zero_and_is_eight_bytes_big_endian() {
    let world = World::new().await;
    let n = counter(&world.witness);
    assert_eq!(n.get().await, Ok(0));
    assert_eq!(n.compare_and_set(1, 2).await, Ok(false));
    assert_eq!(world.witness.exists(PATH).await, Ok(None));

    assert_eq!(sides(n.increment().await), (0, 1));
    assert_eq!(sides(n.add(300).await), (1, 301));
    assert_eq!(sides(n.subtract(41).await), (301, 260));
    assert_eq!(sides(n.decrement().await), (260, 259));
    assert_eq!(world.witness.get(PATH).await.unwrap().0, [0, 0, 0, 0, 0, 0, 1, 3]);
    assert_eq!(n.compare_and_set(259, -1).await, Ok(true));
    assert_eq!(n.get().await, Ok(-1));

    world.witness.delete(PATH).await.unwrap();
    n.set(7).await.unwrap();
    assert_eq!(n.get().await, Ok(7));
}

#[tokio::test(flavor = "multi_thread")]
async fn every_caller_of_every_process_gets_a_value_of_its_own() {
    let world = World::new().await;
    let clients = join_all((0..4).map(|_| world.client())).await;
    let tasks = clients.iter().flat_map(|client| [client; 16]).map(|client| {
        let n = counter(client);
        tokio::spawn(async move {
            let mut values = Vec::new();
            for _ in 0..20 {
                values.push(sides(n.increment().await));
            }
            values
        })
    });
    let mut values: Vec<_> = soon(join_all(tasks)).await.into_iter().flat_map(Result::unwrap).collect();
    values.sort();
    assert!(values.into_iter().eq((0..1280).map(|before| (before, before + 1))));
}

#[tokio::test]
async fn callers_that_wait_together_share_one_write_whatever_their_handles() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    put(&world, PATH, 0_i64.to_be_bytes()).await;
    let reading = proxy.hold_reply(|request| request.has(Op::GetData));
    let client = &client;
    let add = |delta| Box::pin(async move { sides(counter(client).add(delta).await) });
    let mut calls: Vec<_> = (1..=64).map(add).collect();
    for call in &mut calls {
        assert!(poll!(call).is_pending());
    }
    reading.release();

    let sums = (1..=64).map(|delta| (delta * (delta - 1) / 2, delta * (delta + 1) / 2));
    assert_eq!(soon(join_all(calls)).await, sums.collect::<Vec<_>>());
    assert_eq!(proxy.requests().iter().filter(|request| writes(request)).count(), 1);
}

#[tokio::test]
async fn a_cancelled_or_overflowing_caller_does_not_spoil_the_others() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let n = counter(&client);
    n.set(0).await.unwrap();
    let reading = proxy.hold_reply(|request| request.has(Op::GetData));
    let writing = proxy.hold_reply(writes);
    let mut calls = [1, 10, 100, i64::MAX, 1000].map(|delta| Box::pin(n.add(delta)));
    for call in &mut calls {
        assert!(poll!(call).is_pending());
    }
    let [before_the_write, after_the_write, second, too_much, last] = calls;
    drop(before_the_write);
    reading.release();
    writing.sprung().await;
    drop(after_the_write);
    writing.release();

    assert_eq!(sides(soon(second).await), (10, 110));
    assert!(matches!(too_much.await, Err(Error::Overflow { value: 110, .. })));
    assert_eq!(sides(last.await), (110, 1110));
    assert_eq!(n.get().await, Ok(1110));
}

#[tokio::test]
async fn a_value_of_the_wrong_length_or_at_the_limit_is_left_as_it_is() {
    let world = World::new().await;
    let n = counter(&world.witness);
    for data in ["", "12345", "123456789"] {
        put(&world, PATH, data).await;
        assert!(matches!(n.get().await, Err(Error::InvalidData { .. })));
        assert!(matches!(n.increment().await, Err(Error::InvalidData { .. })));
        assert_eq!(world.witness.get(PATH).await.unwrap().0, data.as_bytes());
    }
    n.set(i64::MIN).await.unwrap();
    assert!(matches!(n.decrement().await, Err(Error::Overflow { .. })));
    assert_eq!(sides(n.subtract(i64::MIN).await), (i64::MIN, 0));
}

#[tokio::test]
async fn setting_wins_over_a_write_that_comes_between() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    counter(&world.witness).set(1).await.unwrap();
    let (n, trap) = (counter(&client), proxy.hold_request(writes));
    let (set, ()) = tokio::join!(n.set(0), async {
        trap.sprung().await;
        counter(&world.witness).increment().await.unwrap();
        trap.release();
    });
    assert_eq!((set, n.get().await), (Ok(()), Ok(0)));
    assert_eq!(proxy.requests().iter().filter(|request| writes(request)).count(), 2);
}

#[tokio::test]
async fn setting_wins_even_if_a_write_comes_between_every_time() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let (ours, theirs) = (counter(&client), counter(&world.witness));
    theirs.set(1).await.unwrap();
    let mut trap = proxy.hold_request(writes);
    let interfere = async {
        loop {
            trap.sprung().await;
            theirs.increment().await.unwrap();
            trap = proxy.hold_request(writes);
        }
    };
    tokio::select! {
        set = soon(ours.set(-100)) => set.unwrap(),
        () = interfere => {}
    }
    assert_eq!(theirs.get().await, Ok(-100));
}

#[tokio::test]
async fn a_comparison_that_loses_a_race_to_the_same_value_still_succeeds() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    put(&world, PATH, 5_i64.to_be_bytes()).await;
    let (n, trap) = (counter(&client), proxy.hold_request(writes));
    let (swapped, ()) = tokio::join!(n.compare_and_set(5, 6), async {
        trap.sprung().await;
        put(&world, PATH, 5_i64.to_be_bytes()).await;
        trap.release();
    });
    assert_eq!((swapped, n.get().await), (Ok(true), Ok(6)));
}

/// Adds 1 to 0 and loses the request or its reply, while another process adds each of `rivals`.
async fn add_across_a_loss(arrives: bool, rivals: &[i64]) -> (Result<i64>, i64) {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let (ours, theirs) = (counter(&client), counter(&world.witness));
    theirs.set(0).await.unwrap();
    proxy.refuse();
    let trap = if arrives { proxy.lose_reply(writes) } else { proxy.lose_request(writes) };
    let (added, ()) = tokio::join!(soon(ours.increment()), async {
        trap.sprung().await;
        for &delta in rivals {
            theirs.add(delta).await.unwrap();
        }
        proxy.heal();
    });
    (added.map(|change| change.after), theirs.get().await.unwrap())
}

#[tokio::test]
async fn an_increment_that_provably_did_not_arrive_is_sent_again() {
    assert_eq!(add_across_a_loss(false, &[]).await, (Ok(1), 1));
    assert_eq!(add_across_a_loss(false, &[10]).await, (Ok(11), 11));
}

#[tokio::test]
async fn an_increment_that_may_have_arrived_is_reported_and_never_repeated() {
    for (arrives, rivals, total) in [(true, &[][..], 1), (true, &[10], 11), (false, &[1], 1)] {
        let (added, value) = add_across_a_loss(arrives, rivals).await;
        assert!(matches!(added, Err(Error::OutcomeUnknown { .. })), "{added:?}");
        assert_eq!(value, total);
    }
}

#[tokio::test]
async fn the_first_increment_gets_over_a_lost_reply_to_the_create() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    put(&world, "/counters", "").await;
    let trap = proxy.lose_reply(|request| request.has(Op::Create));
    assert_eq!(sides(soon(counter(&client).increment()).await), (0, 1));
    assert!(trap.has_sprung());
}

#[tokio::test(flavor = "multi_thread")]
async fn under_cuts_and_new_sessions_no_change_is_applied_twice_or_lost() {
    let world = World::new().await;
    // Each call adds a bit of its own, so the total shows how often each was applied.
    let process = async |bits: std::ops::Range<u32>| {
        let (client, proxy) = world.proxied().await;
        let (n, mut random) = (counter(&client), fastrand::Rng::with_seed(bits.start.into()));
        let (mut applied, mut unknown) = (BTreeSet::new(), BTreeSet::new());
        for bit in bits {
            match random.u8(..8) {
                0 | 1 => drop(proxy.lose_reply(writes)),
                2 | 3 => drop(proxy.lose_request(writes)),
                4 => proxy.expire_sessions().await,
                _ => {}
            }
            match n.add(1 << (2 * bit)).await {
                Ok(_) => applied.insert(bit),
                Err(Error::OutcomeUnknown { .. }) => unknown.insert(bit),
                Err(error) => panic!("{error}"),
            };
        }
        (applied, unknown)
    };
    let outcomes = soon(join_all([0..10, 10..20, 20..30].map(process))).await;
    let total = counter(&world.witness).get().await.unwrap();
    for (applied, unknown) in outcomes {
        let times = |bit: &u32| total >> (2 * bit) & 3;
        assert!(!applied.is_empty() && applied.iter().all(|bit| times(bit) == 1), "{total:b}");
        assert!(unknown.iter().all(|bit| times(bit) <= 1), "{total:b}");
    }
}

#[tokio::test]
async fn a_change_ends_with_the_retry_policy_or_the_client() {
    let world = World::new().await;
    let (client, proxy) = impatient(&world).await;
    cut_off(&client, &proxy).await;
    assert!(matches!(soon(counter(&client).increment()).await, Err(Error::ConnectionLoss { .. })));
    proxy.heal();
    client.close().await;
    assert!(matches!(soon(counter(&client).increment()).await, Err(Error::Closed { .. })));
    assert_eq!(counter(&world.witness).get().await, Ok(0));
}

#[tokio::test]
async fn an_increment_whose_first_write_may_have_overtaken_its_second_is_not_added_again() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    put(&world, PATH, 0_i64.to_be_bytes()).await;
    let (n, first) = (counter(&client), proxy.lose_request(writes));
    let second = proxy.hold_request(writes);
    let (added, ()) = tokio::join!(soon(n.increment()), async {
        first.sprung().await;
        second.sprung().await;
        // What the first write would do if it committed this late.
        put(&world, PATH, 1_i64.to_be_bytes()).await;
        second.release();
    });
    assert!(matches!(added, Err(Error::OutcomeUnknown { .. })), "{added:?}");
    assert_eq!(n.get().await, Ok(1));
}
