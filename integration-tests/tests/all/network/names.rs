//! Host names. Each test has a hosts file and a network of its own, so no lookup leaves it.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::process::Command;
use std::time::Duration;

use futures::future::join_all;
use tokio::net::{TcpListener, TcpStream};
use zookeeper_recipes::{Client, Error};
use zookeeper_testkit::{Op, Proxy, Server, eventually};

use crate::quirks::network::{in_own_network, set_loopback};
use crate::support::stage::{mutex, mutex_at, take};
use crate::support::{builder, reconnect, soon};

const NAME: &str = "zk.test";
const PORT: u16 = 2181;

/// Runs `test` where [`NAME`] has no address until it is [pointed](point_name_at) at some.
async fn with_own_names(test: impl Future<Output = ()>) {
    in_own_network(async {
        set_loopback("up");
        let files = tempfile::tempdir().unwrap();
        let contents = [("hosts", ""), ("nsswitch.conf", "hosts: files\n"), ("host.conf", "multi on\n")];
        for (name, text) in contents {
            let (ours, theirs) = (files.path().join(name), format!("/etc/{name}"));
            fs::write(&ours, text).unwrap();
            assert!(Command::new("mount").arg("--bind").arg(ours).arg(theirs).status().unwrap().success());
        }
        point_name_at(&[]);
        test.await;
    })
    .await;
}

fn point_name_at(doors: &[&Door]) {
    let lines: String = doors.iter().map(|door| format!("{} {NAME}\n", door.ip)).collect();
    fs::write("/etc/hosts", format!("127.0.0.1 localhost\n{lines}")).unwrap();
}

/// A way to the shared server at an address of its own, which a client cannot tell from another server.
struct Door {
    ip: Ipv4Addr,
    proxy: Proxy,
}

impl Door {
    async fn open(number: u8) -> Self {
        let proxy = Proxy::start(Server::shared().await.address()).await;
        let (ip, behind) = (Ipv4Addr::new(127, 0, 0, number), proxy.address());
        let listener = TcpListener::bind(SocketAddr::from((ip, PORT))).await.unwrap();
        tokio::spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                tokio::spawn(async move {
                    tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(behind).await?).await
                });
            }
        });
        Self { ip, proxy }
    }

    fn handshakes(&self) -> usize {
        super::count(&self.proxy, Op::Connect)
    }

    async fn three() -> [Self; 3] {
        let doors = [Self::open(2).await, Self::open(3).await, Self::open(4).await];
        point_name_at(&doors.each_ref());
        doors
    }
}

#[tokio::test]
async fn one_name_for_three_servers_spreads_sessions_and_survives_a_frozen_server() {
    with_own_names(async {
        let doors = Door::three().await;
        let connect = || builder(NAME.into()).session_timeout(Duration::from_secs(30)).connect();
        let clients = join_all((0..40).map(|_| connect())).await;
        let clients: Vec<_> = clients.into_iter().map(Result::unwrap).collect();
        assert!(doors.iter().all(|door| door.handshakes() > 0), "a server has no session");
        let locks = clients.iter().map(|client| mutex_at(client, &format!("/locks/{}", client.id())));
        let guards = join_all(locks.map(async |lock| take(&lock).await)).await;

        let moving = doors[0].handshakes();
        doors[0].proxy.stall();
        let elsewhere = || doors[1].handshakes() + doors[2].handshakes();
        let settled = elsewhere() + moving;
        eventually("its sessions move", async || elsewhere() >= settled).await;
        for (client, guard) in clients.iter().zip(&guards) {
            client.sync().await.unwrap();
            assert!(guard.is_held());
        }
        connect().await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn the_server_that_has_just_failed_is_tried_last() {
    with_own_names(async {
        let doors = Door::three().await;
        let client = builder(NAME.into()).connect().await.unwrap();
        let counts = || doors.each_ref().map(|door| door.handshakes());
        let mut before = [0; 3];
        for _ in 0..20 {
            let used = (0..3).find(|&door| counts()[door] > before[door]).unwrap();
            before = counts();
            reconnect(&client, &doors[used].proxy).await;
            assert_eq!(counts()[used], before[used]);
        }
    })
    .await;
}

#[tokio::test]
async fn a_holder_follows_a_name_that_moves_and_outlasts_one_that_stops_resolving() {
    with_own_names(async {
        let (old, new) = (Door::open(2).await, Door::open(3).await);
        point_name_at(&[&old]);
        let client = builder(NAME.into()).connect().await.unwrap();
        let guard = take(&mutex(&client)).await;

        point_name_at(&[&new]);
        old.proxy.refuse();
        reconnect(&client, &old.proxy).await;
        assert_eq!(new.handshakes(), 1);

        point_name_at(&[]);
        reconnect(&client, &new.proxy).await;
        assert!(guard.is_held());
    })
    .await;
}

#[tokio::test]
async fn a_name_that_does_not_resolve_is_the_cause_given_until_it_does() {
    with_own_names(async {
        let builder = Client::builder(NAME).connection_timeout(Duration::from_secs(1));
        let early = builder.clone().start().unwrap();
        let error = builder.connect().await.unwrap_err();
        assert!(matches!(error, Error::Unreachable { .. }));
        assert!(error.to_string().contains("zk.test:2181 (its name does not resolve: "), "{error}");

        let door = Door::open(2).await;
        point_name_at(&[&door]);
        soon(early.connected()).await.unwrap();
    })
    .await;
}
