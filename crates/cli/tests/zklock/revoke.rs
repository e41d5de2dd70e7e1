//! Asking holders to let go.

use zookeeper_recipes::revoke;

use crate::status::json;
use crate::support::{World, soon};

#[tokio::test]
async fn a_revoked_command_gets_sigterm_and_keeps_the_lock_until_it_exits() {
    let world = World::new().await;
    let script = "trap 'echo term; cat; exit 4' TERM; echo in; while :; do sleep 0.05; done";
    let mut run = world.run("", script);
    assert_eq!(run.line().await, "in");
    let said = world.output("revoke /lock").await.success();
    assert!(said.starts_with(&format!("asked {}@", run.id())), "{said}");
    assert_eq!(run.line().await, "term");
    assert!(!world.is_free("").await);
    let status = world.output("status").await.success();
    assert!(status.contains("revoked") && status.contains(&format!("{}@", run.id())), "{status}");
    let holder = &json(&world).await[0]["holders"][0];
    assert!(holder["revoked"] == true && holder["pid"] == run.id().as_raw(), "{holder}");
    run.end().await.assert(4, "asked to let go");
}

#[tokio::test]
async fn a_run_can_refuse_to_be_revoked() {
    let world = World::new().await;
    let [stays, mut goes] = [world.holder("-s --ignore-revoke").await, world.holder("-s").await];
    assert_eq!(revoke(&world.client, "/lock").await, Ok(2));
    assert_eq!(goes.line().await, "");
    assert_eq!(goes.end().await.code, Some(143));
    assert!(!world.is_free("").await);
    stays.end().await.success();
}

#[tokio::test]
async fn a_service_hears_the_request() {
    let world = World::new().await;
    world.output("revoke /lock").await.assert(1, "nobody holds /lock");
    let held = world.lock().await;
    world.output("revoke /lock").await.success();
    soon(held.revoked()).await;
}

#[tokio::test]
async fn revoking_a_semaphore_spares_its_waiters() {
    let world = World::new().await;
    let _holder = world.holder("--permits 1").await;
    let waiter = world.run("--permits 1", r#""$ZKLOCK" status"#);
    world.await_nodes("/lock/leases", 2).await;
    world.output("revoke /lock").await.success();
    let seen = waiter.end().await.success();
    assert!(seen.contains("holds"), "{seen}");
}
