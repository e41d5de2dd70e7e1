//! States that `zookeeper-client` would report late, wrongly or not at all.

use std::time::Duration;

use zookeeper_recipes::ConnectionState::{Closed, Connected, Lost, Reconnected, Suspended};
use zookeeper_recipes::{ConnectionState, CreateMode, StateChanges};
use zookeeper_testkit::{Direction, Op, eventually};

use crate::loss::{Cut, T, short_lived};
use crate::support::stage::{cycle, mutex};
use crate::support::{World, soon};

async fn expect(changes: &mut StateChanges, states: &[ConnectionState]) {
    for &state in states {
        assert_eq!(soon(changes.next()).await, Some(state));
    }
}

#[tokio::test]
async fn a_session_in_a_black_hole_is_declared_lost_with_no_word_from_the_server() {
    lost_and_replaced(Direction::Both).await;
}

#[tokio::test]
async fn a_session_whose_requests_are_lost_does_not_pass_for_connected() {
    lost_and_replaced(Direction::Requests).await;
}

async fn lost_and_replaced(direction: Direction) {
    let world = World::new().await;
    let (client, proxy) = world.proxied_with(short_lived).await;
    client.create("/alive", b"", CreateMode::Ephemeral).await.unwrap();
    let mut changes = client.state_changes();

    proxy.swallow(direction);
    world.await_nodes("/", 0).await;
    assert!(!client.state().is_connected());
    expect(&mut changes, &[Connected, Suspended, Lost]).await;
    proxy.heal();
    expect(&mut changes, &[Reconnected]).await;
    cycle(&mutex(&client)).await;
}

#[tokio::test]
async fn a_connection_that_dies_just_after_its_handshake_does_not_pass_for_connected() {
    let world = World::new().await;
    let (client, proxy) = world.proxied_with(|builder| builder.session_timeout(2 * T)).await;
    let mut changes = client.state_changes();

    let mut has_shaken_hands = false;
    let trap = proxy.hold_request(move |request| {
        let was_open = has_shaken_hands;
        has_shaken_hands |= request.op == Op::Connect;
        was_open && request.op != Op::Connect
    });
    proxy.reset();
    trap.sprung().await;
    expect(&mut changes, &[Connected, Suspended, Reconnected]).await;
    assert!(proxy.connection_count() > 2, "the dead connection was taken for a live one");
}

#[tokio::test]
async fn every_blip_is_reported_however_late_it_is_read_and_the_stream_ends() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let mut changes = client.state_changes();
    for _ in 0..5 {
        proxy.reset();
        soon(client.exists("/")).await.unwrap();
    }
    client.close().await;

    expect(&mut changes, &[Connected]).await;
    expect(&mut changes, &[Suspended, Reconnected].repeat(5)).await;
    expect(&mut changes, &[Closed]).await;
    assert_eq!(soon(changes.next()).await, None);
}

#[tokio::test]
async fn closing_ends_the_session_while_clones_live() {
    let world = World::new().await;
    let client = world.client().await;
    client.create("/alive", b"", CreateMode::Ephemeral).await.unwrap();
    client.clone().close().await;
    assert!(world.nodes("/").await.is_empty());
    assert_eq!(client.state(), Closed);
}

#[tokio::test]
async fn closing_during_an_outage_does_not_wait_for_the_session_to_expire() {
    let world = World::new().await;
    let (client, proxy) =
        world.proxied_with(|builder| builder.connection_timeout(Duration::from_secs(3))).await;
    client.create("/alive", b"", CreateMode::Ephemeral).await.unwrap();
    Cut::Reset.apply(&proxy);
    eventually("the cut is noticed", async || client.state() == Suspended).await;

    soon(client.close()).await;
    assert_eq!(world.nodes("/").await, ["alive"]);
}
