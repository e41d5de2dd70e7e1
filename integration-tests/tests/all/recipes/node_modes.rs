//! A `PersistentNode` that is sequential or not ephemeral, and `PersistentTtlNode`.

use std::time::Duration;

use futures::future::join_all;
use futures::poll;
use zookeeper_recipes::CreateMode::{self, *};
use zookeeper_recipes::{Acl, Client, Error, Permission, PersistentNode, PersistentTtlNode, Stat};
use zookeeper_testkit::{Op, Proxy, Server, eventually};

use super::{SHORT, cut_off, put};
use crate::support::{Attempt, World, builder, soon};

async fn created(client: &Client, mode: CreateMode) -> PersistentNode {
    let node = PersistentNode::start_as(client, "/dir/a", b"first", mode).unwrap();
    soon(node.created()).await.unwrap();
    node
}

async fn await_data(client: &Client, path: &str, data: &[u8]) -> Stat {
    let has_data = async || client.get(path).await.is_ok_and(|(found, _)| found == data);
    eventually("the node has its data", has_data).await;
    client.get(path).await.unwrap().1
}

#[tokio::test]
async fn a_node_of_any_mode_is_made_once_comes_back_under_its_name_and_goes_when_closed() {
    let check = async |mode| {
        let world = World::new().await;
        world.make_directory("/dir").await;
        let (client, proxy) = world.proxied().await;
        let trap = proxy.lose_reply(|request| {
            (request.has(Op::Create) || request.has(Op::CreateContainer))
                && request.paths.iter().any(|path| path.ends_with("/a") || path.ends_with("-a"))
        });
        let node = created(&client, mode).await;
        let path = node.path().to_owned();
        assert!(trap.has_sprung());
        assert_eq!(
            path.ends_with("-a0000000000"),
            matches!(mode, EphemeralSequential | PersistentSequential)
        );
        node.set_data(b"second").await.unwrap();
        assert_eq!(world.nodes("/dir").await, [&path["/dir/".len()..]], "{mode:?}");

        world.witness.delete(&path).await.unwrap();
        let before = await_data(&world.witness, &path, b"second").await;
        proxy.expire_sessions().await;
        soon(node.set_data(b"third")).await.unwrap();
        let after = await_data(&world.witness, &path, b"third").await;
        let is_ephemeral = mode == EphemeralSequential;
        assert_eq!((after.ephemeral_owner != 0, after.czxid != before.czxid), (is_ephemeral, is_ephemeral));

        node.close().await.unwrap();
        assert!(world.nodes("/dir").await.is_empty(), "{mode:?}");
    };
    join_all([EphemeralSequential, Persistent, PersistentSequential, Container].map(check)).await;
}

#[tokio::test]
async fn a_persistent_node_waits_out_an_ephemeral_one_and_takes_over_any_other() {
    let world = World::new().await;
    let client = world.client().await;
    world.witness.create("/dir/a", b"theirs", Ephemeral.with_parents()).await.unwrap();
    let waiting = PersistentNode::start_as(&client, "/dir/a", b"ours", Persistent).unwrap();
    assert!(waiting.created_timeout(SHORT).await.timed_out());
    waiting.close().await.unwrap();
    world.witness.delete("/dir/a").await.expect("it was not ours to delete");

    put(&world, "/dir/a", "old").await;
    let node = created(&client, Persistent).await;
    assert_eq!(await_data(&world.witness, "/dir/a", b"first").await.version, 1);
    client.close().await;
    assert!(matches!(node.close().await, Err(Error::Closed { .. })));
    assert_eq!(world.nodes("/dir").await, ["a"]);
}

#[tokio::test]
async fn a_persistent_node_that_cannot_be_taken_over_is_not_deleted() {
    let world = World::new().await;
    put(&world, "/dir/a", "precious").await;
    world.witness.set_acl("/dir/a", &[Acl::anyone(Permission::READ)]).await.unwrap();
    let node = PersistentNode::start_as(&world.witness, "/dir/a", b"ours", Persistent).unwrap();
    assert!(matches!(soon(node.created()).await, Err(Error::NoAuth { .. })));
    assert!(matches!(soon(node.close()).await, Err(Error::NoAuth { .. })));
    assert_eq!(world.nodes("/dir").await, ["a"]);
}

#[tokio::test]
async fn a_persistent_node_that_is_dropped_in_an_outage_is_deleted_by_the_next_session() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let node = created(&client, Persistent).await;
    cut_off(&client, &proxy).await;
    drop(node);
    proxy.expire_sessions().await;
    proxy.heal();
    world.await_nodes("/dir", 0).await;
}

#[tokio::test]
async fn a_closing_client_waits_for_the_deletion_of_a_persistent_node_that_was_dropped() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let node = created(&client, Persistent).await;
    let deleting = proxy.hold_request(|request| request.op == Op::Exists);
    drop(node);
    deleting.sprung().await;
    let mut closing = Box::pin(client.close());
    assert!(poll!(&mut closing).is_pending());
    deleting.release();
    soon(closing).await;
    assert!(world.nodes("/dir").await.is_empty());
}

#[tokio::test]
async fn a_node_that_replaced_a_dropped_one_during_an_outage_is_not_deleted() {
    let check = async |loses_reply| {
        let world = World::new().await;
        let (client, proxy) = world.proxied().await;
        let mut closing = Box::pin(created(&client, Persistent).await.close());
        if loses_reply {
            proxy.refuse();
            let _trap = proxy.lose_reply(|request| request.has_on(Op::Delete, "/dir/a"));
            assert!(poll!(&mut closing).is_pending());
            let is_gone = async || world.witness.exists("/dir/a").await.unwrap().is_none();
            eventually("it is deleted", is_gone).await;
        } else {
            cut_off(&client, &proxy).await;
            assert!(poll!(&mut closing).is_pending());
            world.witness.delete("/dir/a").await.unwrap();
        }
        put(&world, "/dir/a", "theirs").await;
        proxy.expire_sessions().await;
        proxy.heal();
        soon(closing).await.unwrap();
        assert_eq!(world.witness.get("/dir/a").await.unwrap().0, b"theirs");
    };
    tokio::join!(check(false), check(true));
}

#[tokio::test]
async fn a_late_write_that_is_applied_just_before_its_session_ends_is_undone() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let node = created(&client, Persistent).await;
    let lost = proxy.hold_request(|request| request.op == Op::SetData);
    assert!(poll!(Box::pin(node.set_data(b"second"))).is_pending());
    lost.sprung().await;
    // The node still has this data, so it gets no write that would make the lost one fail.
    assert!(poll!(Box::pin(node.set_data(b"first"))).is_pending());
    cut_off(&client, &proxy).await;
    proxy.heal();
    soon(node.set_data(b"first")).await.unwrap();

    cut_off(&client, &proxy).await;
    world.witness.set("/dir/a", b"second").await.expect("this stands for the lost write");
    proxy.expire_sessions().await;
    proxy.heal();
    await_data(&world.witness, "/dir/a", b"first").await;
}

#[tokio::test]
async fn a_ttl_node_outlasts_its_ttl_and_its_session_and_expires_once_dropped() {
    const TTL: Duration = Duration::from_millis(1500);
    let server = Server::builder()
        .property("zookeeper.extendedTypesEnabled", true)
        .property("znode.container.checkIntervalMs", 50)
        .start()
        .await;
    let proxy = Proxy::start(server.address()).await;
    let client = builder(proxy.connect_string()).connect().await.unwrap();
    let witness = builder(server.connect_string()).connect().await.unwrap();
    let stat = async |path| witness.exists(path).await.unwrap();

    let lasting = PersistentTtlNode::start(&client, "/lasting", b"", Duration::from_secs(3600)).unwrap();
    soon(lasting.created()).await.unwrap();
    let before = stat("/lasting").await.unwrap();
    proxy.expire_sessions().await;
    soon(lasting.set_data(b"again")).await.unwrap();
    drop(lasting);

    let node = PersistentTtlNode::start(&client, "/dir/a", b"first", TTL).unwrap();
    soon(node.created()).await.unwrap();
    let (_, _, mut changed) = witness.get_and_watch("/dir/a").await.unwrap();
    let is_old = async || stat("/dir/a/touch").await.is_some_and(|touch| touch.version >= 4);
    eventually("it has been touched for longer than its TTL", is_old).await;
    assert!(!changed.has_fired());
    drop(node);
    eventually("it expires, and its parent too", async || stat("/dir").await.is_none()).await;
    assert_eq!(stat("/lasting").await.unwrap().czxid, before.czxid);

    // Without the touches, a node expires and comes back.
    let node = created(&client, TtlSequential(Duration::from_millis(200))).await;
    let mut births = std::collections::BTreeSet::new();
    eventually("it has been created twice", async || {
        births.extend(witness.exists(node.path()).await.unwrap().map(|stat| stat.czxid));
        births.len() == 2
    })
    .await;
    node.close().await.unwrap();
}

#[tokio::test]
async fn a_ttl_node_that_cannot_be_made_says_why() {
    let client = World::new().await.witness;
    for (ttl, cause) in [(Duration::from_secs(1), "extendedTypesEnabled"), (Duration::ZERO, "time to live")] {
        let node = PersistentTtlNode::start(&client, "/a", b"", ttl).unwrap();
        let error = soon(node.created()).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
