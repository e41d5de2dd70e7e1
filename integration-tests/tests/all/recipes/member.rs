//! `PersistentNode` and `GroupMember`.

use zookeeper_recipes::{
    Acl, Client, CreateMode, Error, GroupMember, Permission, PersistentNode, Stat, Transaction,
};
use zookeeper_testkit::{Op, eventually};

use super::{LONG, SHORT, await_watches, cut_off, impatient, nth, put, writes};
use crate::support::stage::work;
use crate::support::{Attempt, World, builder, soon};

const PATH: &str = "/services/one";

async fn created(client: &Client) -> PersistentNode {
    let node = PersistentNode::start(client, PATH, b"first").unwrap();
    node.created_timeout(LONG).await.unwrap();
    node
}

async fn await_data(world: &World, data: &[u8]) -> Stat {
    let has_data = async || world.witness.get(PATH).await.is_ok_and(|(found, _)| found == data);
    eventually("the node has its data", has_data).await;
    world.witness.get(PATH).await.unwrap().1
}

async fn await_members(member: &mut GroupMember, expected: &[(&str, &str)]) {
    let expected = expected.iter().map(|&(id, data)| (id.into(), data.into())).collect();
    while soon(member.next()).await.unwrap() != expected {}
    assert_eq!(member.members(), expected);
}

#[tokio::test]
async fn a_node_comes_back_with_its_latest_data_after_a_deletion_or_a_new_session() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let node = created(&client).await;
    node.set_data(b"second").await.unwrap();
    let (data, original) = world.witness.get(PATH).await.unwrap();
    assert_eq!((data, node.data()), (b"second".into(), b"second".into()));

    proxy.reset();
    node.set_data(b"third").await.unwrap();
    assert_eq!(await_data(&world, b"third").await.czxid, original.czxid);
    world.witness.delete(PATH).await.unwrap();
    assert_eq!(await_data(&world, b"third").await.ephemeral_owner, original.ephemeral_owner);
    proxy.expire_sessions().await;
    assert_ne!(await_data(&world, b"third").await.ephemeral_owner, original.ephemeral_owner);

    node.close().await.unwrap();
    assert_eq!(world.witness.exists(PATH).await, Ok(None));
    await_watches(&world, 0).await;
}

#[tokio::test]
async fn another_sessions_node_is_waited_out_and_never_touched() {
    let world = World::new().await;
    let (other, client) = (world.client().await, world.client().await);
    other.create(PATH, b"theirs", CreateMode::Ephemeral.with_parents()).await.unwrap();
    let closed = PersistentNode::start(&client, PATH, b"ours").unwrap();
    let node = PersistentNode::start(&client, PATH, b"ours").unwrap();
    await_watches(&world, 1).await;
    assert!(node.created_timeout(SHORT).await.timed_out());
    closed.close().await.unwrap();
    assert_eq!(await_data(&world, b"theirs").await.version, 0);

    other.close().await;
    soon(node.created()).await.unwrap();
    assert_eq!(world.witness.get(PATH).await.unwrap().0, b"ours");
}

#[tokio::test]
async fn a_node_that_is_dropped_at_any_request_is_not_left() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    put(&world, "/services", "").await;
    for index in 0..2 {
        let trap = proxy.hold_reply(nth(index));
        let node = PersistentNode::start(&client, PATH, b"").unwrap();
        trap.sprung().await;
        let mut closing = Box::pin(node.close());
        assert!(futures::poll!(&mut closing).is_pending());
        trap.release();
        soon(closing).await.unwrap();
        assert!(world.nodes("/services").await.is_empty());
        await_watches(&world, 0).await;
    }
    drop(created(&client).await);
    world.await_nodes("/services", 0).await;
}

#[tokio::test]
async fn creating_writing_and_closing_get_over_a_lost_request_or_reply() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    put(&world, "/services", "").await;
    for arrives in [false, true] {
        let traps = [Op::Create, Op::SetData, Op::Delete].map(|op| match arrives {
            true => proxy.lose_reply(move |request| request.has(op)),
            false => proxy.lose_request(move |request| request.has(op)),
        });
        let node = created(&client).await;
        soon(node.set_data(b"second")).await.unwrap();
        assert_eq!(world.witness.get(PATH).await.unwrap().0, b"second");
        soon(node.close()).await.unwrap();
        assert!(world.nodes("/services").await.is_empty());
        assert!(traps.iter().all(|trap| trap.has_sprung()));
    }
}

#[tokio::test]
async fn what_fails_in_an_outage_is_finished_after_it() {
    let world = World::new().await;
    let (client, proxy) = impatient(&world).await;
    let node = created(&client).await;
    cut_off(&client, &proxy).await;
    assert!(matches!(node.set_data(b"second").await, Err(Error::ConnectionLoss { .. })));
    proxy.heal();
    await_data(&world, b"second").await;

    cut_off(&client, &proxy).await;
    assert!(matches!(node.close().await, Err(Error::ConnectionLoss { .. })));
    proxy.heal();
    world.await_nodes("/services", 0).await;
}

#[tokio::test]
async fn creating_each_write_and_closing_take_one_request_each() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    put(&world, "/services", "").await;
    let watching = proxy.hold_request(|request| request.watch);
    let node = created(&client).await;
    watching.sprung().await;
    watching.release();
    for data in [b"1", b"2", b"3"] {
        node.set_data(data).await.unwrap();
    }
    node.close().await.unwrap();
    let ops: Vec<_> = work(&proxy).iter().map(|request| request.op).filter(|&op| op != Op::Connect).collect();
    assert_eq!(ops, [Op::Create, Op::GetChildren, Op::SetData, Op::SetData, Op::SetData, Op::Delete]);
}

#[tokio::test]
async fn a_node_that_took_the_place_of_ours_is_neither_written_nor_deleted() {
    let world = World::new().await;
    let client = world.client().await;
    let node = created(&client).await;
    node.set_data(b"second").await.unwrap();
    let replace =
        Transaction::new().delete(PATH).create(PATH, b"", CreateMode::Ephemeral).set(PATH, b"theirs");
    world.witness.commit(replace).await.unwrap();
    client.sync().await.unwrap();
    assert!(tokio::time::timeout(SHORT, node.set_data(b"third")).await.is_err());
    node.close().await.unwrap();
    assert_eq!(world.witness.get(PATH).await.unwrap().0, b"theirs");
}

#[tokio::test]
async fn setting_data_overwrites_another_writer_and_the_same_data_is_not_written_twice() {
    let world = World::new().await;
    let node = created(&world.client().await).await;
    for data in [b"second", b"second"] {
        put(&world, PATH, "theirs").await;
        node.set_data(data).await.unwrap();
        assert_eq!(world.witness.get(PATH).await.unwrap().0, data);
    }
    node.set_data(b"second").await.unwrap();
    assert_eq!(await_data(&world, b"second").await.version, 4);
}

#[tokio::test]
async fn a_node_that_cannot_be_kept_says_why() {
    let world = World::new().await;
    let client = world.client().await;
    let start = |path, size| PersistentNode::start(&client, path, &vec![0; size]);
    assert!(matches!(start("/", 0), Err(Error::InvalidPath { .. })));
    assert!(matches!(start(PATH, 2 << 20), Err(Error::TooLarge { .. })));

    let node = created(&client).await;
    assert!(matches!(node.set_data(&vec![0; 2 << 20]).await, Err(Error::TooLarge { .. })));
    let child = start("/services/one/child", 0).unwrap();
    assert!(matches!(soon(child.created()).await, Err(Error::Refused { .. })));
    client.close().await;
    eventually("it is told", async || matches!(node.created().await, Err(Error::Closed { .. }))).await;
    node.close().await.unwrap();
}

#[tokio::test]
async fn members_see_each_other_join_change_expire_and_leave() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let mut ann = GroupMember::join(&world.witness, "/group", "ann", b"1").unwrap();
    ann.joined_timeout(LONG).await.unwrap();
    assert!(ann.members().into_keys().eq(["ann"]));
    let mut bob = GroupMember::join(&client, "/group", "../bob 🦀", b"2").unwrap();
    await_members(&mut ann, &[("ann", "1"), ("../bob 🦀", "2")]).await;
    assert!(tokio::time::timeout(SHORT, ann.next()).await.is_err());

    proxy.refuse();
    proxy.expire_sessions().await;
    await_members(&mut ann, &[("ann", "1")]).await;
    ann.set_data(b"3").await.unwrap();
    proxy.heal();
    for member in [&mut ann, &mut bob] {
        await_members(member, &[("ann", "3"), ("../bob 🦀", "2")]).await;
    }

    bob.leave().await.unwrap();
    assert_eq!(world.nodes("/group").await, ["ann"]);
    await_members(&mut ann, &[("ann", "3")]).await;
    drop(ann);
    world.await_nodes("/group", 0).await;
    await_watches(&world, 0).await;
}

#[tokio::test]
async fn a_write_is_not_sent_again_to_a_node_that_another_session_made_during_an_outage() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let node = created(&client).await;
    proxy.refuse();
    let trap = proxy.lose_request(writes);
    let mut writing = Box::pin(node.set_data(b"second"));
    assert!(futures::poll!(&mut writing).is_pending());
    trap.sprung().await;
    drop(writing);
    world.witness.delete(PATH).await.unwrap();
    put(&world, PATH, "theirs").await;

    let looked_again = proxy.hold_reply(|request| request.has(Op::Exists));
    proxy.heal();
    looked_again.sprung().await;
    assert_eq!(world.witness.get(PATH).await.unwrap().0, b"theirs");
}

#[tokio::test]
async fn a_membership_that_the_server_refuses_fails_and_so_does_leaving_while_the_node_stays() {
    let world = World::new().await;
    put(&world, "/other", "").await;
    let client = builder(world.server.connect_string())
        .namespace(&world.namespace)
        .acl([Acl::anyone(Permission::READ | Permission::CREATE)]);
    let client = client.connect().await.unwrap();
    let mut ann = GroupMember::join(&client, "/group", "ann", b"1").unwrap();
    soon(ann.joined()).await.unwrap();
    assert!(matches!(soon(ann.set_data(b"2")).await, Err(Error::NoAuth { .. })));
    assert!(matches!(soon(ann.next()).await, Err(Error::NoAuth { .. })));
    assert!(matches!(soon(ann.leave()).await, Err(Error::NoAuth { .. })));
    assert_eq!(world.nodes("/group").await, ["ann"]);
}

#[tokio::test]
async fn joining_is_not_done_while_the_members_show_the_last_owner_of_the_id() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    put(&world, "/group/ann", "old").await;
    let mut ann = GroupMember::join(&client, "/group", "ann", b"new").unwrap();
    await_members(&mut ann, &[("ann", "old")]).await;
    // Only the cache reads in batches.
    let reading = proxy.hold_reply(|request| request.op != Op::GetData && request.has(Op::GetData));
    world.witness.delete("/group/ann").await.unwrap();
    reading.sprung().await;
    world.await_nodes("/group", 1).await;
    assert!(ann.joined_timeout(SHORT).await.timed_out());
    reading.release();
    soon(ann.joined()).await.unwrap();
    assert_eq!(ann.members()["ann"], b"new");
}
