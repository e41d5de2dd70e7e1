//! Who owns which shard, as members come, go and fail.

use std::time::Duration;

use zookeeper_recipes::{Error, ShardGroup};
use zookeeper_testkit::{Op, Request};

use super::{Board, GROUP, MEMBERS, group};
use crate::support::{World, soon};

#[tokio::test]
async fn a_join_or_a_leave_moves_only_the_shards_that_must_move() {
    let (world, board) = (World::new().await, Board::default());
    let a = board.join(&world.client().await, 'a', 13);
    assert_eq!(board.settled("a", 13).await, 13);
    let b = board.join(&world.client().await, 'b', 13);
    assert_eq!(board.settled("ab", 13).await, 6);
    let client = world.client().await;
    let c = board.join(&client, 'c', 13);
    assert_eq!(board.settled("abc", 13).await, 4);
    let d = board.join(&client, 'd', 13);
    assert_eq!(board.settled("abcd", 13).await, 3);

    let load = board.load('a');
    a.leave().await;
    assert_eq!(board.settled("bcd", 13).await, load);
    let load = board.load('c');
    c.task.abort();
    assert_eq!(board.settled("bd", 13).await, load);

    tokio::join!(b.leave(), d.leave());
    world.await_nodes(MEMBERS, 0).await;
    for shard in 0..13 {
        world.await_nodes(&group(&client, 13).lock_path(shard), 0).await;
    }
}

#[tokio::test]
async fn a_member_comes_back_after_losing_its_session_or_its_node() {
    let (world, board) = (World::new().await, Board::default());
    let (client, proxy) = world.proxied_with(|builder| builder.session_timeout(Duration::from_secs(6))).await;
    let _members = (board.join(&client, 'a', 4), board.join(&world.client().await, 'b', 4));
    board.settled("ab", 4).await;

    proxy.stall();
    board.settled("b", 4).await;
    proxy.heal();
    board.settled("ab", 4).await;

    let node = world.nodes(MEMBERS).await.remove(0);
    world.witness.delete(&format!("{MEMBERS}/{node}")).await.unwrap();
    world.await_nodes(MEMBERS, 2).await;
    board.settled("ab", 4).await;
}

#[tokio::test]
async fn the_others_rebalance_while_the_oldest_member_is_stalled() {
    let (world, board) = (World::new().await, Board::default());
    let (client, proxy) = world.proxied().await;
    let _a = board.join(&client, 'a', 2);
    board.settled("a", 2).await;
    let b = board.join(&world.client().await, 'b', 2);
    board.settled("ab", 2).await;

    let stuck = proxy.hold_request(|request: &Request| request.has_on(Op::SetData, "/members"));
    b.leave().await;
    stuck.sprung().await;
    let _c = board.join(&world.client().await, 'c', 2);
    board.settled("ac", 2).await;

    // Its plan, which gave it both shards, now arrives too late to count.
    let plan = world.witness.get(MEMBERS).await.unwrap();
    stuck.release();
    assert_eq!(client.get(MEMBERS).await.unwrap(), plan);
}

#[tokio::test]
async fn a_member_with_another_number_of_shards_is_refused_until_the_rest_have_gone() {
    let (world, board) = (World::new().await, Board::default());
    let a = board.join(&world.client().await, 'a', 4);
    board.settled("a", 4).await;

    let error = board.join(&world.witness, 'b', 6).outcome().await.unwrap_err();
    assert!(matches!(error, Error::InvalidSetting { .. }), "{error}");
    assert!(error.to_string().contains("has 6 shards, and the running ones have 4"), "{error}");
    assert_eq!(board.settled("a", 4).await, 0);

    a.leave().await;
    world.await_nodes(MEMBERS, 0).await;
    let _b = board.join(&world.witness, 'b', 6);
    board.settled("b", 6).await;
}

#[tokio::test]
async fn a_plan_that_someone_overwrote_is_mended() {
    let (world, board) = (World::new().await, Board::default());
    let _a = board.join(&world.witness, 'a', 3);
    board.settled("a", 3).await;
    world.witness.set(MEMBERS, b"\xff nonsense").await.unwrap();
    let _b = board.join(&world.witness, 'b', 3);
    board.settled("ab", 3).await;
}

#[tokio::test]
async fn bad_settings_and_a_closed_client_are_errors() {
    let client = World::new().await.witness;
    for shards in [0, 10_001] {
        assert!(matches!(ShardGroup::new(&client, GROUP, shards), Err(Error::InvalidSetting { .. })));
    }
    assert!(matches!(ShardGroup::new(&client, "orders", 1), Err(Error::InvalidPath { .. })));
    client.close().await;
    let outcome = soon(group(&client, 1).run(async |_, _| ())).await;
    assert_eq!(outcome, Err(Error::Closed { path: GROUP.into() }));
}
