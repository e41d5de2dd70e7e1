//! Closing a client, and ending a process without that.

use std::future::pending;
use std::time::Duration;

use futures::FutureExt;
use tokio::sync::oneshot;
use zookeeper_recipes::unstable::background;
use zookeeper_recipes::{CreateMode, Error, Hold, InterProcessLock, LossCause, Transaction};
use zookeeper_testkit::eventually_within;

use super::{Subject, for_every_lock};
use crate::family::{Waiter, short_session};
use crate::support::{Child, World, builder, role, soon};

for_every_lock!(
    a_running_body_is_asked_to_finish_and_can,
    a_holder_that_stays_is_told_before_anyone_else_is_granted,
    close_does_not_wait_for_the_callers_own_guard,
    a_lock_that_was_let_go_is_free_after_any_exit,
    an_exit_does_not_free_a_lock_that_is_held,
    a_holder_is_told_of_a_loss_while_the_log_blocks_the_librarys_thread,
);

async fn a_running_body_is_asked_to_finish_and_can<S: Subject>(world: &World) {
    let client = world.client().await;
    let (lock, (entered, has_entered)) = (S::open(&client), oneshot::channel());
    let (nested, rival) = (lock.clone(), S::rival(&world.witness));
    let transfer = async move |hold: Hold| {
        entered.send(()).unwrap();
        hold.revoked().await;
        let next = Waiter::ask(&rival).await;
        next.stays_out().await;
        if S::REENTERS {
            nested.lock().await?.unlock().await?;
        }
        hold.commit(Transaction::new().create("/credit", b"", CreateMode::Persistent)).await?;
        Ok::<_, Error>(next)
    };
    let transfer = tokio::spawn(async move { lock.with_lock_result(transfer).await });
    has_entered.await.unwrap();

    soon(client.close()).await;
    assert!(world.witness.exists("/credit").await.unwrap().is_some(), "it did not wait for the body");
    assert!(transfer.await.unwrap().unwrap().granted().await.is_held());
}

async fn a_holder_that_stays_is_told_before_anyone_else_is_granted<S: Subject>(world: &World) {
    let (client, _proxy) =
        world.proxied_with(|builder| builder.session_timeout(Duration::from_secs(15))).await;
    let holder = S::open(&client).lock_owned().await.unwrap();
    let next = Waiter::ask(&S::rival(&world.client().await)).await;
    world.await_nodes(S::QUEUE, 2).await;

    let wind_down = async {
        holder.lost().await;
        next.stays_out().await;
        assert!(matches!(holder.unlock().await, Err(Error::LockLost { cause: LossCause::Closed, .. })));
    };
    soon(async { tokio::join!(client.close(), wind_down) }).await;
    assert!(next.granted().await.is_held());
}

async fn close_does_not_wait_for_the_callers_own_guard<S: Subject>(world: &World) {
    let client = world.client().await;
    let lock = S::open(&client);
    let guard = lock.lock().await.unwrap();
    soon(client.close()).await;
    assert!(guard.is_held(), "it sat out the time that holders get");

    // The guard may be in use by a worker or by another branch, so it still keeps others out.
    let next = Waiter::ask(&S::rival(&world.witness)).await;
    next.stays_out().await;
    drop(guard);
    assert!(next.granted().await.is_held());
    let mut states = client.state_changes();
    soon(async { while states.next().await.is_some() {} }).await;
}

/// The lock of a child process, and what that is to do.
async fn in_child<S: Subject>() -> Option<(zookeeper_recipes::Client, S::Lock, String)> {
    let (connect_string, namespace, ending): (String, String, String) =
        serde_json::from_str(&role()?).unwrap();
    let settings = builder(connect_string).namespace(namespace);
    let client = if ending == "log" { short_session(settings) } else { settings }.connect().await.unwrap();
    let lock = S::open(&client);
    Some((client, lock, ending))
}

fn start_child(connect_string: String, world: &World, ending: &str) -> Child {
    Child::start(&serde_json::json!([connect_string, world.namespace, ending]).to_string())
}

async fn a_lock_that_was_let_go_is_free_after_any_exit<S: Subject>(world: &World) {
    if let Some((client, lock, ending)) = in_child::<S>().await {
        let guard = lock.lock().await.unwrap();
        println!("\nholding");
        let mut waiter = lock.lock_owned();
        match ending.as_str() {
            "exit after close" => client.close().await,
            "exit with a waiter" => drop(futures::poll!(&mut waiter)),
            _ => {}
        }
        // Without this, the deletion would often win its race with the exit.
        background::spawn(async { std::thread::sleep(Duration::from_millis(100)) }).detach();
        match ending.as_str() {
            "return" => return,
            "panic" => std::panic::resume_unwind(Box::new("on purpose")),
            "select" => {
                return tokio::select! { () = async move { let _guard = guard; pending().await } => {}, () = async {} => {} };
            }
            "exit" | "exit with a waiter" => drop(guard),
            _ => {}
        }
        std::process::exit(0);
    }
    for ending in ["return", "panic", "select", "exit", "exit with a waiter", "exit after close"] {
        let mut child = start_child(world.server.connect_string(), world, ending);
        child.expect("holding").await;
        child.process.wait().await.unwrap();
        // The session would last for a minute.
        eventually_within(Duration::from_secs(20), ending, async || S::node_count(world).await == 0).await;
    }
}

async fn an_exit_does_not_free_a_lock_that_is_held<S: Subject>(world: &World) {
    if let Some((_client, lock, _)) = in_child::<S>().await {
        let _guard = lock.lock().await.unwrap();
        std::process::exit(0);
    }
    let mut child = start_child(world.server.connect_string(), world, "exit");
    assert!(child.process.wait().await.unwrap().success());
    Waiter::ask(&S::rival(&world.witness)).await.stays_out().await;
}

async fn a_holder_is_told_of_a_loss_while_the_log_blocks_the_librarys_thread<S: Subject>(world: &World) {
    if let Some((client, lock, _)) = in_child::<S>().await {
        let full_pipe = || -> std::io::Sink {
            loop {
                std::thread::park();
            }
        };
        tracing_subscriber::fmt().with_max_level(tracing::Level::WARN).with_writer(full_pipe).init();
        let lost = lock.with_lock(|_| async { println!("\nholding") }.then(|()| pending::<()>())).await;
        assert!(matches!(lost, Err(Error::LockLost { cause: LossCause::Disconnected, .. })), "{lost:?}");
        println!("\ntold while {}", client.state());
        return pending().await;
    }
    let proxy = zookeeper_testkit::Proxy::start(world.server.address()).await;
    let mut child = start_child(proxy.connect_string(), world, "log");
    child.expect("holding").await;
    proxy.reset();
    soon(child.expect("told")).await;
}
