//! What callers see when the library's thread cannot do its work: after a panic, and after a fork.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use zookeeper_recipes::{Cache, ConnectionState, Error, RetryPolicy};
use zookeeper_testkit::Op;

use crate::support::stage::{Waiter, alone, mutex, take};
use crate::support::{World, builder, soon};

/// A log whose writer panics once it is broken.
struct FragileLog(Arc<AtomicBool>);

impl std::io::Write for FragileLog {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        assert!(!self.0.load(Ordering::SeqCst), "the log is broken");
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn a_panic_in_the_supervisor_fails_callers_tells_holders_and_lets_close_return() {
    alone(async {
        let is_broken = Arc::new(AtomicBool::new(false));
        let flag = is_broken.clone();
        let log = tracing_subscriber::fmt::layer().with_writer(move || FragileLog(flag.clone()));
        let connection_only = Targets::new().with_target("zookeeper_framework", Level::WARN);
        tracing_subscriber::registry().with(log).with(connection_only).init();
        let world = World::new().await;
        let (client, proxy) = world.proxied().await;
        let guard = take(&mutex(&client)).await;
        let waiter = Waiter::ask(&mutex(&client)).await;

        // The supervisor logs that the connection is suspended.
        is_broken.store(true, Ordering::SeqCst);
        proxy.reset();
        let panicked = Error::Panicked { message: "the log is broken".into() };
        assert_eq!(waiter.outcome().await.unwrap_err(), panicked);
        assert!(!guard.is_held());
        assert_eq!(soon(client.get("/")).await, Err(panicked));
        soon(client.close()).await;
        assert_eq!(client.state(), ConnectionState::Closed);
    })
    .await;
}

#[tokio::test]
async fn a_panic_in_a_cache_s_task_is_the_error_of_those_who_wait_for_it() {
    let world = World::new().await;
    let policy = RetryPolicy::custom(|_, _| -> Option<Duration> { panic!("a bad policy") });
    let (client, proxy) = world.proxied_with(|builder| builder.retry_policy(policy)).await;
    let _trap = proxy.lose_reply(|request| request.has(Op::AddWatch));
    let cache = Cache::of_tree(&client, "/tree").unwrap();
    assert_eq!(soon(cache.loaded()).await, Err(Error::Panicked { message: "a bad policy".into() }));
    assert_eq!(soon(cache.events().next()).await, None);
    soon(client.close()).await;
}

#[cfg(unix)]
#[tokio::test]
#[expect(unsafe_code)]
async fn a_new_client_in_a_forked_child_is_refused_with_the_cause() {
    unsafe extern "C" {
        fn fork() -> i32;
        fn waitpid(pid: i32, status: *mut i32, options: i32) -> i32;
        fn _exit(status: i32) -> !;
    }
    alone(async {
        let world = World::new().await;
        let builder = builder(world.server.connect_string());
        let mut status = -1;
        // SAFETY: the child only calls `start` and exits, and the parent waits for it.
        unsafe {
            match fork() {
                0 => _exit(i32::from(!matches!(builder.start(), Err(Error::Forked)))),
                child => assert_eq!(waitpid(child, &mut status, 0), child),
            }
        }
        assert_eq!(status, 0);
    })
    .await;
}
