//! `DistributedDoubleBarrier`.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use futures::future::join_all;
use tokio::task::JoinHandle;
use zookeeper_recipes::{Client, CreateMode, DistributedDoubleBarrier, Error, Transaction};
use zookeeper_testkit::{Op, eventually};

use super::{LONG, SHORT, await_watches, cut_off, impatient, nth, put};
use crate::support::{Attempt, World, soon};

const PATH: &str = "/barriers/double";

fn member(client: &Client, members: usize) -> DistributedDoubleBarrier {
    DistributedDoubleBarrier::new(client, PATH, members).unwrap()
}

fn entering(client: &Client, members: usize) -> JoinHandle<DistributedDoubleBarrier> {
    let mut member = member(client, members);
    tokio::spawn(async move { member.enter().await.map(|()| member).unwrap() })
}

async fn entered_pair(first: &Client, second: &Client) -> [DistributedDoubleBarrier; 2] {
    let members = [entering(first, 2), entering(second, 2)];
    soon(join_all(members)).await.into_iter().flatten().collect::<Vec<_>>().try_into().unwrap()
}

async fn has_opened(world: &World) -> bool {
    world.nodes(PATH).await.contains(&"ready".to_owned())
}

#[tokio::test]
async fn members_start_together_and_finish_together_round_after_round() {
    const MEMBERS: usize = 4;
    let world = World::new().await;
    let (arrived, finished) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let run = async |_| {
        let mut member = member(&world.client().await, MEMBERS);
        for round in 1..=15 {
            arrived.fetch_add(1, SeqCst);
            member.enter().await.unwrap();
            assert_eq!(arrived.load(SeqCst), round * MEMBERS);
            for _ in 0..fastrand::usize(..8) {
                world.witness.sync().await.unwrap();
            }
            finished.fetch_add(1, SeqCst);
            member.leave().await.unwrap();
            assert_eq!(finished.load(SeqCst), round * MEMBERS);
        }
    };
    soon(join_all((0..MEMBERS).map(run))).await;
    assert!(world.nodes(PATH).await.is_empty());
}

#[tokio::test]
async fn a_member_that_reconnects_or_gets_a_new_session_counts_once() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let first = entering(&client, 2);
    // It watches its own node and `ready`.
    await_watches(&world, 2).await;
    let listed = proxy.hold_reply(|request| request.has(Op::GetChildren));
    proxy.reset();
    listed.sprung().await;
    drop(listed);
    proxy.expire_sessions().await;
    world.await_nodes(PATH, 1).await;
    await_watches(&world, 2).await;
    let [name] = &world.nodes(PATH).await[..] else { panic!("there is not just one node") };

    world.witness.delete(&format!("{PATH}/{name}")).await.unwrap();
    world.await_nodes(PATH, 1).await;
    assert!(!first.is_finished() && !has_opened(&world).await);

    let mut second = member(&world.witness, 2);
    second.enter_timeout(LONG).await.unwrap();
    soon(first).await.unwrap();
}

#[tokio::test]
async fn a_limit_of_zero_is_a_try() {
    let world = World::new().await;
    let mut hasty = member(&world.witness, 2);
    assert!(soon(hasty.enter_timeout(Duration::ZERO)).await.timed_out());
    world.await_nodes(PATH, 0).await;

    let patient = entering(&world.client().await, 2);
    world.await_nodes(PATH, 1).await;
    soon(hasty.enter_timeout(Duration::ZERO)).await.unwrap();
    let mut patient = soon(patient).await.unwrap();

    assert!(soon(hasty.leave_timeout(Duration::ZERO)).await.timed_out());
    soon(patient.leave_timeout(Duration::ZERO)).await.unwrap();
    soon(hasty.leave_timeout(Duration::ZERO)).await.unwrap();
    assert!(world.nodes(PATH).await.is_empty());
}

#[tokio::test]
async fn a_member_that_timed_out_no_longer_counts() {
    let world = World::new().await;
    let client = world.client().await;
    let mut member = member(&client, 2);
    for _ in 0..3 {
        assert!(member.enter_timeout(SHORT).await.timed_out());
    }
    client.sync().await.unwrap();
    world.await_nodes(PATH, 0).await;
    assert!(self::member(&world.witness, 2).enter_timeout(SHORT).await.timed_out());
    assert_eq!(member.leave().await, Ok(()));
    await_watches(&world, 0).await;
}

#[tokio::test]
async fn a_member_that_gave_up_in_an_outage_is_not_counted_beside_itself() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let first = entering(&client, 2);
    await_watches(&world, 2).await;
    cut_off(&client, &proxy).await;
    first.abort();
    assert!(first.await.is_err());

    proxy.take_requests();
    let again = entering(&client, 2);
    let created = proxy.hold_request(|request| request.has(Op::Create));
    proxy.heal();
    created.sprung().await;
    assert!(world.nodes(PATH).await.is_empty());
    // The new try began with its listing only when the old node had been found and deleted.
    let requests = proxy.requests().into_iter().filter(|request| !request.is_heartbeat());
    let ops: Vec<_> = requests.map(|request| request.op).filter(|&op| op != Op::Connect).collect();
    assert_eq!(ops[..2], [Op::Exists, Op::Delete]);
    assert!(!again.is_finished());
}

#[tokio::test]
async fn a_member_that_goes_just_after_it_was_counted_opens_nothing() {
    let world = World::new().await;
    let first = entering(&world.client().await, 2);
    await_watches(&world, 2).await;
    let (client, proxy) = world.proxied().await;
    let opening = proxy.hold_request(|request| request.has_on(Op::Create, "ready"));
    let second = entering(&client, 2);
    opening.sprung().await;
    first.abort();
    world.await_nodes(PATH, 1).await;

    let looked_again = proxy.hold_reply(|request| request.has_on(Op::Exists, "ready"));
    opening.release();
    looked_again.sprung().await;
    assert!(!has_opened(&world).await && !second.is_finished());
}

#[tokio::test]
async fn a_ready_node_that_outlived_its_members_opens_nothing() {
    let world = World::new().await;
    put(&world, &format!("{PATH}/ready"), "").await;
    let first = entering(&world.witness, 2);
    await_watches(&world, 2).await;
    assert!(!has_opened(&world).await && !first.is_finished());
}

#[tokio::test]
async fn entering_that_is_cancelled_at_any_request_leaves_nothing() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    for index in 0.. {
        // The parents are made again each time, so that each request has the same place.
        let path = format!("/{index}/double");
        put(&world, &format!("/{index}"), "").await;
        let mut member = DistributedDoubleBarrier::new(&client, &path, 1).unwrap();
        let trap = proxy.hold_reply(nth(index));
        let entered = tokio::select! {
            entered = member.enter() => entered.map(|()| true).unwrap(),
            _ = trap.sprung() => false,
        };
        drop((trap, member));
        client.sync().await.unwrap();
        world.await_nodes(&path, 0).await;
        await_watches(&world, 0).await;
        if entered {
            assert!(index > 5);
            break;
        }
    }
}

#[tokio::test]
async fn a_round_gets_over_the_loss_of_any_reply() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    put(&world, PATH, "").await;
    for index in 0.. {
        let trap = proxy.lose_reply(nth(index));
        let [mut first, mut second] = entered_pair(&client, &world.witness).await;
        assert_eq!(world.nodes(PATH).await.len(), 3);
        soon(async { tokio::try_join!(first.leave(), second.leave()) }).await.unwrap();
        assert!(world.nodes(PATH).await.is_empty());
        if !trap.has_sprung() {
            assert!(index > 5);
            break;
        }
    }
}

#[tokio::test]
async fn leaving_waits_for_the_others_and_goes_on_after_a_timeout() {
    let world = World::new().await;
    let client = world.client().await;
    for _ in 0..4 {
        let [mut first, mut second] = entered_pair(&client, &world.witness).await;
        assert!(first.leave_timeout(SHORT).await.timed_out());
        second.leave_timeout(LONG).await.unwrap();
        first.leave_timeout(LONG).await.unwrap();
        world.await_nodes(PATH, 0).await;
    }
    await_watches(&world, 0).await;
}

#[tokio::test]
async fn a_member_that_is_dropped_or_expires_holds_nobody_up() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let [first, mut second] = entered_pair(&client, &world.witness).await;
    drop(first);
    soon(second.leave()).await.unwrap();
    client.sync().await.unwrap();

    let [mut first, mut second] = entered_pair(&client, &world.witness).await;
    proxy.expire_sessions().await;
    soon(second.leave()).await.unwrap();
    // The next round waits for the member that expired, which must not wait for it in turn.
    let next = entering(&world.witness, 2);
    world.await_nodes(PATH, 1).await;
    soon(first.leave()).await.unwrap();
    soon(first.enter()).await.unwrap();
    soon(next).await.unwrap();
}

#[tokio::test]
async fn entering_ends_with_the_retry_policy_or_the_client() {
    let world = World::new().await;
    assert!(matches!(
        DistributedDoubleBarrier::new(&world.witness, PATH, 0),
        Err(Error::InvalidSetting { .. })
    ));
    let (client, proxy) = impatient(&world).await;
    let mut member = member(&client, 2);
    let (entered, ()) = tokio::join!(soon(member.enter()), async {
        world.await_nodes(PATH, 1).await;
        cut_off(&client, &proxy).await;
    });
    assert!(matches!(entered, Err(Error::ConnectionLoss { .. })), "{entered:?}");
    proxy.heal();
    world.await_nodes(PATH, 0).await;

    eventually("it reconnects", async || client.state().is_connected()).await;
    let (entered, ()) = tokio::join!(soon(member.enter()), async {
        world.await_nodes(PATH, 1).await;
        client.close().await;
    });
    assert!(matches!(entered, Err(Error::Closed { .. })), "{entered:?}");
}

#[tokio::test]
async fn entering_after_an_unfinished_leave_waits_for_the_next_round() {
    let world = World::new().await;
    let [mut first, mut second] = entered_pair(&world.client().await, &world.witness).await;
    assert!(first.leave_timeout(SHORT).await.timed_out());
    assert!(first.enter_timeout(SHORT).await.timed_out());
    soon(second.leave()).await.unwrap();
    soon(async { tokio::try_join!(first.enter(), second.enter()) }).await.unwrap();
}

#[tokio::test]
async fn an_opening_counts_although_its_ready_node_is_gone_at_once() {
    let world = World::new().await;
    let first = entering(&world.client().await, 2);
    await_watches(&world, 2).await;
    let ready = &format!("{PATH}/ready");
    let blink = Transaction::new().create(ready, b"", CreateMode::Persistent).delete(ready);
    world.witness.commit(blink).await.unwrap();
    soon(soon(first).await.unwrap().leave()).await.unwrap();
    assert!(world.nodes(PATH).await.is_empty());
}
