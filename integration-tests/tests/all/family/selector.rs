//! Leading for the length of a closure.

use std::future::pending;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Mutex;

use futures::future::try_join_all;
use zookeeper_recipes::{Client, Error, Hold, LeaderSelector};

use super::latch::PATH;
use super::{Room, delete_node, ids, short_session};
use crate::support::{World, soon};

fn open(client: &Client, id: &str) -> LeaderSelector {
    LeaderSelector::new(client, PATH, id).unwrap()
}

#[tokio::test]
async fn lead_returns_the_works_value_and_steps_down() {
    let world = World::new().await;
    let selector = open(&world.witness, "only");
    assert_eq!(selector.leader().await.unwrap(), None);

    let leader = selector.lead(|_| selector.leader()).await.unwrap().unwrap().unwrap();
    assert_eq!((leader.id.as_str(), leader.is_holder), ("only", true));
    assert_eq!(selector.participants().await.unwrap(), []);
}

#[tokio::test]
async fn leadership_rotates_among_candidates_that_queue_again() {
    let (world, room, terms) = (World::new().await, Room::default(), Mutex::new(Vec::new()));
    let (shared, other) = (world.client().await, world.client().await);
    let candidates = [(open(&shared, "a"), "a"), (open(&shared, "b"), "b"), (open(&other, "c"), "c")];

    let work = async |selector: &LeaderSelector, id, term: Hold| {
        let _visit = room.enter(1, 1);
        assert_eq!(selector.leader().await.unwrap().unwrap().id, id);
        terms.lock().unwrap().push((id, term.token()));
        if terms.lock().unwrap().len() > 6 {
            return Break(());
        }
        world.await_nodes(PATH, 3).await;
        Continue(())
    };
    let campaigns =
        candidates.iter().map(|(selector, id)| selector.lead_repeatedly(|term| work(selector, *id, term)));
    soon(try_join_all(campaigns)).await.unwrap();

    let (order, tokens): (Vec<_>, Vec<_>) = terms.into_inner().unwrap().into_iter().unzip();
    assert_eq!(order, order[..3].repeat(3));
    assert!(tokens.is_sorted_by(|earlier, later| earlier < later));
}

#[tokio::test]
async fn dropping_a_leader_or_a_waiting_candidate_leaves_no_node() {
    let world = World::new().await;
    let (first, second) = (open(&world.witness, "first"), open(&world.client().await, "second"));
    let second_gives_up = async {
        world.await_nodes(PATH, 1).await;
        tokio::select! {
            _ = second.lead(async |_| ()) => panic!("two leaders"),
            () = world.await_nodes(PATH, 2) => {}
        }
        world.await_nodes(PATH, 1).await;
        assert_eq!(ids(second.participants().await.unwrap()), ["first"]);
    };
    tokio::select! {
        ended = first.lead(|_| pending::<()>()) => panic!("{ended:?}"),
        () = second_gives_up => {}
    }
    world.await_nodes(PATH, 0).await;
}

#[tokio::test]
async fn the_work_of_a_leader_that_is_cut_off_is_cancelled_before_the_next_begins() {
    let (world, room) = (World::new().await, Room::default());
    let (client, proxy) = world.proxied_with(short_session).await;
    let (first, second) = (open(&client, "first"), open(&world.witness, "second"));
    let (cut, was_cut) = tokio::sync::oneshot::channel();

    let doomed = first.lead(async |_| {
        let _visit = room.enter(1, 1);
        proxy.stall();
        cut.send(()).unwrap();
        pending::<()>().await;
    });
    let successor = async {
        was_cut.await.unwrap();
        second.lead(|_| room.visit(1, 1)).await
    };
    let (doomed, successor) = soon(async { tokio::join!(biased; doomed, successor) }).await;
    assert!(matches!(doomed, Err(Error::LockLost { .. })));
    successor.unwrap();
}

#[tokio::test]
async fn a_candidate_queues_again_after_each_kind_of_loss() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let (selector, mut tokens) = (open(&client, "persistent"), Vec::new());
    let work = async |term| {
        match term {
            1 => delete_node(&world, PATH, 0).await,
            2 => proxy.expire_sessions().await,
            // It finishes, but not in a term that it held to the end.
            3 => {
                delete_node(&world, PATH, 0).await;
                return Break(());
            }
            _ => return Break(()),
        }
        pending().await
    };
    let campaign = selector.lead_repeatedly(async |term| {
        tokens.push(term.token());
        work(tokens.len()).await
    });
    soon(campaign).await.unwrap();
    assert_eq!(tokens.len(), 4);
    assert!(tokens.is_sorted_by(|earlier, later| earlier < later));
}

#[tokio::test]
async fn closing_the_client_ends_the_work_and_the_campaign() {
    let world = World::new().await;
    let client = world.client().await;
    let selector = open(&client, "leader");
    let campaign = selector.lead_repeatedly(|_| pending::<ControlFlow<()>>());
    let (ended, ()) = tokio::join!(soon(campaign), async {
        world.await_nodes(PATH, 1).await;
        client.close().await;
    });
    assert!(matches!(ended, Err(Error::Closed { .. })), "{ended:?}");
    assert!(world.nodes(PATH).await.is_empty());
}

#[tokio::test]
async fn a_spawned_leader_keeps_borrowed_state_between_terms() {
    let world = World::new().await;
    let selector = open(&world.client().await, "leader");
    let campaign = tokio::spawn(async move {
        let mut tokens = Vec::new();
        let work = async |term: zookeeper_recipes::Hold| {
            tokio::task::yield_now().await;
            tokens.push(term.token());
            if tokens.len() < 3 { Continue(()) } else { Break(selector.path().to_owned()) }
        };
        (selector.lead_repeatedly(work).await, tokens.len())
    });
    assert_eq!(soon(campaign).await.unwrap(), (Ok(PATH.into()), 3));
}
