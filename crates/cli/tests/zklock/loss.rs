//! What becomes of a command whose lock is lost.

use nix::sys::signal::Signal::{SIGCONT, SIGSTOP, SIGTERM};
use nix::sys::signal::kill;
use zookeeper_testkit::eventually;

use crate::support::{World, are_stopped, have_ended};

/// A command and a grandchild that both shrug off `SIGTERM`. Its first line has their ids.
const STUBBORN: &str = r#"trap 'echo term' TERM
    (sh -c 'trap "" TERM; echo $0 $$; exec sleep 600' $$; :) &
    while :; do sleep 600 & wait; done"#;

#[tokio::test]
async fn a_cut_off_command_and_its_children_are_dead_before_the_next_grant() {
    let mut world = World::new().await;
    let proxy = world.proxy().await;
    let mut run = world.run("--session-timeout 8s", STUBBORN);
    let family = run.ids().await;
    proxy.stall();
    let _next = world.lock().await;
    assert!(have_ended(&family));
    let ended = run.end().await;
    ended.assert(75, "lost");
    assert_eq!(ended.stdout, "term\n");
}

#[tokio::test]
async fn a_loss_is_reported_even_if_the_command_then_exits_cleanly() {
    let world = World::new().await;
    let mut run = world.run("", "trap 'exit 0' TERM; echo in; while :; do sleep 0.05; done");
    assert_eq!(run.line().await, "in");
    let node = world.nodes("/lock").await.remove(0);
    world.client.delete(&format!("/lock/{node}")).await.unwrap();
    run.end().await.assert(75, "deleted");
}

#[tokio::test]
async fn a_signal_does_not_hide_a_loss() {
    let world = World::new().await;
    let script = "exec 3<&0; (trap 'echo term; cat <&3; exit' TERM; echo $$; while :; do sleep 0.05; done) &";
    let mut run = world.run("", script);
    let command = run.ids().await;
    eventually("the command is reaped", async || kill(command[0], None).is_err()).await;
    let node = world.nodes("/lock").await.remove(0);
    world.client.delete(&format!("/lock/{node}")).await.unwrap();
    assert_eq!(run.line().await, "term");
    run.signal(SIGTERM);
    run.end().await.assert(75, "deleted");
}

#[tokio::test]
async fn a_dropped_connection_does_not_disturb_the_command() {
    let mut world = World::new().await;
    let proxy = world.proxy().await;
    let holder = world.holder("").await;
    proxy.reset();
    assert!(!world.is_free("").await);
    holder.end().await.success();
}

#[tokio::test]
async fn the_command_of_a_stopped_zklock_is_frozen_before_the_next_grant_and_never_runs_again() {
    let world = World::new().await;
    let mut run = world.run("--session-timeout 6s", STUBBORN);
    let family = run.ids().await;
    run.signal(SIGSTOP);
    let _next = world.lock().await;
    assert!(are_stopped(&family));
    run.signal(SIGCONT);
    let ended = run.end().await;
    ended.assert(75, "lost");
    assert!(ended.stdout.is_empty() && have_ended(&family), "{ended:?}");
}

#[tokio::test]
async fn a_frozen_command_goes_on_if_the_lock_is_still_held() {
    let world = World::new().await;
    let mut run = world.run("--session-timeout 20s", "echo $$; exec cat");
    let command = run.ids().await;
    run.signal(SIGSTOP);
    eventually("the command is frozen", async || are_stopped(&command)).await;
    run.signal(SIGCONT);
    run.send("thawed").await;
    assert_eq!(run.end().await.success(), "thawed");
}
