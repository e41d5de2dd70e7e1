//! Scripts that read version 0.1's `status --json` keep working. Never change the sample in `v1`.

use serde_json::Value;
use zookeeper_recipes::CreateMode;

use crate::status::json;
use crate::support::World;

fn entries(locks: &mut Value) -> impl Iterator<Item = &mut Value> {
    let fields =
        locks.as_array_mut().unwrap().iter_mut().flat_map(|lock| lock.as_object_mut().unwrap().values_mut());
    fields.filter_map(Value::as_array_mut).flatten()
}

#[tokio::test]
async fn the_same_nodes_give_every_field_of_the_old_status() {
    let world = World::new().await;
    let mut expected: Value = serde_json::from_str(include_str!("v1/status.json")).unwrap();
    for entry in entries(&mut expected) {
        let (node, data) = (entry["node"].as_str().unwrap(), entry["id"].as_str().unwrap_or("__REVOKE__"));
        world.client.create(node, data.as_bytes(), CreateMode::Ephemeral.with_parents()).await.unwrap();
        let stat = world.client.exists(node).await.unwrap().unwrap();
        entry["session"] = format!("{:#x}", stat.ephemeral_owner).into();
        entry["since_ms"] = stat.ctime.into();
    }

    let mut found = json(&world).await;
    for (found, old) in entries(&mut found).zip(entries(&mut expected)) {
        assert!(found["age_ms"].is_u64(), "{found}");
        old["age_ms"] = found["age_ms"].clone();
        // Later versions may add fields.
        found.as_object_mut().unwrap().retain(|key, _| old.get(key).is_some());
    }
    assert_eq!(found, expected);
}
