//! A late write to a counter or a shared value undoes nothing.

use zookeeper_recipes::{DistributedAtomicLong, SharedValue};

use super::laggard::Laggard;
use crate::support::World;

#[tokio::test]
async fn a_counter_neither_adds_twice_nor_goes_back() {
    let world = World::new().await;
    let (client, laggard) = Laggard::start(&world).await;
    let counter = DistributedAtomicLong::new(&client, "/invoices").unwrap();
    counter.set(7).await.unwrap();

    laggard.detain("/invoices");
    assert_eq!(counter.increment().await.unwrap().after, 8);
    counter.increment().await.unwrap();
    laggard.deliver(&client).await;
    assert_eq!(counter.get().await, Ok(9));

    laggard.detain("/invoices");
    counter.set(100).await.unwrap();
    counter.increment().await.unwrap();
    laggard.deliver(&client).await;
    assert_eq!(counter.get().await, Ok(101));
}

#[tokio::test]
async fn a_shared_value_does_not_go_back() {
    let world = World::new().await;
    let (client, laggard) = Laggard::start(&world).await;
    let value = SharedValue::open(&client, "/mode", b"").await.unwrap();
    laggard.detain("draining");
    value.set(b"draining").await.unwrap();
    value.set(b"normal").await.unwrap();
    laggard.deliver(&client).await;
    assert_eq!(world.witness.get("/mode").await.unwrap().0, b"normal");
}
