//! A watch as the source of tower's balancer.

use std::collections::BTreeSet;
use std::convert::Infallible;

use serde_json::json;
use tower::balance::p2c::Balance;
use tower::load::Constant;
use tower::{Service, ServiceExt, service_fn};
use zookeeper_testkit::eventually;

use crate::support::{World, orders, soon};

/// Calls until the answers are `expected`, and no others.
async fn await_answers(balancer: &mut impl Service<(), Response = String>, expected: &[&str]) {
    eventually(&format!("the answers are {expected:?}"), async || {
        let mut answers = BTreeSet::new();
        for _ in 0..64 {
            let ready = soon(balancer.ready()).await.ok().unwrap();
            answers.insert(ready.call(()).await.ok().unwrap());
        }
        answers.iter().eq(expected)
    })
    .await;
}

#[tokio::test]
async fn a_balancer_follows_the_instances_and_outlives_the_client() {
    let world = World::new().await;
    let (client, _proxy) = world.proxied().await;
    let watch = crate::support::services(&client).watch("orders").await.unwrap();
    // Each instance answers with its payload, and one that has none is left out.
    let endpoints = watch.discover(|instance| {
        let answer: String = instance.payload_as().ok()?;
        Some(service_fn(move |()| std::future::ready(Ok::<_, Infallible>(answer.clone()))))
    });
    let balancer = &mut Balance::new(Constant::new(endpoints, 0));

    let register = async |id| world.discovery.register(orders(id).with_payload(json!(id))).await.unwrap();
    let (a, b, c, _d) = tokio::join!(register("a"), register("b"), register("c"), register("d"));
    await_answers(balancer, &["a", "b", "c", "d"]).await;
    a.update(|instance| instance.with_payload(json!("a2"))).await.unwrap();
    b.set_in_service(false).await.unwrap();
    await_answers(balancer, &["a2", "c", "d"]).await;
    drop(a);
    c.update(|instance| instance.with_payload(json!(null))).await.unwrap();
    await_answers(balancer, &["d"]).await;

    client.close().await;
    await_answers(balancer, &["d"]).await;
}
