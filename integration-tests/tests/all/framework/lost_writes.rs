//! A write whose request or reply is lost is applied once, or is reported as unknown.

use zookeeper_recipes::{Client, CreateMode, DeleteOptions, Error, Result, Transaction};
use zookeeper_testkit::{Op, Proxy, Trap};

use self::Lost::{Reply, Request};
use super::{impatient, look, put};
use crate::support::{World, soon};

#[derive(Clone, Copy, Debug)]
enum Lost {
    Request,
    Reply,
}

/// Whether the caller was told of success, rather than that the outcome is unknown.
const KNOWN: bool = true;
const UNKNOWN: bool = false;

fn is_known<T>(result: Result<T>) -> bool {
    match result {
        Ok(_) => KNOWN,
        Err(Error::OutcomeUnknown { .. }) => UNKNOWN,
        Err(other) => panic!("neither applied nor unknown: {other}"),
    }
}

impl Lost {
    fn arm(self, proxy: &Proxy, op: Op) -> Trap {
        let wanted = move |request: &zookeeper_testkit::Request| request.has(op);
        match self {
            Request => proxy.lose_request(wanted),
            Reply => proxy.lose_reply(wanted),
        }
    }

    /// Runs `write` in a world that has `/dir`, and loses its first `op`.
    async fn during<T>(self, op: Op, write: impl AsyncFnOnce(&Client) -> Result<T>) -> Aftermath {
        let world = World::new().await;
        put(&world.witness, "/dir", "old").await;
        let (client, proxy) = world.proxied().await;
        let trap = self.arm(&proxy, op);
        let known = is_known(soon(write(&client)).await);
        assert!(trap.has_sprung());
        client.sync().await.unwrap();
        let version = look(&world.witness, "/dir").await.map(|(_, version)| version);
        Aftermath { known, version, children: world.nodes("/dir").await.len() }
    }
}

/// What the caller was told, and what became of `/dir`.
#[derive(Debug, PartialEq)]
struct Aftermath {
    known: bool,
    version: Option<i32>,
    children: usize,
}

fn created(known: bool, children: usize) -> Aftermath {
    Aftermath { known, version: Some(0), children }
}

fn left(known: bool, version: Option<i32>) -> Aftermath {
    Aftermath { known, version, children: 0 }
}

#[tokio::test]
async fn a_plain_create_is_repeated_and_is_unknown_if_the_node_then_exists() {
    for mode in [CreateMode::Persistent, CreateMode::Ephemeral] {
        let create = async |client: &Client| client.create("/dir/a", b"", mode).await;
        assert_eq!(Request.during(Op::Create, create).await, created(KNOWN, 1));
        assert_eq!(Reply.during(Op::Create, create).await, created(UNKNOWN, 1));
    }
}

#[tokio::test]
async fn a_sequential_create_is_never_repeated() {
    for mode in [CreateMode::PersistentSequential, CreateMode::EphemeralSequential] {
        let create = async |client: &Client| client.create("/dir/a", b"", mode).await;
        assert_eq!(Request.during(Op::Create, create).await, created(UNKNOWN, 0));
        assert_eq!(Reply.during(Op::Create, create).await, created(UNKNOWN, 1));
    }
}

#[tokio::test]
async fn a_protected_create_makes_exactly_one_node_and_returns_it() {
    use CreateMode::*;
    for mode in [Persistent, PersistentSequential, Ephemeral, EphemeralSequential] {
        let create =
            async |client: &Client| client.get(&client.create("/dir/a", b"", mode.protected()).await?).await;
        for lost in [Request, Reply] {
            assert_eq!(lost.during(Op::Create, create).await, created(KNOWN, 1), "{mode:?}");
        }
    }
}

#[tokio::test]
async fn the_creation_of_a_parent_is_never_in_doubt() {
    let options = CreateMode::PersistentSequential.with_container_parents();
    let create = async |client: &Client| client.create("/dir/a/b", b"", options).await;
    for lost in [Request, Reply] {
        assert_eq!(lost.during(Op::CreateContainer, create).await, created(KNOWN, 1));
    }
}

#[tokio::test]
async fn an_unconditional_set_is_never_repeated() {
    let set = async |client: &Client| client.set("/dir", b"new").await;
    assert_eq!(Request.during(Op::SetData, set).await, left(UNKNOWN, Some(0)));
    assert_eq!(Reply.during(Op::SetData, set).await, left(UNKNOWN, Some(1)));
    let at_any_version = async |client: &Client| client.set_if("/dir", b"new", -1).await;
    assert_eq!(Reply.during(Op::SetData, at_any_version).await, left(UNKNOWN, Some(1)));
}

#[tokio::test]
async fn a_versioned_set_is_applied_once() {
    let set = async |client: &Client| client.set_if("/dir", b"new", 0).await;
    assert_eq!(Request.during(Op::SetData, set).await, left(KNOWN, Some(1)));
    assert_eq!(Reply.during(Op::SetData, set).await, left(UNKNOWN, Some(1)));
}

#[tokio::test]
async fn a_plain_delete_is_unknown_if_the_node_is_still_there() {
    for options in [DeleteOptions::new(), DeleteOptions::new().version(0)] {
        let delete = async |client: &Client| client.delete_with("/dir", options).await;
        assert_eq!(Request.during(Op::Delete, delete).await, left(UNKNOWN, Some(0)));
        assert_eq!(Reply.during(Op::Delete, delete).await, left(KNOWN, None));
    }
}

#[tokio::test]
async fn guaranteed_and_recursive_deletes_try_again() {
    for options in [DeleteOptions::new().guaranteed(), DeleteOptions::new().recursive()] {
        let delete = async |client: &Client| client.delete_with("/dir", options).await;
        for lost in [Request, Reply] {
            assert_eq!(lost.during(Op::Delete, delete).await, left(KNOWN, None), "{options:?}");
        }
    }
}

#[tokio::test]
async fn a_transaction_is_never_repeated() {
    let commit = async |client: &Client| client.commit(Transaction::new().set("/dir", b"")).await;
    assert_eq!(Request.during(Op::SetData, commit).await, left(UNKNOWN, Some(0)));
    assert_eq!(Reply.during(Op::SetData, commit).await, left(UNKNOWN, Some(1)));
}

#[tokio::test]
async fn a_cancelled_protected_create_is_undone() {
    let world = World::new().await;
    put(&world.witness, "/dir", "").await;
    let (client, proxy) = world.proxied().await;
    for is_cut in [false, true] {
        let trap = proxy.hold_reply(|request| request.has(Op::Create));
        tokio::select! {
            made = client.create("/dir/a", b"", CreateMode::Persistent.protected()) => panic!("{made:?}"),
            _ = trap.sprung() => {}
        }
        assert_eq!(world.nodes("/dir").await.len(), 1);
        if is_cut {
            proxy.reset();
        }
        trap.release();
        world.await_nodes("/dir", 0).await;
    }
}

#[tokio::test]
async fn a_protected_create_that_gave_up_is_undone_after_the_outage() {
    let world = World::new().await;
    put(&world.witness, "/dir", "").await;
    let (client, proxy) = impatient(&world).await;
    proxy.refuse();
    Reply.arm(&proxy, Op::Create);
    let options = CreateMode::PersistentSequential.protected();
    assert_eq!(is_known(client.create("/dir/a", b"", options).await), UNKNOWN);
    assert_eq!(world.nodes("/dir").await.len(), 1);
    proxy.heal();
    world.await_nodes("/dir", 0).await;
}

#[tokio::test]
async fn a_guaranteed_delete_outlives_its_caller_its_policy_and_its_session() {
    let world = World::new().await;
    put(&world.witness, "/dir/gave-up", "").await;
    put(&world.witness, "/dir/dropped", "").await;
    let (client, proxy) = impatient(&world).await;
    let options = DeleteOptions::new().guaranteed();
    proxy.refuse();
    Request.arm(&proxy, Op::Delete);
    assert_eq!(is_known(client.delete_with("/dir/gave-up", options).await), UNKNOWN);
    assert!(futures::poll!(Box::pin(client.delete_with("/dir/dropped", options))).is_pending());
    proxy.expire_sessions().await;
    assert_eq!(world.nodes("/dir").await.len(), 2);
    proxy.heal();
    world.await_nodes("/dir", 0).await;
}
