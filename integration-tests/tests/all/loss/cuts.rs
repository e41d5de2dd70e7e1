//! Cuts between a holder and its server.

use std::time::Duration;

use futures::future::join_all;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use zookeeper_recipes::{Error, Transaction};
use zookeeper_testkit::Direction;

use super::{Cut, short_lived};
use crate::support::stage::{LOCK, mutex, queue, take};
use crate::support::{World, soon};

#[tokio::test]
async fn a_holder_in_a_black_hole_is_warned_in_time() {
    Cut::Swallow(Direction::Both).warns_the_holder_in_time().await;
}

#[tokio::test]
async fn a_holder_whose_requests_are_lost_is_warned_in_time() {
    Cut::Swallow(Direction::Requests).warns_the_holder_in_time().await;
}

/// The server still hears this client, so each attempt to resume the session keeps it alive.
#[tokio::test]
async fn a_holder_whose_replies_are_lost_is_warned_in_time_and_gives_way() {
    Cut::Swallow(Direction::Replies).warns_the_holder_in_time().await;
}

#[tokio::test]
async fn a_holder_whose_connections_are_reset_is_warned_in_time() {
    Cut::Reset.warns_the_holder_in_time().await;
}

#[tokio::test]
async fn an_outage_under_a_third_of_the_timeout_keeps_node_and_token() {
    let swallows = [Direction::Both, Direction::Requests, Direction::Replies].map(Cut::Swallow);
    join_all(swallows.into_iter().chain([Cut::Partition, Cut::Reset]).map(sit_out)).await;
}

async fn sit_out(cut: Cut) {
    const T: Duration = Duration::from_secs(15);
    let world = World::new().await;
    let (client, proxy) = world.proxied_with(|builder| builder.session_timeout(T)).await;
    let mutex = mutex(&client);
    let guard = mutex.lock().await.unwrap();
    let before = queue(&world.witness).await;

    cut.apply(&proxy);
    sleep(T * 3 / 10).await;
    proxy.heal();
    // By the end of this, a lease from before the cut has run out.
    assert!(timeout(T * 3 / 10, guard.lost()).await.is_err(), "lost to {cut:?}");

    guard.commit(Transaction::new().check_exists(LOCK)).await.unwrap();
    assert_eq!(queue(&world.witness).await[0].node, before[0].node);
    guard.unlock().await.unwrap();
}

#[tokio::test]
async fn with_lock_drops_its_body_before_the_successor_is_granted() {
    let world = World::new().await;
    let (client, proxy) = world.proxied_with(short_lived).await;
    let (holder, rival) = (mutex(&client), mutex(&world.witness));
    let (running, mut body) = oneshot::channel::<()>();

    let holding = holder.with_lock(|_| async {
        let _running = running;
        Cut::Partition.apply(&proxy);
        std::future::pending::<()>().await;
    });
    let succeeding = async {
        world.await_nodes(LOCK, 1).await;
        let _guard = take(&rival).await;
        assert_eq!(body.try_recv(), Err(oneshot::error::TryRecvError::Closed));
    };
    let (result, ()) = tokio::join!(soon(holding), succeeding);
    assert!(matches!(result, Err(Error::LockLost { .. })), "{result:?}");
}
