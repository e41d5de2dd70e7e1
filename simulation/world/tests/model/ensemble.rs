//! The model does the harmful things that real ensembles have been seen to do, and that a single real server
//! cannot be made to do on cue.

use std::time::Duration;

use futures_util::FutureExt;
use world::client::{Acls, Client, CreateMode, Error, SessionState};
use world::ensemble::{Settings, control, inspect};
use world::machine::{after, now, sleep};
use world::network::{Effect, Host, Obstacle, obstruct};

use crate::in_world;

const TICK: Duration = Duration::from_secs(2);
const TIMEOUT: Duration = Duration::from_secs(4);

/// Runs `test` with the leader's number and the others'.
fn on_ensemble<T: 'static>(seed: u64, test: impl AsyncFnOnce(usize, [usize; 2]) -> T + 'static) -> T {
    in_world(seed, Settings::default(), async |_| {
        let leader = inspect::leader().unwrap();
        test(leader, [(leader + 1) % 3, (leader + 2) % 3]).await
    })
}

async fn connect(server: usize, same_session_as: Option<&Client>) -> Client {
    let mut connector = Client::connector().with_session_timeout(TIMEOUT);
    if let Some(client) = same_session_as {
        connector = connector.with_session(client.session().clone());
    }
    connector.connect(&format!("10.0.0.{}:2181", server + 1)).await.unwrap()
}

async fn create(client: &Client, path: &str, mode: CreateMode) -> Result<i64, Error> {
    Ok(client.create(path, &[], &mode.with_acls(Acls::anyone_all())).await?.1.into_i64())
}

fn isolate(server: usize) -> Obstacle {
    obstruct(Effect::Lose, move |from, to| match (from, to) {
        (Host::Server(from), Host::Server(to)) => (from == server) != (to == server),
        _ => false,
    })
}

#[test]
fn a_follower_without_a_quorum_shows_an_expired_session_as_healthy() {
    on_ensemble(1, async |_, [follower, _]| {
        let client = connect(follower, None).await;
        create(&client, "/lock", CreateMode::Ephemeral).await.unwrap();
        let _isolated = isolate(follower);
        sleep(TIMEOUT + TICK + TICK / 2).await;
        assert!(inspect::node("/lock").is_none() && client.check_stat("/lock").await.unwrap().is_some());
        sleep(2 * TICK).await;
        assert_eq!(client.state(), SessionState::Disconnected);
    });
}

#[test]
fn a_leader_that_is_cut_off_answers_a_sync_and_commits_nothing() {
    on_ensemble(1, async |leader, _| {
        let client = connect(leader, None).await;
        let isolated = isolate(leader);
        client.sync("/").await.unwrap();
        assert_eq!(create(&client, "/lost", CreateMode::Persistent).await, Err(Error::ConnectionLoss));
        sleep(8 * TICK).await;
        drop(isolated);
        sleep(TICK).await;
        assert!(inspect::leader().is_some_and(|new| new != leader));
        assert_eq!(connect(leader, None).await.check_stat("/lost").await, Ok(None));
    });
}

#[test]
fn the_leader_hears_of_a_followers_writer_up_to_half_a_tick_late() {
    let lag = |seed| {
        on_ensemble(seed, async |_, [follower, _]| {
            let client = connect(follower, None).await;
            for _ in 0..2000 {
                create(&client, "/", CreateMode::PersistentSequential).await.unwrap();
            }
            TIMEOUT - Duration::from_nanos(inspect::earliest_expiry(client.session().id().0).unwrap() - now())
        })
    };
    let longest = (0..10).map(lag).max().unwrap();
    assert!(longest > TICK / 4 && longest <= TICK / 2, "{longest:?}");
}

#[test]
fn a_leader_that_was_paused_asks_for_its_overdue_reports_as_it_wakes() {
    let check = async |leader, [follower, _]: [usize; 2]| {
        let client = connect(follower, None).await;
        let paused = control::pause(leader);
        client.check_stat("/").await.unwrap();
        sleep(TICK * 3 / 4).await;
        drop(paused);
        let woke = now();
        sleep(TICK / 100).await;
        assert!(inspect::earliest_expiry(client.session().id().0) > Some(after(woke, TIMEOUT)));
    };
    (0..5).for_each(|seed| on_ensemble(seed, check));
}

/// Whether a create that is stuck in a follower commits after a write through another server.
fn commits_late(seed: u64, has_abandoned_handshake: bool) -> bool {
    on_ensemble(seed, async move |leader, [stalled, other]| {
        let first = connect(stalled, None).await;
        let stall = obstruct(Effect::Stall, move |from, to| {
            (from, to) == (Host::Server(stalled), Host::Server(leader))
        });
        create(&first, "/late", CreateMode::Ephemeral).now_or_never();
        sleep(TICK / 10).await;
        if has_abandoned_handshake {
            connect(stalled, Some(&first)).now_or_never();
        }
        let second = connect(other, Some(&first)).await;
        create(&second, "/barrier", CreateMode::Persistent).await.unwrap();
        assert_eq!(second.check_stat("/late").await, Ok(None));
        drop(stall);
        sleep(TICK / 10).await;
        inspect::node("/late").is_some()
    })
}

#[test]
fn an_abandoned_handshake_lets_an_old_write_commit_late() {
    assert!((0..5).all(|seed| commits_late(seed, true) && !commits_late(seed, false)));
}

#[test]
fn the_counter_sticks_at_its_end_and_goes_negative_in_a_burst() {
    on_ensemble(1, async |leader, _| {
        let client = connect(leader, None).await;
        control::set_counter("/", i32::MAX - 1);
        let number =
            async |name| create(&client, name, CreateMode::PersistentSequential).await.unwrap() as i32;
        assert_eq!(
            [number("/a").await, number("/b").await, number("/c").await],
            [i32::MAX - 1, i32::MAX, i32::MAX]
        );
        assert_eq!(tokio::join!(biased; number("/d"), number("/e")), (i32::MAX, i32::MIN));
    });
}

#[test]
fn an_overloaded_server_refuses_requests_and_keeps_the_connection() {
    on_ensemble(1, async |_, [follower, _]| {
        let (client, _overload) = (connect(follower, None).await, control::overload(follower));
        let answers = futures_util::future::join_all((0..20).map(|_| client.sync("/"))).await;
        assert!(answers.contains(&Ok(())) && answers.contains(&Err(Error::Throttled)));
        assert_eq!(client.state(), SessionState::SyncConnected);
    });
}
