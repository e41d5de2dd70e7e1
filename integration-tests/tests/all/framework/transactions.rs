//! Several writes, all or none.

use zookeeper_recipes::{CreateMode, Error, Outcome, Transaction};

use super::{look, put};
use crate::support::World;

#[tokio::test]
async fn operations_apply_in_order_and_each_has_an_outcome() {
    let world = World::new().await;
    let client = &world.witness;
    let transaction = Transaction::new()
        .create("/a", b"", CreateMode::Container)
        .create("/a/n-", b"", CreateMode::EphemeralSequential)
        .create("/b", b"", CreateMode::Persistent)
        .check_exists("/b")
        .delete_if("/b", 0)
        .set_if("/a", b"one", 0)
        .check("/a", 1);
    let outcomes = client.commit(transaction).await.unwrap();
    let (data, stat) = client.get("/a").await.unwrap();
    let created = |path: &str| Outcome::Created(path.into());
    let creates = [created("/a"), created("/a/n-0000000000"), created("/b")];
    let others = [Outcome::Checked, Outcome::Deleted, Outcome::Set(stat), Outcome::Checked];
    assert_eq!(outcomes, [&creates[..], &others].concat());
    assert_eq!((data, world.nodes("/").await), (b"one".into(), vec!["a".into()]));
    assert_eq!(client.commit(Transaction::new()).await, Ok(vec![]));
}

#[tokio::test]
async fn one_failure_undoes_all_and_is_named() {
    let client = World::new().await.witness;
    put(&client, "/a", "old").await;
    put(&client, "/b/child", "").await;
    let start = || Transaction::new().set("/a", b"new");
    let path = || String::from("/b");
    for (transaction, error) in [
        (start().check("/b", 7), Error::BadVersion { path: path() }),
        (start().set_if("/b", b"", 7), Error::BadVersion { path: path() }),
        (start().delete_if("/b", 7), Error::BadVersion { path: path() }),
        (start().delete("/b"), Error::NotEmpty { path: path() }),
        (start().create("/b", b"", CreateMode::Persistent), Error::NodeExists { path: path() }),
        (start().check_exists("/x"), Error::NoNode { path: "/x".into() }),
    ] {
        let transaction = transaction.create("/last", b"", CreateMode::Persistent);
        assert_eq!(client.commit(transaction).await, Err(error));
        assert_eq!(look(&client, "/a").await, Some(("old".into(), 0)));
        assert_eq!(look(&client, "/last").await, None);
    }
}
