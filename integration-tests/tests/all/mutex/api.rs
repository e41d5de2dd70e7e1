//! The names that other programs are written against, and tokens.

use std::fmt::Display;
use std::str::FromStr;

use futures::FutureExt;
use futures::future::join_all;
use zookeeper_recipes::{
    Client, ClientBuilder, DeleteOptions, Error, FencingToken, Hold, InterProcessMutex, KeyedMutex,
    LockGuard, OwnedLockGuard, RetryPolicy,
};

use super::{AGES, PATH, mutex_of, setup};
use crate::support::{Attempt, World, soon};

/// Each future below is awaited through this, so one that is not `Send` fails the build.
fn send<F: Future + Send>(future: F) -> F {
    future
}

const _: () = {
    const fn shared<T: Send + Sync>() {}
    const fn handle<T: Clone + Send + Sync + 'static>() {}
    const fn token<T: Copy + Ord + Display + FromStr + Send + Sync>() {}
    const fn error<T: std::error::Error + Send + Sync + 'static>() {}
    handle::<(Client, ClientBuilder, RetryPolicy, InterProcessMutex, KeyedMutex, Hold)>();
    shared::<(LockGuard<'_>, OwnedLockGuard)>();
    token::<FencingToken>();
    error::<Error>();
};

#[tokio::test]
async fn the_counted_forms_add_up() -> Result<(), Error> {
    let (world, mut mutex) = setup().await;
    let standing = |mutex: &InterProcessMutex| {
        (mutex.hold_count(), mutex.is_owned_by_current_task(), mutex.is_acquired_in_this_process())
    };
    assert_eq!(standing(&mutex), (0, false, false));
    send(mutex.acquire()).await?;
    send(mutex.try_acquire()).await?;
    send(mutex.acquire_timeout(AGES)).await?;
    for count in [3, 2, 1] {
        assert_eq!(standing(&mutex), (count, true, true));
        assert_eq!(send(mutex.participants()).await?.len(), 1);
        send(mutex.release()).await?;
    }
    assert_eq!(standing(&mutex), (0, false, false));
    assert!(mutex.hold().is_none());
    assert!(world.nodes(PATH).await.is_empty());
    Ok(())
}

#[tokio::test]
async fn a_guard_of_each_kind_holds_until_it_is_unlocked() -> Result<(), Error> {
    let (world, mutex) = setup().await;
    let mut rival = mutex_of(&world.witness);
    for request in
        [send(mutex.lock()).boxed(), send(mutex.try_lock()).boxed(), send(mutex.lock_timeout(AGES)).boxed()]
    {
        let guard = request.await?;
        let hold = guard.hold();
        assert!(guard.is_held() && send(guard.lost()).now_or_never().is_none());
        assert!(rival.try_acquire().await.is_busy());
        send(guard.unlock()).await?;
        assert!(!hold.is_held());
        soon(send(hold.lost())).await;
        assert!(world.nodes(PATH).await.is_empty());
    }
    send(send(mutex.lock_owned()).await?.unlock()).await?;
    send(world.witness.close()).await;
    Ok(())
}

#[tokio::test]
async fn with_lock_returns_the_bodys_value_and_its_hold_ends_with_the_body() {
    let (world, mutex) = setup().await;
    let body = |hold: Hold| async move { (hold.is_held(), hold) };
    let (was_held, hold) = send(mutex.with_lock(body)).await.unwrap();
    assert!(was_held && !hold.is_held());
    assert!(world.nodes(PATH).await.is_empty());
}

#[tokio::test]
async fn a_handle_costs_no_request() {
    let (client, proxy) = World::new().await.proxied().await;
    let before = proxy.request_count();
    drop(mutex_of(&client).clone().strict());
    drop(KeyedMutex::new(&client, PATH).unwrap().get("7").unwrap());
    client.exists(PATH).await.unwrap();
    assert_eq!(proxy.request_count(), before + 1);
}

#[tokio::test]
async fn reentry_keeps_the_token() {
    let (_world, mut mutex) = setup().await;
    mutex.acquire().await.unwrap();
    let outer = mutex.hold().unwrap();
    let inner = mutex.with_lock(|hold| async move { hold.token() }).await.unwrap();
    assert_eq!([inner, mutex.lock().await.unwrap().token()], [outer.token(); 2]);
    assert!(outer.is_held());
}

#[tokio::test]
async fn tokens_rise_across_tasks_processes_and_recreated_directories() {
    let world = World::new().await;
    let tokens = std::sync::Mutex::new(Vec::new());
    for _ in 0..3 {
        let (one, two) = (mutex_of(&world.client().await), mutex_of(&world.client().await));
        let handles = [one.clone(), two.clone().strict(), one, two];
        let turns = handles
            .iter()
            .cycle()
            .take(20)
            .map(|mutex| mutex.with_lock(|hold| async { tokens.lock().unwrap().push({ hold }.token()) }));
        soon(join_all(turns)).await.into_iter().for_each(Result::unwrap);
        let gone = world.witness.delete_with("/locks", DeleteOptions::new().recursive()).await;
        assert!(matches!(gone, Ok(()) | Err(Error::NoNode { .. })), "{gone:?}");
    }
    let tokens = tokens.into_inner().unwrap();
    assert_eq!(tokens.len(), 60);
    assert!(tokens.is_sorted_by(|a, b| a < b && a.to_string() < b.to_string()), "{tokens:?}");
    assert_eq!(tokens[0].to_string().parse(), Ok(tokens[0]));
}

/// A future that held several copies of its body would multiply at each level, and overflow the stack.
#[tokio::test]
async fn nested_with_locks_do_not_multiply_the_size_of_their_body() {
    let (_world, mutex) = setup().await;
    let body = |_| async {
        let buffer = [1_u8; 16 * 1024];
        tokio::task::yield_now().await;
        buffer.len()
    };
    let nested = mutex.with_lock(|_| mutex.with_lock(|_| mutex.with_lock(body)));
    assert!(size_of_val(&nested) < 4 * 16 * 1024, "{} bytes", size_of_val(&nested));
    assert_eq!(nested.await, Ok(Ok(Ok(16 * 1024))));
}
