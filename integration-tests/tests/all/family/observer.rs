//! Following an election without standing in it.

use zookeeper_recipes::{Error, LeaderObserver, LeaderSelector};
use zookeeper_testkit::Proxy;

use super::GLANCE;
use super::latch::{PATH, stand};
use crate::support::{World, soon};

async fn next_id(observer: &mut LeaderObserver) -> Option<String> {
    soon(observer.next()).await.unwrap().map(|leader| leader.id)
}

async fn reports_nothing(observer: &mut LeaderObserver) {
    assert!(tokio::time::timeout(GLANCE, observer.next()).await.is_err());
}

#[tokio::test]
async fn an_observer_reports_each_change_of_leader_and_nothing_else() {
    let world = World::new().await;
    let mut observer = LeaderObserver::new(&world.client().await, PATH).unwrap();
    assert_eq!(next_id(&mut observer).await, None);
    assert_eq!(observer.participants().await.unwrap(), []);
    assert!(world.witness.exists(PATH).await.unwrap().is_none(), "it creates nothing");

    let (seen, first) = tokio::join!(next_id(&mut observer), stand(&world.witness, "first"));
    assert_eq!(seen.unwrap(), "first");
    let ((), second) = tokio::join!(reports_nothing(&mut observer), stand(&world.witness, "second"));

    let (seen, _) = tokio::join!(next_id(&mut observer), first.resign());
    assert_eq!(seen.unwrap(), "second");
    let (seen, _) = tokio::join!(next_id(&mut observer), second.resign());
    assert_eq!(seen, None);
}

#[tokio::test]
async fn a_new_term_under_the_same_id_is_a_change_and_selectors_are_seen_too() {
    let world = World::new().await;
    let mut observer = LeaderObserver::new(&world.client().await, PATH).unwrap();
    let selector = LeaderSelector::new(&world.witness, PATH, "same").unwrap();
    for _ in 0..2 {
        assert_eq!(selector.lead(|_| next_id(&mut observer)).await.unwrap().unwrap(), "same");
    }
}

#[tokio::test]
async fn an_observer_catches_up_after_an_outage_and_after_an_expiry() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let mut observer = LeaderObserver::new(&client, PATH).unwrap();
    let mut leader = stand(&world.witness, "first").await;
    assert_eq!(next_id(&mut observer).await.unwrap(), "first");

    let cut_off = async |proxy: &Proxy, expires| {
        tokio::time::sleep(GLANCE).await;
        if expires {
            proxy.expire_sessions().await;
        }
        proxy.refuse();
        proxy.reset();
    };
    for (id, expires) in [("second", false), ("third", true)] {
        let successor = stand(&world.witness, id).await;
        let (seen, ()) = tokio::join!(next_id(&mut observer), async {
            cut_off(&proxy, expires).await;
            std::mem::replace(&mut leader, successor).resign().await.unwrap();
            proxy.heal();
        });
        assert_eq!(seen.unwrap(), id);
    }
}

#[tokio::test]
async fn closing_the_client_ends_an_observers_wait() {
    let world = World::new().await;
    let client = world.client().await;
    let mut observer = LeaderObserver::new(&client, PATH).unwrap();
    assert_eq!(next_id(&mut observer).await, None);

    let (next, ()) = tokio::join!(soon(observer.next()), async {
        tokio::time::sleep(GLANCE).await;
        client.close().await;
    });
    assert!(matches!(next, Err(Error::Closed { .. })), "{next:?}");
}
