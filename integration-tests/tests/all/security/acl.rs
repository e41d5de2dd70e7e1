use zookeeper_recipes::{
    Acl, Client, ClientBuilder, ConnectionState, CreateMode, Credentials, Error, InterProcessMutex,
    Permission, Transaction,
};

use super::PASSWORD;
use crate::support::{World, builder, soon};

/// A user whose chroot is the world's namespace.
fn tenant(world: &World, user: &str) -> ClientBuilder {
    builder(format!("{}/{}", world.server.address(), world.namespace))
        .namespace(user)
        .credentials(Credentials::digest(user, PASSWORD))
}

async fn lock_once(client: &Client, path: &str) -> Result<(), Error> {
    InterProcessMutex::new(client, path)?.lock().await?.unlock().await
}

#[tokio::test]
async fn the_provider_is_asked_about_every_node_by_its_full_path() {
    let world = World::new().await;
    let named = |path: &str| {
        vec![Acl::anyone(Permission::ALL), Acl::new("digest", &format!("{path}:x"), Permission::READ)]
    };
    let client = tenant(&world, "ann").acl_provider(named).connect().await.unwrap();
    client.create("/a/b", b"", CreateMode::Persistent.with_parents()).await.unwrap();
    client.commit(Transaction::new().create("/c", b"", CreateMode::Ephemeral)).await.unwrap();
    let mutex = InterProcessMutex::new(&client, "/d/lock").unwrap();
    let _guard = mutex.lock().await.unwrap();

    for path in ["/", "/ann", "/ann/a", "/ann/a/b", "/ann/c", "/ann/d", "/ann/d/lock"] {
        let full = world.witness.full_path(path).unwrap();
        assert_eq!(world.witness.acl(path).await.unwrap(), named(&full), "{path}");
    }
    let node = format!("/ann/d/lock/{}", world.nodes("/ann/d/lock").await[0]);
    let full = world.witness.full_path(&node).unwrap();
    assert_eq!(world.witness.acl(&node).await.unwrap(), named(&full[..full.len() - 10]));
}

#[tokio::test]
async fn a_chroot_is_closed_like_any_other_new_node() {
    let world = World::new().await;
    lock_once(&tenant(&world, "ann").connect().await.unwrap(), "/lock").await.unwrap();
    let bob = tenant(&world, "bob").connect().await.unwrap();
    assert!(matches!(lock_once(&bob, "/lock").await, Err(Error::NoAuth { .. })));
}

#[tokio::test]
async fn tenants_of_a_chroot_opened_for_sharing_keep_their_namespaces_to_themselves() {
    let world = World::new().await;
    let chroot = world.witness.full_path("/").unwrap();
    let ann = tenant(&world, "ann").acl_provider(move |path| match path == chroot {
        true => vec![Acl::anyone(Permission::READ | Permission::CREATE)],
        false => vec![Acl::creator(Permission::ALL)],
    });
    lock_once(&ann.connect().await.unwrap(), "/lock").await.unwrap();

    let bob = tenant(&world, "bob").connect().await.unwrap();
    lock_once(&bob, "/lock").await.unwrap();
    let trespass = lock_once(&bob.using_namespace("ann").unwrap(), "/lock").await;
    assert!(matches!(trespass, Err(Error::NoAuth { .. })));
    assert!(matches!(world.witness.delete("/ann").await, Err(Error::NoAuth { .. })));
}

#[tokio::test]
async fn a_lock_needs_no_right_to_write() {
    let world = World::new().await;
    let rights = Permission::CREATE | Permission::READ | Permission::DELETE;
    let ann = tenant(&world, "ann").acl([Acl::creator(rights)]);
    let (first, second) = (ann.clone().connect().await.unwrap(), ann.connect().await.unwrap());
    let mutex = InterProcessMutex::new(&first, "/a/b/lock").unwrap();
    let guard = mutex.lock().await.unwrap();

    let rival = tokio::spawn(async move { lock_once(&second, "/a/b/lock").await });
    let is_waiting = async || mutex.participants().await.unwrap().len() == 2;
    zookeeper_testkit::eventually("the rival waits", is_waiting).await;
    assert!(matches!(mutex.revoke().await, Err(Error::NoAuth { .. })));
    guard.unlock().await.unwrap();
    soon(rival).await.unwrap().unwrap();
}

#[tokio::test]
async fn a_large_acl_counts_against_the_request_limit() {
    let world = World::new().await;
    let long = Acl::new("digest", &format!("{}:x", "a".repeat(400_000)), Permission::READ);
    let acl = [Acl::anyone(Permission::ALL), long];
    let (client, proxy) = world.proxied_with(|builder| builder.acl(acl)).await;

    let create = client.create("/node", &vec![0; 700_000], CreateMode::Ephemeral).await;
    assert!(matches!(create, Err(Error::TooLarge { .. })), "{create:?}");
    let three = ["/a", "/b", "/c"]
        .iter()
        .fold(Transaction::new(), |transaction, path| transaction.create(path, b"", CreateMode::Ephemeral));
    assert!(matches!(client.commit(three).await, Err(Error::TooLarge { .. })));
    // Each of these fits a request, though not a batch of them.
    let locks = ["/a/lock", "/b/lock", "/c/lock"].map(|path| lock_once(&client, path));
    futures::future::try_join_all(locks).await.unwrap();
    assert_eq!(proxy.requests().iter().filter(|sent| sent.op == zookeeper_testkit::Op::Connect).count(), 1);
}

#[tokio::test]
async fn a_faulty_provider_fails_only_its_own_operation() {
    let world = World::new().await;
    let faulty = tenant(&world, "ann").acl_provider(|path| match path.rsplit('/').next() {
        Some("empty") => Vec::new(),
        Some("panic") => std::panic::resume_unwind(Box::new("a bug")),
        _ => vec![Acl::anyone(Permission::ALL)],
    });
    let client = faulty.connect().await.unwrap();
    for (path, cause) in [("/empty", "no entry"), ("/panic", "panicked")] {
        let message = soon(lock_once(&client, path)).await.unwrap_err().to_string();
        assert!(message.contains(path) && message.contains(cause), "{message}");
    }
    lock_once(&client, "/fine").await.unwrap();
    assert_eq!(client.state(), ConnectionState::Connected);
}
