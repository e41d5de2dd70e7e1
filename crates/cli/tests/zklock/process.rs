//! The command's arguments, status, signals and children.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use nix::sys::signal::Signal::*;
use nix::sys::signal::kill;
use zookeeper_testkit::eventually;

use crate::support::{Running, World, bare, have_ended};

#[tokio::test]
async fn arguments_arrive_untouched() {
    let world = World::new().await;
    let mut command = world.zklock("run /lock -- printf %s| $HOME;* -n --");
    command.args(["a b", ""]).arg(OsStr::from_bytes(b"\xff"));
    assert_eq!(command.output().await.unwrap().stdout, b"$HOME;*|-n|--|a b||\xff|");
}

#[tokio::test]
async fn a_command_is_written_as_for_flock() {
    let world = World::new().await;
    assert_eq!(world.output("run /lock -w 60 printf %s| -n -c --").await.success(), "-n|-c|--|");
    let line = world.zklock("run /lock -c").arg("echo hi | tr h H").output().await.unwrap();
    assert_eq!(line.stdout, b"Hi\n");
    world.output("run /lock -c true echo").await.assert(64, "cannot be used with");
}

#[tokio::test]
async fn the_command_is_our_child_and_has_our_input() {
    let world = World::new().await;
    let mut run = world.run("", "echo $PPID; cat");
    assert_eq!(run.ids().await, [run.id()]);
    run.send("hello").await;
    assert_eq!(run.end().await.success(), "hello");
}

#[tokio::test]
async fn the_exit_status_passes_through() {
    let world = World::new().await;
    for (script, code) in [("exit 255", 255), ("kill -KILL $$", 137), ("kill -PIPE $$", 141)] {
        assert_eq!(world.run("", script).end().await.code, Some(code), "{script}");
        assert!(world.nodes("/lock").await.is_empty());
    }
}

#[tokio::test]
async fn a_command_that_cannot_run_has_the_shells_status() {
    let (world, plain) = (World::new().await, tempfile::NamedTempFile::new().unwrap());
    world.output("run /lock -- no-such-program").await.assert(127, "no-such-program");
    Running::start(world.zklock("run /lock --").arg(plain.path())).end().await.assert(126, "denied");
    assert!(world.nodes("/lock").await.is_empty());
}

#[tokio::test]
async fn signals_reach_the_command_which_keeps_the_lock_until_it_exits() {
    let world = World::new().await;
    for signal in [SIGHUP, SIGINT, SIGTERM, SIGUSR1] {
        let number = signal as i32;
        let script =
            format!("trap 'echo caught; cat; exit 5' {number}; echo in; while :; do sleep 0.05; done");
        let mut run = world.run("", &script);
        assert_eq!(run.line().await, "in");
        run.signal(signal);
        assert_eq!(run.line().await, "caught");
        assert!(!world.is_free("").await);
        assert_eq!(run.end().await.code, Some(5));
    }
}

#[tokio::test]
async fn what_nohup_ignores_stays_ignored() {
    let world = World::new().await;
    let held = world.lock().await;
    let mut nohup = bare("sh");
    let script = r#"trap '' HUP; exec "$ZKLOCK" run /lock -- sh -c 'kill -HUP $$; echo alive'"#;
    let run = Running::start(nohup.envs(world.environment()).args(["-c", script]));
    world.await_nodes("/lock", 2).await;
    run.signal(SIGHUP);
    held.unlock().await.unwrap();
    assert_eq!(run.end().await.success(), "alive\n");
}

#[tokio::test]
async fn children_that_outlast_a_terminated_command_end_before_the_release() {
    let world = World::new().await;
    let script = r#"sh -c 'trap "" TERM; echo $$; exec sleep 600' & wait"#;
    let mut run = world.run("--session-timeout 8s", script);
    let child = run.ids().await;
    run.signal(SIGTERM);
    let _next = world.lock().await;
    assert!(have_ended(&child));
    assert_eq!(run.end().await.code, Some(143));
}

#[tokio::test]
async fn background_children_keep_the_lock_unless_it_is_closed_to_them() {
    let world = World::new().await;
    let script = "sleep 600 >/dev/null 2>&1 & echo $$ $!; exit 3";
    let mut run = world.run("", script);
    let ids = run.ids().await;
    eventually("the command exits", async || have_ended(&ids[..1])).await;
    assert!(!world.is_free("").await);
    kill(ids[1], SIGTERM).unwrap();
    assert_eq!(run.end().await.code, Some(3));

    let mut run = world.run("-o", script);
    let child = run.ids().await[1];
    assert_eq!(run.end().await.code, Some(3));
    assert!(world.is_free("").await && !have_ended(&[child]));
    kill(child, SIGTERM).unwrap();
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_killed_watchdog_is_replaced() {
    let world = World::new().await;
    let mut run = world.run("", "echo $$; exec sleep 600");
    let command = run.ids().await;
    let watchdog = || run.watchdog();
    let mut first = None;
    eventually("there is a watchdog", async || {
        first = watchdog();
        first.is_some()
    })
    .await;
    kill(first.unwrap(), SIGKILL).unwrap();
    eventually("there is another", async || watchdog().is_some_and(|id| Some(id) != first)).await;
    run.signal(SIGKILL);
    eventually("the command is killed", async || have_ended(&command)).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn nothing_outlives_a_killed_zklock() {
    let world = World::new().await;
    // `timeout` founds a process group of its own.
    let script = "trap '' TERM HUP; sleep 600 & timeout 600 sh -c \"echo $$ $! \\$$; sleep 600\"; :";
    let mut run = world.run("", script);
    let family = run.ids().await;
    assert_eq!(family.len(), 3);
    run.signal(SIGKILL);
    eventually("they are all killed", async || have_ended(&family)).await;
}
