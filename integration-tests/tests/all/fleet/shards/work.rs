//! How a shard's work is stopped and started again.

use std::future::pending;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use tokio::sync::mpsc::unbounded_channel;
use zookeeper_recipes::{Error, Hold, revoke};

use super::{Board, group};
use crate::support::{World, builder, soon};

#[tokio::test]
async fn work_that_ignores_a_move_keeps_its_shard_for_a_fifth_of_the_session_timeout() {
    const TIMEOUT: Duration = Duration::from_secs(10);
    let (world, board) = (World::new().await, Board::default());
    let settings = builder(world.server.connect_string()).namespace(&world.namespace);
    let client = settings.session_timeout(TIMEOUT).connect().await.unwrap();
    let ((tell, mut revoked), signs) = (unbounded_channel(), board.clone());
    let _stubborn = tokio::spawn(group(&client, 2).run(move |shard, hold: Hold| {
        signs.sign_in('a', shard, &hold);
        let tell = tell.clone();
        async move {
            hold.revoked().await;
            tell.send(hold.is_held()).unwrap();
            pending::<()>().await;
        }
    }));
    board.settled("a", 2).await;

    let joined = Instant::now();
    let _b = board.join(&world.witness, 'b', 2);
    assert_eq!(soon(revoked.recv()).await, Some(true));
    assert_eq!(board.settled("ab", 2).await, 1);
    assert!(joined.elapsed() >= TIMEOUT / 5);
    assert!(revoked.is_empty(), "the shard that stayed was revoked too");
}

#[tokio::test]
async fn work_that_ends_or_panics_is_started_again_after_a_pause_and_disturbs_no_other() {
    let client = World::new().await.witness;
    let ((tell, mut started), runs) = (unbounded_channel(), [0, 0].map(AtomicUsize::new));
    let three_starts = async {
        let mut last = started.recv().await.unwrap();
        for _ in 0..2 {
            let next: (Instant, Hold) = started.recv().await.unwrap();
            assert!(next.0 - last.0 >= Duration::from_secs(1) && next.1.token() > last.1.token());
            last = next;
        }
    };
    let run = group(&client, 2).run_until(three_starts, async |shard, hold: Hold| {
        let run = runs[shard].fetch_add(1, SeqCst);
        if shard == 0 {
            tell.send((Instant::now(), hold.clone())).unwrap();
            assert!(run != 0, "the first run panics, as this test intends");
            return Err("the second fails");
        }
        hold.revoked().await;
        Ok(())
    });
    soon(run).await.unwrap();
    assert_eq!(runs[1].load(SeqCst), 1);
}

#[tokio::test]
async fn work_is_started_again_after_a_revocation_or_the_loss_of_its_lock() {
    let world = World::new().await;
    let (tell, mut started) = unbounded_channel();
    let group = group(&world.client().await, 1);
    let _member = tokio::spawn(group.run(move |_, hold: Hold| {
        tell.send(hold.clone()).unwrap();
        async move { hold.revoked().await }
    }));
    let (lock, first) = (group.lock_path(0), soon(started.recv()).await.unwrap());
    assert_eq!(revoke(&world.witness, &lock).await, Ok(1));
    let second = soon(started.recv()).await.unwrap();
    world.witness.delete(&format!("{lock}/{}", world.nodes(&lock).await[0])).await.unwrap();
    let third = soon(started.recv()).await.unwrap();
    assert_eq!([first, second, third].map(|hold| hold.is_held()), [false, false, true]);
}

#[tokio::test]
async fn closing_the_client_lets_work_finish_under_its_lock() {
    let world = World::new().await;
    let (client, (tell, mut told)) = (world.client().await, unbounded_channel());
    let witness = world.witness.clone();
    let member = tokio::spawn(group(&client, 1).run(move |_, hold: Hold| {
        let (tell, witness) = (tell.clone(), witness.clone());
        async move {
            tell.send(hold.is_held()).unwrap();
            hold.revoked().await;
            witness.sync().await.unwrap();
            tell.send(hold.is_held()).unwrap();
        }
    }));
    assert_eq!(soon(told.recv()).await, Some(true));
    soon(client.close()).await;
    assert_eq!(told.try_recv(), Ok(true));
    assert!(matches!(soon(member).await.unwrap(), Err(Error::Closed { .. })));
}
