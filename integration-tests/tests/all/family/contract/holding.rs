//! What a holder can do, and what it is told.

use std::future::pending;

use futures::FutureExt;
use zookeeper_recipes::{CreateMode, Error, InterProcessLock, LossCause, Transaction, revoke};

use super::{Subject, for_every_lock};
use crate::family::{Room, Waiter, delete_node};
use crate::support::{Attempt, World, soon};

for_every_lock!(
    the_body_of_with_lock_reenters_unless_it_is_a_semaphore,
    tokens_rise_as_the_lock_passes_within_a_process,
    a_body_that_panics_frees_the_lock,
    deleting_the_holders_node_cancels_the_body,
    a_revoked_holder_is_told_and_keeps_the_lock_until_it_lets_go,
    a_guarded_write_commits_only_until_the_release,
    the_server_refuses_a_guarded_write_once_the_node_is_gone,
);

async fn the_body_of_with_lock_reenters_unless_it_is_a_semaphore<S: Subject>(world: &World) {
    let client = world.client().await;
    let (lock, same, rival) = (S::open(&client), S::open(&client), S::rival(&world.witness));
    let body = async |outer: zookeeper_recipes::Hold| {
        let inner = same.try_lock().await.map(|inner| inner.token());
        assert!(if S::REENTERS { inner == Ok(outer.token()) } else { inner.is_busy() }, "{inner:?}");
        assert!(rival.try_lock().await.is_busy(), "the outer hold goes on");
    };
    soon(lock.with_lock(body)).await.unwrap();
    assert_eq!(S::node_count(world).await, 0);
}

async fn tokens_rise_as_the_lock_passes_within_a_process<S: Subject>(world: &World) {
    let client = world.client().await;
    let locks = [S::open(&client), S::rival(&client), S::rival(&client)];
    let mut holder = S::rival(&client).lock_owned().await.unwrap();
    for lock in locks.iter().cycle().take(9) {
        let (next, earlier) = (Waiter::ask(lock).await, holder.hold());
        drop(holder);
        holder = next.granted().await;
        assert!(!earlier.is_held());
        assert!(holder.tokens().zip(earlier.tokens()).all(|(now, before)| now.1 > before.1));
    }
}

async fn a_body_that_panics_frees_the_lock<S: Subject>(world: &World) {
    let lock = S::open(&world.client().await);
    let handle = lock.clone();
    let panics = async |_| -> () { std::panic::resume_unwind(Box::new("on purpose")) };
    let task = tokio::spawn(async move { handle.with_lock(panics).await });
    assert!(task.await.unwrap_err().is_panic());
    S::await_node_count(world, 0).await;
    drop(lock.try_lock().await.unwrap());
}

async fn deleting_the_holders_node_cancels_the_body<S: Subject>(world: &World) {
    let (lock, room) = (S::open(&world.client().await), Room::default());
    let body = async |_| {
        let _visit = room.enter(1, 1);
        delete_node(world, S::QUEUE, 0).await;
        pending::<()>().await;
    };
    assert!(matches!(
        soon(lock.with_lock(body)).await,
        Err(Error::LockLost { cause: LossCause::NodeDeleted, .. })
    ));

    soon(lock.with_lock(|_| room.visit(1, 1))).await.expect("it can be taken afresh");
    S::await_node_count(world, 0).await;
}

async fn a_revoked_holder_is_told_and_keeps_the_lock_until_it_lets_go<S: Subject>(world: &World) {
    let holder = S::open(&world.client().await).lock_owned().await.unwrap();
    assert!(holder.revoked().now_or_never().is_none());
    assert_eq!(revoke(&world.witness, S::QUEUE).await.unwrap(), 1);
    let next = Waiter::ask(&S::rival(&world.client().await)).await;

    soon(holder.revoked()).await;
    next.stays_out().await;
    holder.unlock().await.expect("it was held to the end");
    assert!(next.granted().await.revoked().now_or_never().is_none());
}

fn create(path: &str) -> Transaction {
    Transaction::new().create(path, b"", CreateMode::Persistent)
}

async fn a_guarded_write_commits_only_until_the_release<S: Subject>(world: &World) {
    let lock = S::open(&world.client().await);
    let holder = lock.lock_owned().await.unwrap();
    let (hold, next) = (holder.hold(), Waiter::ask(&lock).await);
    hold.commit(create("/during")).await.unwrap();

    // The node may live on for the next task, so its existence proves nothing.
    drop(holder);
    let _next = next.granted().await;
    assert!(matches!(
        hold.commit(create("/after")).await,
        Err(Error::LockLost { cause: LossCause::Released, .. })
    ));
    assert!(world.witness.exists("/during").await.unwrap().is_some());
    assert!(world.witness.exists("/after").await.unwrap().is_none());
}

async fn the_server_refuses_a_guarded_write_once_the_node_is_gone<S: Subject>(world: &World) {
    let (client, proxy) = world.proxied().await;
    let holder = S::open(&client).lock_owned().await.unwrap();

    let trap = proxy.hold_request(|request| request.has_on(zookeeper_testkit::Op::Create, "/late"));
    let (written, ()) = tokio::join!(holder.commit(create("/late")), async {
        trap.sprung().await;
        delete_node(world, S::QUEUE, 0).await;
        trap.release();
    });
    assert!(matches!(written, Err(Error::LockLost { .. })), "{written:?}");
    assert!(world.witness.exists("/late").await.unwrap().is_none());
}
