//! Standing for leader until one resigns.

use std::time::Duration;

use zookeeper_recipes::{Client, CreateMode, Error, Hold, LeaderLatch, RetryPolicy, Transaction, revoke};
use zookeeper_testkit::{Op, Proxy, eventually};

use super::{GLANCE, delete_and_await_return, delete_node, ids, look_on, short_session};
use crate::support::{World, builder, soon};

pub(super) const PATH: &str = "/election";

/// Joins, and waits until the candidate has its place.
pub(super) async fn stand(client: &Client, id: &str) -> LeaderLatch {
    let latch = LeaderLatch::join(client, PATH, id).unwrap();
    eventually("the candidate has a node", async || {
        ids(latch.participants().await.unwrap()).iter().any(|other| other == id)
    })
    .await;
    latch
}

async fn term(latch: &LeaderLatch) -> Hold {
    soon(latch.await_leadership()).await.unwrap()
}

async fn follows(latch: &LeaderLatch) {
    tokio::select! {
        term = latch.await_leadership() => panic!("it does not follow: {term:?}"),
        () = look_on() => {}
    }
}

/// Waits until the candidate behind `proxy` has asked to watch its own node and the one ahead.
async fn settled(proxy: &Proxy) {
    eventually("the follower watches", async || {
        proxy.requests().iter().filter(|request| request.watch).count() >= 2
    })
    .await;
}

#[tokio::test]
async fn candidates_lead_one_at_a_time_in_the_order_that_they_joined() {
    let world = World::new().await;
    let (clients, names) = ([world.client().await, world.client().await], ["a", "", "ç 鍵", "d"]);
    let mut latches = Vec::new();
    for (client, id) in [0, 0, 1, 0].map(|index| &clients[index]).into_iter().zip(names) {
        latches.push(stand(client, id).await);
    }

    let mut last_term: Option<Hold> = None;
    for (place, id) in names.into_iter().enumerate() {
        let leader = latches.remove(0);
        let term = term(&leader).await;
        assert_eq!(leader.leadership().map(|term| term.token()), Some(term.token()));
        assert_eq!(leader.leader().await.unwrap().unwrap().id, id);
        assert_eq!(ids(leader.participants().await.unwrap()), names[place..]);
        assert!(!latches.iter().any(LeaderLatch::has_leadership));
        assert!(last_term.is_none_or(|last| !last.is_held() && last.token() < term.token()));
        last_term = Some(term);
        leader.resign().await.unwrap();
    }
    assert!(world.nodes(PATH).await.is_empty());
}

#[tokio::test]
async fn a_resigned_leader_is_replaced_with_no_request_from_its_successor() {
    let world = World::new().await;
    let (first, first_proxy) = world.proxied().await;
    let (second, second_proxy) = world.proxied().await;
    let leader = stand(&first, "first").await;
    term(&leader).await;
    let successor = LeaderLatch::join(&second, PATH, "second").unwrap();
    settled(&second_proxy).await;
    let before = second_proxy.request_count();
    first_proxy.take_requests();

    // Not even a heartbeat gets through, so the event alone must do.
    let _gag = second_proxy.hold_request(|_| true);
    leader.resign().await.unwrap();
    term(&successor).await;
    assert_eq!(second_proxy.request_count(), before);
    assert_eq!(first_proxy.requests().iter().filter(|request| request.has(Op::Delete)).count(), 1);
}

#[tokio::test]
async fn a_follower_that_leaves_changes_no_leader() {
    let world = World::new().await;
    let leader = stand(&world.client().await, "leader").await;
    let quitter = stand(&world.client().await, "quitter").await;
    let last = stand(&world.client().await, "last").await;

    quitter.resign().await.unwrap();
    assert_eq!(ids(last.participants().await.unwrap()), ["leader", "last"]);
    follows(&last).await;
    let first_term = term(&leader).await;
    drop(leader);
    term(&last).await;
    assert!(!first_term.is_held());
}

#[tokio::test]
async fn a_latch_that_resigns_as_its_predecessor_goes_leaves_no_node() {
    let world = World::new().await;
    let (first, second) = (world.client().await, world.client().await);
    for _ in 0..20 {
        let (leader, follower) = (stand(&first, "first").await, stand(&second, "second").await);
        tokio::try_join!(leader.resign(), follower.resign()).unwrap();
        assert!(world.nodes(PATH).await.is_empty());
    }
}

#[tokio::test]
async fn a_latch_that_resigns_while_its_node_is_being_created_leaves_none() {
    let world = World::new().await;
    let _leader = stand(&world.witness, "leader").await;
    let (client, proxy) = world.proxied().await;
    let trap = proxy.hold_reply(|request| request.has_on(Op::Create, "latch-"));
    let latch = LeaderLatch::join(&client, PATH, "brief").unwrap();
    trap.sprung().await;

    let (resigned, ()) = tokio::join!(biased; latch.resign(), async { trap.release() });
    resigned.unwrap();
    assert_eq!(world.nodes(PATH).await.len(), 1);
}

#[tokio::test]
async fn a_leader_whose_node_is_deleted_is_told_and_stands_again_at_the_back() {
    let world = World::new().await;
    let first = stand(&world.client().await, "first").await;
    let second = stand(&world.client().await, "second").await;
    let lost = term(&first).await;

    delete_and_await_return(&world, PATH, 0).await;
    soon(lost.lost()).await;
    follows(&first).await;
    assert_eq!(ids(first.participants().await.unwrap()), ["second", "first"]);
    let write = Transaction::new().create("/late", b"", CreateMode::Persistent);
    assert!(matches!(lost.commit(write).await, Err(Error::LockLost { .. })));

    let between = term(&second).await.token();
    second.resign().await.unwrap();
    assert!(term(&first).await.token() > between);
    assert!(!lost.is_held(), "a term that has ended stays ended");
}

#[tokio::test]
async fn a_follower_whose_node_goes_with_the_leaders_does_not_lead_on_it() {
    let world = World::new().await;
    let leader = stand(&world.witness, "leader").await;
    let (client, proxy) = world.proxied().await;
    let follower = LeaderLatch::join(&client, PATH, "follower").unwrap();
    settled(&proxy).await;
    let last = stand(&world.witness, "last").await;

    proxy.stall();
    delete_node(&world, PATH, 1).await;
    leader.resign().await.unwrap();
    term(&last).await;
    proxy.heal();
    follows(&follower).await;
    world.await_nodes(PATH, 2).await;
}

#[tokio::test]
async fn a_leader_that_is_cut_off_steps_down_first_and_stands_again_later() {
    let world = World::new().await;
    let (client, proxy) = world.proxied_with(short_session).await;
    let first = LeaderLatch::join(&client, PATH, "first").unwrap();
    let lost = term(&first).await;
    proxy.stall();

    let second = stand(&world.witness, "second").await;
    term(&second).await;
    assert!(!lost.is_held() && !first.has_leadership());
    proxy.heal();
    second.resign().await.unwrap();
    assert!(term(&first).await.token() > lost.token());
}

#[tokio::test]
async fn there_is_at_most_one_leader_while_connections_flap() {
    let world = World::new().await;
    let mut candidates = Vec::new();
    for id in ["a", "b", "c"] {
        let (client, proxy) = world.proxied().await;
        candidates.push((LeaderLatch::join(&client, PATH, id).unwrap(), client, proxy, id));
    }
    let (mut random, mut terms) = (fastrand::Rng::with_seed(620), Vec::<Hold>::new());
    while terms.len() < 12 {
        let elected = candidates.iter().map(|(latch, ..)| Box::pin(term(latch)));
        let (term, leader, _) = futures::future::select_all(elected).await;
        assert!(terms.iter().all(|earlier| !earlier.is_held() && earlier.token() < term.token()));
        for _ in 0..4 {
            candidates[random.usize(..3)].2.reset();
            tokio::time::sleep(Duration::from_millis(random.u64(..10))).await;
            let leading = candidates.iter().map(|(latch, ..)| latch.has_leadership());
            assert!(leading.enumerate().all(|(index, leads)| leads == (index == leader)));
        }
        terms.push(term);
        let (latch, client, _, id) = &mut candidates[leader];
        let next = LeaderLatch::join(client, PATH, id).unwrap();
        soon(std::mem::replace(latch, next).resign()).await.unwrap();
    }
    world.await_nodes(PATH, 3).await;
}

#[tokio::test]
async fn a_latch_sits_out_an_outage_that_outlasts_the_retry_policy() {
    let world = World::new().await;
    let proxy = Proxy::start(world.server.address()).await;
    proxy.refuse();
    let client = builder(proxy.connect_string()).namespace(&world.namespace);
    let client = client.connection_timeout(GLANCE * 5).retry_policy(RetryPolicy::never());
    let client = client.start().unwrap();
    let latch = LeaderLatch::join(&client, PATH, "patient").unwrap();
    soon(LeaderLatch::join(&client, PATH, "hasty").unwrap().resign()).await.unwrap();

    for _ in 0..2 {
        assert!(matches!(soon(latch.leader()).await, Err(Error::ConnectionLoss { .. })));
    }
    assert!(!latch.has_leadership());
    proxy.heal();
    term(&latch).await;
    world.await_nodes(PATH, 1).await;
}

#[tokio::test]
async fn closing_the_client_ends_the_term_and_the_candidacy() {
    let world = World::new().await;
    let client = world.client().await;
    let (leader, follower) = (stand(&client, "leader").await, stand(&client, "follower").await);
    let last = term(&leader).await;

    let wind_down = async {
        last.lost().await;
        for latch in [leader, follower] {
            assert!(matches!(latch.await_leadership().await, Err(Error::Closed { .. })));
        }
    };
    soon(async { tokio::join!(client.close(), wind_down) }).await;
    assert!(world.nodes(PATH).await.is_empty());
}

#[tokio::test]
async fn a_revocation_never_writes_to_a_latch_node() {
    let world = World::new().await;
    let leader = stand(&world.witness, "leader").await;
    assert_eq!(revoke(&world.witness, PATH).await.unwrap(), 0);
    assert_eq!(leader.leader().await.unwrap().unwrap().id, "leader");
}

#[tokio::test]
async fn a_candidacy_that_can_never_succeed_says_why() {
    let world = World::new().await;
    let join = |path, id: &str| LeaderLatch::join(&world.witness, path, id);
    assert!(matches!(join("relative", "a"), Err(Error::InvalidPath { .. })));
    assert!(matches!(join(PATH, &"a".repeat(64 * 1024 + 1)), Err(Error::TooLarge { .. })));

    world.witness.create(PATH, b"", CreateMode::Ephemeral).await.unwrap();
    let childless = join(PATH, "a").unwrap();
    assert!(matches!(soon(childless.await_leadership()).await, Err(Error::Refused { .. })));
    childless.resign().await.unwrap();
}
