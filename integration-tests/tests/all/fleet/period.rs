//! A job at most once in each period.

use std::time::{Duration, Instant};

use futures::future::join_all;
use zookeeper_recipes::{AtMostEvery, Client, Error, InterProcessSemaphore, JobOutcome};
use zookeeper_testkit::{Op, Request, eventually};

use crate::support::stage::{LOCK, mutex, take};
use crate::support::{World, soon};

const HOUR: Duration = Duration::from_secs(3600);
const RECORD: &str = "/locks/stock%last-run";

async fn run(client: &Client, period: Duration) -> JobOutcome<()> {
    soon(AtMostEvery::new(client, LOCK, period).unwrap().run(async |_| ())).await.unwrap()
}

fn is_too_soon(outcome: JobOutcome<()>) -> bool {
    matches!(outcome, JobOutcome::TooSoon { due_in, .. } if HOUR / 2 < due_in && due_in <= HOUR)
}

fn records_a_start(request: &Request) -> bool {
    request.has_on(Op::SetData, "%last-run") && !request.has(Op::Delete)
}

#[tokio::test]
async fn one_of_many_callers_runs_and_the_period_outlives_them() {
    let world = World::new().await;
    let clients = join_all([(); 4].map(|()| world.client())).await;
    let outcomes = join_all(clients.iter().map(|client| run(client, HOUR))).await;
    assert_eq!(outcomes.iter().filter(|&&outcome| outcome == JobOutcome::Ran(())).count(), 1, "{outcomes:?}");
    join_all(clients.iter().map(Client::close)).await;

    assert!(is_too_soon(run(&world.witness, HOUR).await));
    assert!(world.nodes(LOCK).await.is_empty() && world.nodes(RECORD).await.is_empty());
    world.witness.delete(RECORD).await.unwrap();
    assert_eq!(run(&world.witness, HOUR).await, JobOutcome::Ran(()));
}

#[tokio::test]
async fn skipped_calls_do_not_put_the_next_run_off() {
    const PERIOD: Duration = Duration::from_secs(1);
    let (client, began) = (World::new().await.witness, Instant::now());
    assert_eq!(run(&client, PERIOD).await, JobOutcome::Ran(()));
    eventually("the job is due", async || run(&client, PERIOD).await == JobOutcome::Ran(())).await;
    assert!(began.elapsed() >= PERIOD - Duration::from_millis(2));
}

#[tokio::test]
async fn a_held_lock_is_not_waited_for_and_uses_up_no_period() {
    let world = World::new().await;
    let held = take(&mutex(&world.client().await)).await;
    assert_eq!(run(&world.witness, HOUR).await, JobOutcome::Busy);
    held.unlock().await.unwrap();
    assert_eq!(run(&world.witness, HOUR).await, JobOutcome::Ran(()));
}

#[tokio::test]
async fn a_start_whose_request_or_reply_is_lost_runs_once() {
    for loses_reply in [false, true] {
        let world = World::new().await;
        let (client, proxy) = world.proxied().await;
        let trap =
            if loses_reply { proxy.lose_reply(records_a_start) } else { proxy.lose_request(records_a_start) };
        assert_eq!(run(&client, HOUR).await, JobOutcome::Ran(()));
        assert!(trap.has_sprung());
        let trap = proxy.lose_reply(|request| request.has_on(Op::Create, "/now"));
        assert!(is_too_soon(run(&client, HOUR).await));
        assert!(trap.has_sprung());
    }
}

#[tokio::test]
async fn a_start_that_arrives_after_its_lock_has_gone_uses_up_no_period() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let late = proxy.hold_request(records_a_start);
    let evict = async {
        late.sprung().await;
        world.evict(0).await;
        late.release();
    };
    let job = AtMostEvery::new(&client, LOCK, HOUR).unwrap();
    let (outcome, ()) = tokio::join!(job.run(async |_| ()), evict);
    assert!(matches!(outcome, Err(Error::LockLost { .. })), "{outcome:?}");
    assert_eq!(run(&world.witness, HOUR).await, JobOutcome::Ran(()));
}

#[tokio::test]
async fn of_two_that_hold_together_only_one_starts() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let start = async |client| {
        let permit = InterProcessSemaphore::new(client, LOCK, 2).unwrap().acquire(1).await.unwrap();
        AtMostEvery::new(client, LOCK, HOUR).unwrap().start(&permit).await.unwrap()
    };
    let slow = proxy.hold_request(records_a_start);
    let overtake = async {
        slow.sprung().await;
        assert_eq!(start(&world.witness).await, JobOutcome::Ran(()));
        slow.release();
    };
    assert!(is_too_soon(tokio::join!(start(&client), overtake).0));
}

#[tokio::test]
async fn the_root_and_a_period_of_zero_are_refused() {
    let client = World::new().await.witness;
    assert!(matches!(AtMostEvery::new(&client, "/", HOUR), Err(Error::InvalidPath { .. })));
    assert!(matches!(AtMostEvery::new(&client, LOCK, Duration::ZERO), Err(Error::InvalidSetting { .. })));
}
