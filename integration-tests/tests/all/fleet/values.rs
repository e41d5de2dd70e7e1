//! Typed values, their streams, and tokens as other stores take them.

use futures::StreamExt;
use serde::{Deserialize, Serialize};
use zookeeper_recipes::{Error, FencingToken, SharedCount, SharedJson, SharedValue};

use crate::support::stage::{LONG_SLICE, Waiter, mutex, take};
use crate::support::{World, soon};

const PATH: &str = "/config/limits";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Limits {
    rate: f64,
}

#[tokio::test]
async fn bad_data_spoils_one_reading_and_the_next_good_value_arrives() {
    let world = World::new().await;
    let limits = SharedJson::open(&world.client().await, PATH, &Limits { rate: 1.0 }).await.unwrap();
    assert_eq!(world.witness.get(PATH).await.unwrap().0, br#"{"rate":1.0}"#);
    let mut changes = limits.changes();
    let mut next = async || soon(changes.next()).await.unwrap().map(|reading| reading.value.rate);
    assert_eq!(next().await, Ok(1.0));

    world.witness.set(PATH, br#"{"rat": 2}"#).await.unwrap();
    let error = next().await.unwrap_err();
    assert!(matches!(&error, Error::InvalidData { reason, .. } if reason.contains("rate")), "{error}");
    assert_eq!(limits.get(), Err(error));
    SharedJson::open(&world.witness, PATH, &Limits { rate: 0.0 }).await.unwrap();

    world.witness.set(PATH, "\u{feff} {\"rate\": 3}\r\n".as_bytes()).await.unwrap();
    assert_eq!(next().await, Ok(3.0));
}

#[tokio::test]
async fn a_typed_write_can_depend_on_a_reading_and_must_be_readable() {
    let limits = SharedJson::open(&World::new().await.witness, PATH, &Limits { rate: 1.0 }).await.unwrap();
    let seen = limits.get().unwrap();
    assert_eq!(limits.try_set(&seen, &Limits { rate: 2.0 }).await, Ok(true));
    assert_eq!(limits.try_set(&seen, &Limits { rate: 3.0 }).await, Ok(false));
    assert!(matches!(limits.set(&Limits { rate: f64::NAN }).await, Err(Error::InvalidSetting { .. })));
    assert_eq!(limits.get().unwrap().value, Limits { rate: 2.0 });
}

#[tokio::test]
async fn a_stream_outlives_its_handle_and_ends_for_good_with_the_client() {
    let client = World::new().await.witness;
    let mut bytes = SharedValue::open(&client, "/bytes", b"a").await.unwrap().changes();
    let mut counts =
        SharedCount::open(&client, "/count", 4).await.unwrap().changes().map(|n| n.unwrap().value);
    assert_eq!(bytes.next().await.unwrap().unwrap().value, b"a");
    assert_eq!(counts.next().await, Some(4));
    assert!(futures::poll!(counts.next()).is_pending());
    client.set("/count", &5_i32.to_be_bytes()).await.unwrap();
    assert_eq!(soon(counts.next()).await, Some(5));

    client.close().await;
    for _ in 0..2 {
        assert_eq!((soon(bytes.next()).await, soon(counts.next()).await), (None, None));
    }
}

#[tokio::test]
async fn tokens_rise_as_integers_and_pass_through_serde_as_text() {
    let world = World::new().await;
    let (ours, theirs) = (mutex(&world.witness).time_slice(LONG_SLICE), mutex(&world.client().await));
    let first = take(&ours).await;
    let waiter = Waiter::ask(&ours).await;
    let first = { first }.token();
    let second = waiter.granted().await.token();
    let tokens = [first, second, take(&theirs).await.token()];

    let numbers = tokens.map(|token| i64::try_from(token).unwrap());
    assert!(0 < numbers[0] && numbers.is_sorted_by(|a, b| a < b), "{numbers:?}");
    let json = serde_json::to_string(&first).unwrap();
    assert_eq!(json, format!("\"{first}\""));
    assert_eq!(serde_json::from_str::<FencingToken>(&json).unwrap(), first);
    assert!(serde_json::from_str::<FencingToken>("\"7\"").is_err());
}
