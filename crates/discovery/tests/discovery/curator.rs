//! Both directions against Curator's `ServiceDiscovery`.

use std::collections::BTreeMap;

use peers::{Language, Peer};
use serde_json::json;
use zookeeper_discovery::{Payload, ServiceInstance, ServiceType};
use zookeeper_testkit::eventually;

use crate::support::{World, await_ids, ids, orders};

async fn curator(world: &World) -> Peer {
    Peer::start(Language::Java, &world.server.connect_string(), &world.namespace).await.unwrap()
}

/// Sends `discovery VERB /services/NAME ARGUMENTS`, given as `VERB NAME ARGUMENTS`.
async fn ask(curator: &mut Peer, command: &str) -> String {
    curator.ask(&format!("discovery {}", command.replacen(' ', " /services/", 1))).await.unwrap()
}

async fn await_provided(curator: &mut Peer, expected: &str) {
    let what = format!("Curator provides {expected:?}");
    eventually(&what, async || ask(curator, "provided orders").await == expected).await;
}

#[tokio::test]
async fn curator_finds_our_instances() {
    let world = World::new().await;
    let curator = &mut curator(&world).await;
    ask(curator, "start orders none false").await;
    let plain = world.discovery.register(orders("a")).await.unwrap();
    assert_eq!(ask(curator, "query orders").await, "a,http://127.0.0.1:8080,DYNAMIC,true,null");
    await_provided(curator, "a").await;
    plain.set_in_service(false).await.unwrap();
    await_provided(curator, "").await;
    plain.set_in_service(true).await.unwrap();
    await_provided(curator, "a").await;
    drop(plain);
    await_provided(curator, "").await;

    // Both sides build the same URI.
    let template = "{ scheme }:{name}/{id}/{ssl-port}/{registration-time-utc}/{service-type}/{[}{unknown}{]}";
    for instance in [
        orders("a").with_ssl_port(8443),
        orders("a").with_uri_template(template).unwrap(),
        ServiceInstance::new("orders", "::1", 80).with_id("a"),
    ] {
        let uri = instance.uri().unwrap();
        let registration = world.discovery.register(instance).await.unwrap();
        assert_eq!(ask(curator, "query orders").await, format!("a,{uri},DYNAMIC,true,null"));
        registration.deregister().await.unwrap();
    }

    let details = Payload::java("Discovery$Details", &json!({ "zone": "é" })).unwrap();
    let payloads = [
        ("details", details, "true,é"),
        ("any", json!({ "weight": 3 }).into(), "true,{weight=3}"),
        ("spring", Payload::spring([("zone", "a")]), "true,spring/a/UP"),
    ];
    for (name, payload, expected) in payloads {
        ask(curator, &format!("start {name} {name} false")).await;
        let instance = ServiceInstance::new(name, "localhost", 80).with_id("a").with_payload(payload);
        let registration = world.discovery.register(instance).await.unwrap();
        let query = format!("query {name}");
        assert_eq!(ask(curator, &query).await, format!("a,http://localhost:80,DYNAMIC,{expected}"));
        registration.set_in_service(false).await.unwrap();
        let expected = expected.replace("true", "false").replace("UP", "OUT_OF_SERVICE");
        assert_eq!(ask(curator, &query).await, format!("a,http://localhost:80,DYNAMIC,{expected}"));
    }
}

#[tokio::test]
async fn we_find_curators_instances() {
    let world = World::new().await;
    let curator = &mut curator(&world).await;
    let watch = world.discovery.watch("orders").await.unwrap();
    ask(curator, "start orders details true").await;
    for instance in ["a 81 DYNAMIC", "b 82 DYNAMIC_SEQUENTIAL", "c 83 STATIC", "d 84 PERMANENT"] {
        ask(curator, &format!("register orders {instance} true north")).await;
    }
    await_ids(&watch, &["a", "b", "c", "d"]).await;
    let instances = watch.instances();
    let types: Vec<_> = instances.iter().map(ServiceInstance::service_type).collect();
    use ServiceType::{Dynamic, DynamicSequential, Permanent, Static};
    assert_eq!(types, [Dynamic, DynamicSequential, Static, Permanent]);
    assert_eq!(instances[0].uri().unwrap(), "http://127.0.0.1:81");
    assert_eq!(instances[0].payload().class(), Some("Discovery$Details"));
    assert_eq!(instances[0].payload_as(), Ok(BTreeMap::from([("zone".to_owned(), "north".to_owned())])));
    assert_eq!(instances[1].node_name(), "b0000000001");

    ask(curator, "update orders a 81 DYNAMIC false north").await;
    ask(curator, "unregister orders c").await;
    await_ids(&watch, &["b", "d"]).await;
    assert_eq!(ids(&watch.out_of_service()), ["a"]);

    ask(curator, "start spring spring false").await;
    ask(curator, "register spring a 80 DYNAMIC true UP").await;
    let spring = world.discovery.watch("spring").await.unwrap();
    assert_eq!(spring.round_robin().unwrap().payload().metadata("instance_status"), Some("UP"));
    ask(curator, "update spring a 80 DYNAMIC true OUT_OF_SERVICE").await;
    await_ids(&spring, &[]).await;
    assert_eq!(ids(&spring.out_of_service()), ["a"]);
}
