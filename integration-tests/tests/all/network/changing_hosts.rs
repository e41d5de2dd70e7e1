//! A list of hosts that is replaced while the client runs. Each proxy stands for a server of one ensemble.

use std::time::Duration;

use zookeeper_recipes::{Client, ConnectionState, Error};
use zookeeper_testkit::{Op, Port, Proxy, Server, eventually};

use super::count;
use crate::support::stage::{look_on, mutex, take};
use crate::support::{World, builder, logs, reaches, reconnect, soon};

const TIMEOUT: Duration = Duration::from_secs(12);

/// A client, the server that it is given, and another.
async fn two_servers(world: &World) -> (Client, Proxy, Proxy) {
    let (client, old) = world.proxied_with(|builder| builder.session_timeout(TIMEOUT)).await;
    (client, old, Proxy::start(world.server.address()).await)
}

async fn moves(from: &Proxy, to: &Proxy) {
    eventually("the session has moved", async || to.session_ids().contains(&from.session_ids()[0])).await;
}

#[tokio::test]
async fn a_holder_moves_to_its_new_hosts_with_its_session() {
    let world = World::new().await;
    let (client, old, new) = two_servers(&world).await;
    let guard = take(&mutex(&client)).await;

    client.without_namespace().set_hosts(&format!(" {} ,\r\n", new.address())).unwrap();
    assert_eq!(client.hosts(), [new.connect_string()]);
    moves(&old, &new).await;
    old.refuse();
    client.sync().await.unwrap();
    assert!(guard.is_held());
    guard.unlock().await.unwrap();
}

#[tokio::test]
async fn a_holder_stays_on_its_old_server_until_a_new_one_works() {
    let world = World::new().await;
    let (client, old, new) = two_servers(&world).await;
    let guard = take(&mutex(&client)).await;
    let mut states = client.state_changes();
    states.next().await;
    logs();

    new.refuse();
    client.set_hosts(&new.connect_string()).unwrap();
    let warning = format!("no other can be used host={}", old.address());
    eventually("it has tried the new server", async || logs().contains(&warning)).await;
    assert!(futures::poll!(Box::pin(states.next())).is_pending(), "it gave up a connection that worked");

    new.heal();
    moves(&old, &new).await;
    guard.unlock().await.unwrap();
}

#[tokio::test]
async fn a_session_goes_back_to_its_old_server_for_as_long_as_no_new_one_works() {
    let world = World::new().await;
    let (client, old, new) = two_servers(&world).await;
    let guard = take(&mutex(&client)).await;

    new.refuse();
    client.set_hosts(&new.connect_string()).unwrap();
    reconnect(&client, &old).await;
    assert!(guard.is_held());

    new.heal();
    moves(&old, &new).await;
    guard.unlock().await.unwrap();
}

#[tokio::test]
async fn a_move_that_fails_is_not_repeated_at_once() {
    let world = World::new().await;
    let (client, _old, new) = two_servers(&world).await;
    let mut states = client.state_changes();
    // The first handshake is the client's trial of the server, and the second is the move.
    let mut handshakes = 0;
    let trap = new.hold_request(move |request| {
        handshakes += usize::from(request.op == Op::Connect);
        handshakes == 2
    });
    client.set_hosts(&new.connect_string()).unwrap();
    soon(trap.sprung()).await;
    reaches(&mut states, ConnectionState::Reconnected).await;
    let tries = new.connection_count();
    tokio::time::sleep(TIMEOUT / 20).await;
    look_on().await;
    assert_eq!(new.connection_count(), tries);
}

#[tokio::test]
async fn a_change_that_is_taken_back_in_time_costs_no_connection() {
    let world = World::new().await;
    let (client, old, new) = two_servers(&world).await;
    let mut states = client.state_changes();
    states.next().await;
    let trial = new.hold_request(|request| request.op == Op::Connect);
    client.set_hosts(&new.connect_string()).unwrap();
    soon(trial.sprung()).await;
    client.set_hosts(&old.connect_string()).unwrap();
    trial.release();
    tokio::time::sleep(TIMEOUT / 20).await;
    look_on().await;
    assert!(futures::poll!(Box::pin(states.next())).is_pending(), "it left a server that is listed");
}

#[tokio::test]
async fn a_holder_asks_its_new_server_how_long_a_tick_is() {
    let world = World::new().await;
    let (client, old, new) = two_servers(&world).await;
    let guard = take(&mutex(&client)).await;
    eventually("it has asked the old server", async || old.probe_count() == 1).await;
    client.set_hosts(&new.connect_string()).unwrap();
    eventually("it has asked the new server", async || new.probe_count() == 1).await;
    guard.unlock().await.unwrap();
}

#[tokio::test]
async fn a_server_that_grants_a_shorter_session_is_not_moved_to() {
    let world = World::new().await;
    let (client, old, _) = two_servers(&world).await;
    let stingy = Server::builder().setting("maxSessionTimeout", 4000).start().await;
    logs();
    client.set_hosts(&stingy.connect_string()).unwrap();
    let warning = format!("no other can be used host={}", old.address());
    eventually("it has tried the new server", async || logs().contains(&warning)).await;
    assert_eq!(client.session_timeout(), Some(TIMEOUT));
}

#[tokio::test]
async fn a_client_that_is_still_dialing_turns_to_new_hosts_at_once() {
    let server = Server::shared().await;
    let silent = Proxy::start(server.address()).await;
    silent.stall();
    // Its attempt on the silent server would last far longer than `soon` waits.
    let hour = Duration::from_secs(3600);
    let client = builder(silent.connect_string()).session_timeout(hour).connection_timeout(hour);
    let client = client.start().unwrap();
    eventually("it is dialing", async || silent.connection_count() == 1).await;
    client.set_hosts(&server.connect_string()).unwrap();
    soon(client.connected()).await.unwrap();
}

#[tokio::test]
async fn a_list_that_keeps_the_present_server_costs_no_connection() {
    let world = World::new().await;
    let (client, old, new) = two_servers(&world).await;
    client.set_hosts(&format!("{},{}", new.address(), old.address())).unwrap();
    tokio::time::sleep(TIMEOUT / 20).await;
    look_on().await;
    assert_eq!((count(&old, Op::Connect), count(&new, Op::Connect)), (1, 0));
}

#[tokio::test]
async fn a_bad_list_is_refused_and_changes_nothing() {
    let (first, second) = (Port::reserve(), Port::reserve());
    let (first, second) = (first.address().to_string(), second.address().to_string());
    let client = builder(format!("{first}/apps")).start().unwrap();
    for (hosts, cause) in [("", "no host"), ("127.0.0.1:0", "port"), (&format!("{second}/other"), "chroot")] {
        let error = client.set_hosts(hosts).unwrap_err();
        assert!(matches!(&error, Error::InvalidConnectString { reason, .. } if reason.contains(cause)));
        assert_eq!(client.hosts(), [first.as_str()]);
    }
    for hosts in [format!("{second}/apps/"), second] {
        client.set_hosts(&hosts).unwrap();
        assert_eq!(client.full_path("/node").unwrap(), "/apps/node");
    }
}
