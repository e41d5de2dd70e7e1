//! The client and the locks on plain threads, and beside a runtime.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;
use std::time::Duration;

use zookeeper_recipes::blocking::{
    Client, InterProcessMultiLock, InterProcessMutex, InterProcessReadWriteLock, InterProcessSemaphore, wait,
};
use zookeeper_recipes::{CreateMode, Error, KeyedMutex, Transaction};

use super::{clients, mutex};
use crate::support::stage::LOCK;
use crate::support::{Attempt, World};

fn elsewhere<T: Send>(code: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| scope.spawn(code).join().unwrap())
}

#[test]
fn threads_of_two_clients_lose_no_update() {
    let clients = clients();
    clients[0].create("/count", &[0], CreateMode::Persistent).unwrap();
    let increment = |client: &Client| {
        let (count, _) = client.get("/count")?;
        client.set("/count", &[count[0] + 1]).map(drop)
    };
    thread::scope(|scope| {
        for client in clients.iter().cycle().take(6) {
            scope.spawn(move || {
                (0..10).for_each(|_| mutex(client).with_lock_result(|_| increment(client)).unwrap())
            });
        }
    });
    assert_eq!(clients[1].get("/count").unwrap().0, [60]);
}

#[test]
fn a_thread_re_enters_its_body_and_its_acquire_but_not_its_guard() {
    let [client, rival] = clients();
    let (mut first, mut second) = (mutex(&client), mutex(&client));
    first.acquire().unwrap();
    second.try_acquire().unwrap();
    let token = first.hold().unwrap().token();
    let nested = first.with_lock(|_| second.with_lock(|hold| (hold.token(), second.hold_count())));
    assert_eq!(nested, Ok(Ok((token, 4))));
    assert!(elsewhere(|| mutex(&client).try_lock().is_busy()));
    assert!(matches!(elsewhere(|| first.release()), Err(Error::NotOwner { .. })));
    second.release().unwrap();
    assert!(mutex(&rival).acquire_timeout(Duration::from_millis(50)).timed_out());
    first.release().unwrap();

    let guard = first.lock().unwrap();
    assert!(second.try_with_lock(|_| ()).is_busy());
    guard.unlock().unwrap();
    let owned = first.lock_owned().unwrap();
    elsewhere(|| owned.unlock()).unwrap();
    mutex(&rival).try_with_lock(|_| ()).unwrap();
}

#[test]
fn a_panic_frees_the_lock_and_a_loss_is_reported() {
    let [client, rival] = clients();
    let lock = mutex(&client);
    assert!(catch_unwind(AssertUnwindSafe(|| lock.with_lock(|_| panic!("as this test intends")))).is_err());
    mutex(&rival).with_lock_timeout(Duration::from_secs(60), |_| ()).unwrap();

    let outcome = lock.with_lock(|hold| {
        assert!(!hold.is_revoked());
        wait(mutex(&rival).as_async().revoke()).unwrap();
        wait(hold.as_async().revoked());
        assert!(hold.is_revoked());
        rival.delete(&format!("{LOCK}/{}", rival.children(LOCK).unwrap()[0])).unwrap();
        let write = hold.commit(Transaction::new().create("/late", b"", CreateMode::Persistent));
        assert!(matches!(write, Err(Error::LockLost { .. })));
    });
    assert!(matches!(outcome, Err(Error::LockLost { .. })), "{outcome:?}");
    assert_eq!(rival.exists("/late"), Ok(None));
}

#[test]
fn every_kind_of_lock_excludes_as_its_async_form_does() {
    let clients = clients();
    let [ours, theirs] =
        clients.each_ref().map(|client| InterProcessReadWriteLock::new(client, "/rw").unwrap());
    let writing = ours.write_lock().lock().unwrap();
    assert!(theirs.read_lock().try_lock().is_busy());
    let _reading = writing.downgrade().unwrap();
    theirs.read_lock().try_with_lock(|_| ()).unwrap();
    assert!(theirs.write_lock().try_lock().is_busy());

    let [ours, theirs] =
        clients.each_ref().map(|client| InterProcessSemaphore::new(client, "/s", 3).unwrap());
    let _permits = ours.acquire(2).unwrap();
    assert!(theirs.try_acquire(2).is_busy());
    theirs.try_with_lock(|_| ()).unwrap();

    let keyed = KeyedMutex::new(clients[1].as_async(), "/keys").unwrap().configure(InterProcessMutex::from);
    let both = InterProcessMultiLock::from_paths(&clients[0], ["/keys/a", "/keys/b"]).unwrap();
    let busy = both.with_lock(|_| ["a", "b", "c"].map(|key| keyed.get(key).unwrap().try_lock().is_busy()));
    assert_eq!(busy, Ok([true, true, false]));
}

#[test]
fn close_does_not_wait_for_the_threads_own_hold() {
    let [client, _] = clients();
    let lock = mutex(&client);
    let guard = lock.lock().unwrap();
    client.close();
    assert!(guard.is_held());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_call_from_async_code_panics_with_advice_and_one_from_the_blocking_pool_works() {
    let lock = mutex(&World::new().await.witness.into());
    let nested = move || lock.with_lock(|_| lock.try_with_lock(|_| lock.hold_count()));
    assert_eq!(tokio::task::spawn_blocking(nested.clone()).await.unwrap(), Ok(Ok(2)));
    assert_eq!(tokio::task::block_in_place(&nested), Ok(Ok(2)));

    let in_the_root = catch_unwind(AssertUnwindSafe(&nested)).unwrap_err();
    let in_a_task = tokio::spawn(async move { nested() }).await.unwrap_err().into_panic();
    for panic in [in_the_root, in_a_task] {
        assert!(panic.downcast_ref::<&str>().unwrap().contains("spawn_blocking"));
    }
}
