//! What a lock looks like on the server: names, participants and keys.

use std::collections::BTreeSet;

use zookeeper_recipes::{CreateMode, Error, InterProcessMutex, KeyedMutex, NodeKind, path};

use super::{PATH, mutex_of, setup};
use crate::support::{Attempt, Child, World, builder, role};

#[tokio::test]
async fn the_node_is_ephemeral_and_named_as_curator_names_it() {
    let (world, mutex) = setup().await;
    let _guard = mutex.lock().await.unwrap();
    let [name] = world.nodes(PATH).await.try_into().unwrap();
    let (id, number) = name.strip_prefix("_c_").unwrap().split_once("-lock-").unwrap();
    assert_eq!(uuid::Uuid::parse_str(id).unwrap().hyphenated().to_string(), id);
    assert_eq!(number, "0000000000");

    let bare = world.witness.without_namespace();
    let (_, stat) = bare.get(&format!("/{}{PATH}/{name}", world.namespace)).await.unwrap();
    assert_ne!(stat.ephemeral_owner, 0);
}

#[tokio::test]
async fn locks_in_other_namespaces_or_below_this_one_are_other_locks() {
    let (world, mutex) = setup().await;
    let view = world.witness.using_namespace(&format!("{}/inner", world.namespace)).unwrap();
    let below = InterProcessMutex::new(&world.witness, &format!("{PATH}/lock-0000000000")).unwrap();
    let at_the_root = InterProcessMutex::new(&view, "/").unwrap();
    let mut locks = [at_the_root, below, mutex_of(&view), mutex];
    for lock in &mut locks {
        lock.try_acquire().await.unwrap();
        assert_eq!((lock.hold_count(), lock.participants().await.unwrap().len()), (1, 1));
    }
}

#[tokio::test]
async fn participants_are_listed_in_order_with_host_and_pid() {
    if let Some(role) = role() {
        let mutex = mutex_of(&builder(role).connect().await.unwrap());
        return mutex.with_lock(|_| async {}).await.unwrap();
    }
    let (world, mutex) = setup().await;
    assert_eq!(mutex.participants().await.unwrap(), []);
    let guard = mutex.lock().await.unwrap();
    let child = Child::start(&format!("{}/{}", world.server.connect_string(), world.namespace));
    world.await_nodes(PATH, 2).await;
    let (like_curator, mode) = (format!("{PATH}/lock-"), CreateMode::EphemeralSequential);
    let last = world.witness.create(&like_curator, b"192.0.2.7", mode.protected()).await.unwrap();

    let host = std::process::Command::new("uname").arg("-n").output().unwrap().stdout;
    let host = std::str::from_utf8(&host).unwrap().trim();
    let queue = mutex.participants().await.unwrap();
    assert_eq!(
        Vec::from_iter(queue.iter().map(|each| (each.is_holder, each.host(), each.pid()))),
        [
            (true, Some(host), Some(std::process::id())),
            (false, Some(host), child.process.id()),
            (false, Some("192.0.2.7"), None),
        ]
    );
    assert_eq!((&queue[2].node, queue[2].kind), (&last, NodeKind::Mutex));
    assert!(queue.is_sorted_by_key(|each| each.since));
    drop(guard);
    child.passes().await;
}

#[tokio::test]
async fn any_text_is_a_key_with_a_lock_of_its_own() {
    let long = "長".repeat(5000);
    let odd = ["", " ", ".", "..", "/", "a/b", "a%2Fb", "%", "%25", "../x", "🔒", "🔓", "\0", "\n"];
    let alike = ["a", "A", "a/", "é", "e\u{301}", "\u{fff0}", "lock-0000000000", &long];
    let keys = [&odd[..], &alike].concat();
    let world = World::new().await;
    let ours = KeyedMutex::new(&world.client().await, PATH).unwrap();
    let theirs = KeyedMutex::new(&world.witness, PATH).unwrap();
    let mut guards = Vec::new();
    for key in &keys {
        let mutex = ours.get(key).unwrap();
        assert!(!mutex.is_acquired_in_this_process(), "{key:?} shares a lock");
        guards.push(mutex.lock_owned().await.unwrap());
        assert!(theirs.get(key).unwrap().try_acquire().await.is_busy(), "{key:?}");
    }
    assert_eq!(world.nodes(PATH).await.len(), keys.len());
    assert_eq!(world.nodes("/locks").await, ["stock"]);
}

#[tokio::test]
async fn a_plain_key_is_the_nodes_name_and_is_reentered_through_a_new_handle() {
    let world = World::new().await;
    let keyed = KeyedMutex::new(&world.witness, PATH).unwrap();
    let keys = ["order-7", "ann@example.com", "Zoë Smith", "1234567890"];
    let mut handles = keys.map(|key| keyed.get(key).unwrap());
    for (key, handle) in keys.iter().zip(&mut handles) {
        handle.acquire().await.unwrap();
        keyed.get(key).unwrap().try_acquire().await.unwrap();
    }
    assert_eq!(BTreeSet::from_iter(world.nodes(PATH).await), keys.map(String::from).into());
}

#[tokio::test]
async fn a_key_that_fills_the_longest_path_works_and_a_longer_one_is_refused() {
    let world = World::new().await;
    let keyed = KeyedMutex::new(&world.witness, "/k").unwrap();
    let mut longest = "k".repeat(path::MAX_BYTES);
    while let Err(error) = keyed.get(&longest) {
        assert!(matches!(error, Error::InvalidPath { .. }), "{error}");
        longest.pop();
    }
    assert!((path::MAX_BYTES - 200..path::MAX_BYTES).contains(&longest.len()));
    let mutex = keyed.get(&longest).unwrap();
    let guard = mutex.lock().await.unwrap();
    let mut rival = KeyedMutex::new(&world.client().await, "/k").unwrap().get(&longest).unwrap();
    assert!(rival.try_acquire().await.is_busy());
    assert_eq!(rival.participants().await.map(|queue| queue.len()), Ok(1));
    guard.unlock().await.unwrap();
}
