//! Processes that have left the command's group, or have lost their parents.

use nix::sys::signal::Signal::{SIGKILL, SIGSTOP, SIGTERM};
use nix::sys::signal::kill;
use zookeeper_testkit::eventually;

use crate::support::{Running, World, bare, have_ended};

#[tokio::test]
async fn a_group_whose_parent_has_died_keeps_the_lock() {
    let world = World::new().await;
    let mut run = world.run("", r#"timeout 600 sh -c 'echo $0 $$; exec sleep 600' $$ & read x"#);
    let ids = run.ids().await;
    run.send("\n").await;
    eventually("the command exits", async || have_ended(&ids[..1])).await;
    assert_eq!(world.output("run -w 1 /lock -- true").await.code, Some(1));
    kill(ids[1], SIGTERM).unwrap();
    assert_eq!(run.end().await.code, Some(0));
}

#[tokio::test]
async fn a_relay_of_short_lived_processes_keeps_the_lock() {
    let world = World::new().await;
    let script = r#"hop() { if [ $1 = 0 ]; then "$ZKLOCK" status; else hop $(($1 - 1)) & fi; }; hop 200"#;
    let seen = world.run("", script).end().await.success();
    assert!(seen.contains("holds"), "{seen}");
}

#[tokio::test]
async fn neither_a_daemon_nor_a_child_from_before_an_exec_keeps_the_lock() {
    let world = World::new().await;
    let sleeper = "sh -c 'echo $$; exec sleep 600 >&- 2>&-'";
    let script = format!(
        r#"timeout 600 {sleeper} 2>&- & read x; exec "$ZKLOCK" run /lock -- sh -c 'setsid "$@" &' - {sleeper}"#
    );
    let mut run = Running::start(bare("sh").envs(world.environment()).args(["-c", &script]));
    let earlier = run.ids().await;
    run.send("\n").await;
    let daemon = run.ids().await;
    eventually("zklock exits", async || have_ended(&[run.id()])).await;
    for process in [earlier[0], daemon[0]] {
        assert!(!have_ended(&[process]));
        kill(process, SIGTERM).unwrap();
    }
}

#[tokio::test]
async fn orphans_do_not_outlive_a_zklock_that_is_killed_while_it_ends_them() {
    let world = World::new().await;
    // Without its environment, the watchdog knows of it only by being told.
    let work = r#"trap "echo term" TERM; echo $$; while :; do sleep 0.05; done"#;
    let mut run = world.run("", &format!("env -i timeout 600 sh -c '{work}' & wait"));
    let work = run.ids().await;
    let node = world.nodes("/lock").await.remove(0);
    world.client.delete(&format!("/lock/{node}")).await.unwrap();
    assert_eq!(run.line().await, "term");
    run.signal(SIGKILL);
    eventually("the work is killed", async || have_ended(&work)).await;
}

#[tokio::test]
async fn the_command_dies_with_zklock_even_without_the_watchdog() {
    let world = World::new().await;
    let mut run = world.run("", "trap '' HUP; echo $$; exec sleep 600");
    let command = run.ids().await;
    let mut watchdog = None;
    eventually("there is a watchdog", async || {
        watchdog = run.watchdog();
        watchdog.is_some()
    })
    .await;
    // Stopped, it cannot replace the watchdog.
    run.signal(SIGSTOP);
    kill(watchdog.unwrap(), SIGKILL).unwrap();
    run.signal(SIGKILL);
    eventually("the command is killed", async || have_ended(&command)).await;
}

#[tokio::test]
async fn a_zombie_that_a_daemon_never_reaps_does_not_make_zklock_deaf() {
    let world = World::new().await;
    // It speaks only once it has been orphaned, and so can no longer be traced to the command.
    let daemon = r#"sh -c "while kill -0 $$ 2>&-; do sleep 0.05; done; echo \$\$; exec sleep 600 >&- 2>&-""#;
    let mut run = world.run("", &format!("(sleep 600 >&- 2>&- & exec setsid {daemon}) &"));
    let daemon = run.ids().await;
    run.signal(SIGTERM);
    eventually("zklock exits", async || have_ended(&[run.id()])).await;
    assert!(world.nodes("/lock").await.is_empty());
    kill(daemon[0], SIGKILL).unwrap();
}
