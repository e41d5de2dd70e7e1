//! The JSON that is written and read, with its payloads and URIs.

use std::collections::BTreeMap;
use std::time::UNIX_EPOCH;

use serde::Deserialize;
use serde_json::json;
use zookeeper_discovery::{Error, Payload, ServiceInstance};

use crate::support::{World, ids, orders};

#[tokio::test]
async fn a_plain_instance_has_the_fields_that_curator_writes() {
    let world = World::new().await;
    let instance = ServiceInstance::new("orders", "127.0.0.1", 8080);
    let _registration = world.discovery.register(instance.clone()).await.unwrap();
    let part = |value, variable| json!({ "value": value, "variable": variable });
    let parts = [
        part("scheme", true),
        part("://", false),
        part("address", true),
        part(":", false),
        part("port", true),
    ];
    let millis = instance.registration_time().duration_since(UNIX_EPOCH).unwrap().as_millis();
    let expected = json!({
        "name": "orders", "id": instance.id(), "address": "127.0.0.1", "port": 8080, "sslPort": null,
        "payload": null, "registrationTimeUTC": millis, "serviceType": "DYNAMIC", "uriSpec": { "parts": parts },
    });
    assert_eq!(world.json(instance.id()).await, expected);
    assert_eq!(instance.id().len(), 36);
}

#[tokio::test]
async fn nulls_and_unknown_fields_are_read_and_springs_status_counts_as_in_spring() {
    let world = World::new().await;
    let nulls = json!({
        "name": "orders", "id": "nulls", "address": null, "port": null, "sslPort": null, "payload": null,
        "serviceType": null, "uriSpec": null, "addedLater": 1,
    });
    world.put("nulls", nulls).await;
    for (id, status) in [("blank", " "), ("down", "DOWN"), ("lower", "up")] {
        let payload = Payload::spring([("instance_status", status)]);
        world.put(id, json!({ "name": "orders", "id": id, "payload": payload })).await;
    }
    let lookalike = json!({ "metadata": { "instance_status": "DOWN" } });
    world.put("other", json!({ "name": "orders", "id": "other", "payload": lookalike })).await;

    let instances = world.discovery.watch("orders").await.unwrap().instances();
    assert_eq!(ids(&instances), ["blank", "lower", "nulls", "other"]);
    assert_eq!((instances[2].address(), instances[2].port(), instances[2].uri()), (None, None, None));
}

#[test]
fn a_payload_is_read_as_any_type_that_fits() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Classy {
        #[serde(rename = "@class")]
        class: String,
    }
    let weights = BTreeMap::from([("weight".to_owned(), 3)]);
    let instance = orders("a").with_payload(Payload::java("a.B", &weights).unwrap());
    assert_eq!(instance.payload().json(), &json!({ "@class": "a.B", "weight": 3 }));
    assert_eq!(instance.payload_as(), Ok(weights));
    assert_eq!(instance.payload_as(), Ok(Classy { class: "a.B".into() }));
    assert!(
        matches!(instance.payload_as::<u8>(), Err(Error::InvalidData { path, .. }) if path == "orders/a")
    );
    assert_eq!(orders("a").payload_as::<Option<u8>>(), Ok(None));
    assert!(Payload::java("a.B", "text").is_err());
}

#[test]
fn a_uri_template_needs_matching_braces() {
    for template in ["{address", "address}", "{{address}}", "{address}}"] {
        assert!(orders("a").with_uri_template(template).is_err(), "{template}");
    }
    let instance = ServiceInstance::new("orders", "::1", 80).with_uri_template("grpc://{address}:{port}");
    assert_eq!(instance.unwrap().uri().unwrap(), "grpc://[::1]:80");
}
