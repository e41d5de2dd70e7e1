//! The life of a registration.

use serde_json::json;
use zookeeper_discovery::{Error, Payload, ServiceInstance};
use zookeeper_recipes::{Acl, CreateMode, Permission};
use zookeeper_testkit::{Op, eventually};

use crate::support::{World, await_ids, builder, cut_off, ids, orders, services, soon};

#[tokio::test]
async fn an_instance_is_registered_until_it_is_deregistered_or_dropped() {
    let world = World::new().await;
    assert!(world.discovery.names().await.unwrap().is_empty());
    let first = world.discovery.register(orders("a")).await.unwrap();
    let second = world.discovery.register(orders("b")).await.unwrap();
    let watch = world.discovery.watch("orders").await.unwrap();
    assert_eq!(watch.instances(), [first.instance(), second.instance()]);
    assert_eq!(world.discovery.names().await.unwrap(), ["orders"]);

    first.deregister().await.unwrap();
    assert!(world.json("a").await.is_null());
    drop(second);
    await_ids(&watch, &[]).await;
}

#[tokio::test]
async fn a_registration_comes_back_with_its_latest_update_after_a_new_session() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let registration = services(&client).register(orders("a")).await.unwrap();
    registration.update(|instance| instance.with_payload(json!("new"))).await.unwrap();
    registration.set_in_service(false).await.unwrap();
    let (data, before) = world.client.get(registration.path()).await.unwrap();

    proxy.expire_sessions().await;
    eventually("the node is back", async || !world.json("a").await.is_null()).await;
    let (data_after, after) = world.client.get(registration.path()).await.unwrap();
    assert_ne!(after.ephemeral_owner, before.ephemeral_owner);
    assert_eq!(data_after, data);
    assert_eq!(world.json("a").await["payload"], "new");
}

#[tokio::test]
async fn updates_at_the_same_time_all_count_and_none_puts_an_instance_back_in_service() {
    let world = World::new().await;
    let registration = world.discovery.register(orders("a")).await.unwrap();
    let zone = |instance: ServiceInstance| instance.with_payload(Payload::spring([("zone", "b")]));
    tokio::try_join!(registration.set_in_service(false), registration.update(zone)).unwrap();
    let json = world.json("a").await;
    assert_eq!(json["enabled"], false);
    assert_eq!(json["payload"]["metadata"], json!({ "zone": "b", "instance_status": "OUT_OF_SERVICE" }));
    let watch = world.discovery.watch("orders").await.unwrap();
    assert_eq!((ids(&watch.instances()), ids(&watch.out_of_service())), (vec![], vec!["a"]));

    registration.set_in_service(true).await.unwrap();
    await_ids(&watch, &["a"]).await;
    assert_eq!(world.json("a").await.get("enabled"), None);
}

#[tokio::test]
async fn a_refused_update_changes_nothing() {
    let world = World::new().await;
    let registration = world.discovery.register(orders("a")).await.unwrap();
    let before = registration.instance();
    let renamed = registration.update(|instance| instance.with_id("b")).await;
    assert!(matches!(renamed, Err(Error::InvalidSetting { .. })));
    let large = registration.update(|instance| instance.with_payload(json!("x".repeat(2 << 20)))).await;
    assert!(matches!(large, Err(Error::TooLarge { .. })));
    assert_eq!(registration.instance(), before);
    assert_eq!(world.discovery.watch("orders").await.unwrap().instances(), [before]);
}

#[tokio::test]
async fn an_instance_that_nobody_could_call_or_read_is_refused_with_the_cause() {
    let world = World::new().await;
    let deep = (0..200).fold(json!(1), |inner, _| json!({ "inner": inner }));
    let cases = [
        (ServiceInstance::new("orders", "0.0.0.0", 80), "for listening on"),
        (ServiceInstance::new("orders", "[::]", 80), "for listening on"),
        (ServiceInstance::new("orders", "localhost:80", 80), "without a scheme or a port"),
        (ServiceInstance::new("orders", "", 80), "not a host name"),
        (ServiceInstance::new("orders", "localhost", 0), "port 0"),
        (ServiceInstance::new(" ", "localhost", 80), "service name"),
        (ServiceInstance::new("../orders", "localhost", 80), "`..`"),
        (orders("a/b"), "slash"),
        (orders(""), "empty"),
        (orders("a").with_payload(json!([1, 2])), "list"),
        (orders("a").with_payload(deep), "nested"),
    ];
    for (instance, cause) in cases {
        let error = world.discovery.register(instance).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert!(world.discovery.names().await.unwrap().is_empty());
}

#[tokio::test]
async fn names_and_addresses_work_as_people_type_them() {
    let world = World::new().await;
    let instance = ServiceInstance::new("\u{feff}/eu/orders\r\n", " [::1] ", 80).with_id("a\n");
    let registration = world.discovery.register(instance).await.unwrap();
    assert_eq!(registration.path(), "/services/eu/orders/a");
    let watch = world.discovery.watch(" eu/orders ").await.unwrap();
    assert_eq!(watch.random().unwrap().uri().unwrap(), "http://[::1]:80");
}

#[tokio::test]
async fn in_an_outage_calls_give_up_but_a_background_registration_waits() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    let discovery = services(&client);
    cut_off(&client, &proxy).await;
    let patient = discovery.register_in_background(orders("b")).unwrap();
    let (registered, watched) =
        tokio::join!(soon(discovery.register(orders("a"))), discovery.watch("orders"));
    assert!(matches!(registered, Err(Error::ConnectionLoss { .. })), "{registered:?}");
    assert!(matches!(watched, Err(Error::ConnectionLoss { .. })), "{watched:?}");

    proxy.heal();
    soon(patient.registered()).await.unwrap();
    assert_eq!(world.client.children("/services/orders").await.unwrap(), ["b"]);
}

#[tokio::test]
async fn a_cancelled_registration_leaves_no_node() {
    let world = World::new().await;
    world.put("other", "").await;
    let (client, proxy) = world.proxied().await;
    let discovery = services(&client);
    let trap = proxy.hold_reply(|request| request.has(Op::Create));
    tokio::select! {
        _ = discovery.register(orders("a")) => panic!("the reply is held"),
        _ = trap.sprung() => {}
    }
    eventually("the node is created", async || !world.json("a").await.is_null()).await;
    trap.release();
    eventually("the node is gone", async || world.json("a").await.is_null()).await;
}

#[tokio::test]
async fn a_refusal_by_the_server_is_an_error() {
    let world = World::new().await;
    let owner =
        builder(world.server.connect_string(), &world.namespace).acl([Acl::anyone(Permission::ADMIN)]);
    world.client.create("/services", b"", CreateMode::Persistent.with_parents()).await.unwrap();
    owner.connect().await.unwrap().create("/services/orders", b"", CreateMode::Persistent).await.unwrap();
    assert!(matches!(soon(world.discovery.register(orders("a"))).await, Err(Error::NoAuth { .. })));
    assert!(matches!(soon(world.discovery.watch("orders")).await, Err(Error::NoAuth { .. })));
}

/// Compiles only if all of it can be used from a spawned task.
#[expect(dead_code)]
fn all_futures_are_send(world: World) {
    tokio::spawn(async move {
        let registration = world.discovery.register(orders("a")).await?;
        registration.set_in_service(false).await?;
        world.discovery.watch("orders").await?.changes().next().await;
        registration.deregister().await
    });
}
