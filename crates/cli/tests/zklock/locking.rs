//! Who gets the lock, and what the others are told.

use std::time::{Duration, Instant};

use nix::sys::signal::Signal::{SIGHUP, SIGINT, SIGTERM, SIGUSR1};
use zookeeper_recipes::FencingToken;
use zookeeper_testkit::{Op, Port};

use crate::status::json;
use crate::support::{Running, World};

#[tokio::test]
async fn runs_lose_no_update_and_see_rising_tokens() {
    let (world, directory) = (World::new().await, tempfile::tempdir().unwrap());
    let script = r#"seen=$(cat log); sleep 0.05; printf '%s %s' "$seen" "$ZKLOCK_TOKEN" >log"#;
    std::fs::write(directory.path().join("log"), "").unwrap();
    let mut command = world.zklock("run /lock -- sh -c");
    command.arg(script).current_dir(&directory);
    for run in [(); 8].map(|()| Running::start(&mut command)) {
        run.end().await.success();
    }
    let log = std::fs::read_to_string(directory.path().join("log")).unwrap();
    let tokens: Vec<FencingToken> = log.split_whitespace().map(|t| t.parse().unwrap()).collect();
    assert!(tokens.len() == 8 && tokens.is_sorted_by(|a, b| a < b), "{log}");
    assert!(world.nodes("/lock").await.is_empty());
}

#[tokio::test]
async fn a_busy_lock_gives_the_conflict_code_in_silence_and_leaves_no_node() {
    let world = World::new().await;
    let _held = world.lock().await;
    for (flags, code) in [("-n", 1), ("-w 0", 1), ("-w .2 -E 9", 9), ("-w 50ms -s", 1), ("-nE0", 0)] {
        let ended = world.run(flags, "echo ran").end().await;
        assert_eq!((ended.code, &*ended.stdout, &*ended.stderr), (Some(code), "", ""), "{flags}");
        assert_eq!(world.nodes("/lock").await.len(), 1);
    }
}

#[tokio::test]
async fn the_shortest_wait_gets_a_free_lock() {
    let world = World::new().await;
    assert_eq!(world.run("-w 0.000001", "echo ran").end().await.success(), "ran\n");
}

#[tokio::test]
async fn a_wait_ends_when_a_service_lets_go() {
    let world = World::new().await;
    let held = world.lock().await;
    let waiter = world.run("-w 1h", "echo $ZKLOCK_TOKEN");
    world.await_nodes("/lock", 2).await;
    let token = held.token();
    held.unlock().await.unwrap();
    assert!(waiter.end().await.success().trim().parse::<FencingToken>().unwrap() > token);
}

#[tokio::test]
async fn only_readers_share() {
    let world = World::new().await;
    for first in ["-x", "-s", "--write"] {
        let holder = world.holder(first).await;
        for second in ["-x", "-s", "--write"] {
            let shared = (first, second) == ("-s", "-s");
            assert_eq!(world.is_free(second).await, shared, "{second} beside {first}");
        }
        holder.end().await.success();
    }
}

#[tokio::test]
async fn permits_admit_so_many() {
    let world = World::new().await;
    let [first, _second] = [world.holder("--permits 2").await, world.holder("--permits 2").await];
    assert!(!world.is_free("--permits 2").await);
    first.end().await.success();
    assert!(world.is_free("--permits 2").await);
}

#[tokio::test]
async fn the_least_number_of_permits_counts_and_status_shows_who_gave_it() {
    let world = World::new().await;
    let _holder = world.holder("--permits 1").await;
    assert!(!world.is_free("--permits 3").await);
    assert_eq!(json(&world).await[0]["holders"][0]["limit"], 1);
}

#[tokio::test]
async fn a_signal_while_waiting_leaves_no_node() {
    let world = World::new().await;
    let _held = world.lock().await;
    for signal in [SIGHUP, SIGINT, SIGTERM, SIGUSR1] {
        let waiter = world.run("", "echo ran");
        world.await_nodes("/lock", 2).await;
        waiter.signal(signal);
        let ended = waiter.end().await;
        assert_eq!((ended.code, &*ended.stdout), (Some(128 + signal as i32), ""));
        assert_eq!(world.nodes("/lock").await.len(), 1);
    }
}

#[tokio::test]
async fn a_second_ctrl_c_does_not_wait_for_a_stalled_network() {
    let mut world = World::new().await;
    let (_held, proxy) = (world.lock().await, world.proxy().await);
    let waiter = world.run("", "echo ran");
    world.await_nodes("/lock", 2).await;
    proxy.stall();
    waiter.signal(SIGINT);
    // Two signals that are pending together count as one.
    tokio::time::sleep(Duration::from_millis(300)).await;
    waiter.signal(SIGINT);
    let pressed = Instant::now();
    waiter.end().await.assert(130, "left to expire");
    // Closing in good order would take a fifth of the session timeout, which is 12 s.
    assert!(pressed.elapsed() < Duration::from_secs(8), "{:?}", pressed.elapsed());
}

#[tokio::test]
async fn unreachable_is_not_busy() {
    let (mut world, unused) = (World::new().await, Port::reserve());
    world.hosts = unused.address().to_string();
    for words in ["run -n /lock -- true", "status", "revoke /lock"] {
        world.output(&format!("--connection-timeout 100ms {words}")).await.assert(69, &world.hosts);
    }
    world.output("--connection-timeout 1h run -w .1 /lock -- true").await.assert(69, "answered");
}

#[tokio::test]
async fn a_wait_that_no_server_answers_is_not_busy() {
    let mut world = World::new().await;
    let proxy = world.proxy().await;
    let trap = proxy.hold_request(|request| request.has(Op::Create));
    world.run("-w 1 --session-timeout 20s", "true").end().await.assert(69, "ZooKeeper");
    drop(trap);
}
