//! Clients that follow `/zookeeper/config`.

use std::time::Duration;

use zookeeper_client::{Acls, EnsembleUpdate, Error};
use zookeeper_recipes::Config;
use zookeeper_testkit::{Ensemble, Op, Proxy, Server, eventually};

use crate::support::stage::{Waiter, look_on, mutex, mutex_at, queue, take};
use crate::support::{World, builder, logs, reconnect};

/// Adds or removes servers, as an operator would through the server at `through`.
async fn reconfigure(through: &Server, joining: &[&str], leaving: &[&str]) {
    let connector = zookeeper_client::Client::connector().with_session_timeout(Duration::from_secs(60));
    let operator = connector.connect(&through.connect_string()).await.unwrap();
    let update =
        EnsembleUpdate::Incremental { joinings: joining.iter().copied(), leavings: leaving.iter().copied() };
    // A leader that removes itself may close the connection before it answers.
    let answer = operator.update_ensemble(update, None).await;
    assert!(matches!(answer, Ok(_) | Err(Error::ConnectionLoss | Error::Custom(_))), "{answer:?}");
}

async fn is_serving_session_of(server: &Server, holder: i64) -> bool {
    server.command("cons").await.contains(&format!("sid={holder:#x},"))
}

#[tokio::test]
async fn holders_keep_their_locks_while_every_server_is_replaced() {
    let mut ensemble = Ensemble::builder().reconfigurable().start().await;
    let hosts = format!("{}/apps", ensemble.connect_string());
    let settings = || builder(hosts.clone()).namespace("shop").session_timeout(Duration::from_secs(30));
    let follower = settings().follow_ensemble(true).connect().await.unwrap();
    let rival = settings().follow_ensemble(true).connect().await.unwrap();
    let steered = settings().connect().await.unwrap();
    let guards = [take(&mutex(&follower)).await, take(&mutex_at(&steered, "/steered")).await];
    let waiter = Waiter::ask(&mutex(&rival)).await;
    eventually("the rival has queued", async || queue(&follower).await.len() == 2).await;
    let nodes = queue(&follower).await;

    for old in 0..3 {
        let new = ensemble.add_server().await;
        reconfigure(ensemble.server(new), &[&ensemble.member_line(new)], &[]).await;
        reconfigure(ensemble.server(new), &[], &[&(old + 1).to_string()]).await;
        ensemble.wait_until_serving().await;
        let members: Vec<_> = ensemble.servers()[old + 1..].iter().map(Server::connect_string).collect();
        assert!(!steered.hosts().contains(&members[2]), "it follows without being asked to");
        steered.set_hosts(&members.join(",")).unwrap();
        eventually("the follower knows the members", async || {
            follower.hosts().get(..3).is_some_and(|first| members.iter().all(|member| first.contains(member)))
        })
        .await;
        ensemble.stop(old).await;
        for client in [&follower, &rival, &steered] {
            client.sync().await.unwrap();
        }
        assert!(guards.iter().all(|guard| guard.is_held()) && waiter.is_waiting());
    }
    assert_eq!(queue(&follower).await, nodes);

    // A server that has been removed goes on serving, so the client has to leave by itself.
    let mut present = 3;
    while !is_serving_session_of(ensemble.server(present), nodes[0].session_id).await {
        present += 1;
    }
    reconfigure(ensemble.server(present), &[], &[&(present + 1).to_string()]).await;
    eventually("the follower is on a member", async || {
        let mut is_on_member = false;
        for member in (3..6).filter(|&member| member != present) {
            is_on_member |= is_serving_session_of(ensemble.server(member), nodes[0].session_id).await;
        }
        is_on_member
    })
    .await;

    for guard in guards {
        guard.unlock().await.unwrap();
    }
    waiter.granted().await.unlock().await.unwrap();
}

#[tokio::test]
async fn the_given_hosts_stay_in_use_when_the_config_is_empty() {
    let world = World::new().await;
    let proxy = Proxy::start(world.server.address()).await;
    let vars = [("ZOOKEEPER_HOSTS", proxy.connect_string()), ("ZOOKEEPER_FOLLOW_ENSEMBLE", "On".into())];
    let client = Config::from_vars(vars).unwrap().builder().unwrap().connect().await.unwrap();
    eventually("it watches the config", async || {
        let watches = world.server.watches_by_session().await;
        watches.get(&proxy.session_ids()[0]).is_some_and(|paths| paths == &["/zookeeper/config"])
    })
    .await;
    reconnect(&client, &proxy).await;
    assert_eq!(client.hosts(), [proxy.connect_string()]);
}

#[tokio::test]
async fn the_given_hosts_stay_in_use_when_the_members_are_down_or_the_config_is_closed() {
    // The digest of `super:test`. A lone server lets its superuser write any text to the node.
    let superuser = "super:D/InIHSb7yEEbrWz8b9l71RjZJU=";
    let server = Server::builder().property("zookeeper.DigestAuthenticationProvider.superDigest", superuser);
    let server = server.start().await;
    let operator = zookeeper_client::Client::connector().with_auth("digest", b"super:test");
    let operator = operator.with_session_timeout(Duration::from_secs(60));
    let operator = operator.connect(&server.connect_string()).await.unwrap();
    let (given, member) = (Proxy::start(server.address()).await, Proxy::start(server.address()).await);
    let line = format!("server.1=127.0.0.1:1:2:participant;0.0.0.0:{}", member.address().port());
    operator.set_data("/zookeeper/config", line.as_bytes(), None).await.unwrap();

    // A handshake that takes a sixteenth of the session timeout is tried again, which would spoil the counts.
    let settings = builder(given.connect_string());
    let follow = || settings.clone().follow_ensemble(true).connect();
    let client = follow().await.unwrap();
    let both = [member.connect_string(), given.connect_string()];
    eventually("it knows the member", async || client.hosts() == both).await;
    member.refuse();
    reconnect(&client, &given).await;
    member.heal();
    reconnect(&client, &given).await;
    assert_eq!(super::count(&member, Op::Connect), 1);

    // Without `reconfig` each server shows its own file, where it often calls itself 0.0.0.0. A client that
    // took this for a removal would leave every server that it reached.
    let (port, other) = (member.address().port(), given.address());
    let own_view = format!("server.1=0.0.0.0:1:2;0.0.0.0:{port}\nserver.2=127.0.0.1:3:4;{other}");
    operator.set_data("/zookeeper/config", own_view.as_bytes(), None).await.unwrap();
    eventually("it has read that", async || client.hosts() == [given.connect_string()]).await;
    tokio::time::sleep(client.session_timeout().unwrap() / 20).await;
    look_on().await;
    assert_eq!(super::count(&given, Op::Connect), 2, "it has left a member");

    logs();
    operator.set_acl("/zookeeper/config", &Acls::creator_all(), None).await.unwrap();
    let newcomer = follow().await.unwrap();
    eventually("it has warned", async || logs().contains("cannot follow the ensemble")).await;
    reconnect(&newcomer, &given).await;
    assert_eq!(newcomer.hosts(), [given.connect_string()]);
}
