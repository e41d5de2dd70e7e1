//! The connection's state, as a value and as a stream.

use std::time::Duration;

use futures::StreamExt;
use zookeeper_recipes::ConnectionState::{self, *};
use zookeeper_recipes::{Client, CreateMode, StateChanges};

use super::look;
use crate::support::{World, soon};

async fn expect(states: &mut StateChanges, expected: &[ConnectionState]) {
    for &state in expected {
        assert_eq!(soon(states.next()).await, Some(state));
    }
}

/// Creates an ephemeral node, and returns the session that owns it.
async fn session_of(client: &Client, path: &str) -> i64 {
    client.create(path, b"", CreateMode::Ephemeral).await.unwrap();
    client.get(path).await.unwrap().1.ephemeral_owner
}

#[tokio::test]
async fn a_late_reader_misses_no_gap_and_the_session_survives_them() {
    let (client, proxy) = World::new().await.proxied().await;
    let (late, mut prompt) = (client.state_changes(), client.state_changes());
    let session = session_of(&client, "/before").await;
    expect(&mut prompt, &[Connected]).await;
    for round in 0..20 {
        if round % 2 == 0 {
            proxy.reset()
        } else {
            proxy.disconnect()
        }
        expect(&mut prompt, &[Suspended, Reconnected]).await;
    }
    assert_eq!(session_of(&client, "/after").await, session);
    client.close().await;

    let expected = [vec![Connected], [Suspended, Reconnected].repeat(20), vec![Closed]].concat();
    assert_eq!(soon(late.collect::<Vec<_>>()).await, expected);
    assert_eq!(soon(client.state_changes().collect::<Vec<_>>()).await, [Closed]);
}

#[tokio::test]
async fn the_state_stays_suspended_for_the_whole_outage() {
    let (client, proxy) = World::new().await.proxied().await;
    let mut states = client.state_changes();
    let connections = proxy.connection_count();
    proxy.refuse();
    proxy.reset();
    let tried_again = async || proxy.connection_count() > connections + 2;
    zookeeper_testkit::eventually("it tries again", tried_again).await;
    assert_eq!(client.state(), Suspended);
    expect(&mut client.state_changes(), &[Suspended]).await;
    proxy.heal();
    expect(&mut states, &[Connected, Suspended, Reconnected]).await;
    assert!(client.state().is_connected());
}

#[tokio::test]
async fn an_expired_session_is_replaced_each_time() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let mut states = client.state_changes();
    expect(&mut states, &[Connected]).await;
    let mut session = session_of(&client, "/mine").await;
    for _ in 0..3 {
        proxy.expire_sessions().await;
        expect(&mut states, &[Suspended, Lost, Reconnected]).await;
        assert_eq!(look(&client, "/mine").await, None);
        let next = session_of(&client, "/mine").await;
        assert_ne!(std::mem::replace(&mut session, next), next);
    }
}

#[tokio::test]
async fn a_session_is_lost_without_word_from_the_server() {
    let world = World::new().await;
    let timeout = Duration::from_secs(3);
    let (client, proxy) = world.proxied_with(|builder| builder.session_timeout(timeout)).await;
    let mut states = client.state_changes();
    proxy.stall();
    expect(&mut states, &[Connected, Suspended, Lost]).await;
    assert_eq!(client.state(), Lost);
    proxy.heal();
    expect(&mut states, &[Reconnected]).await;
    assert_ne!(session_of(&client, "/mine").await, 0);
}
