//! A typed setting: a service follows it, and outlasts an operator's typing mistake.

use std::collections::BTreeMap;

use zookeeper_recipes::{Client, Result, SharedJson};

#[tokio::main]
async fn main() -> Result<()> {
    let client = Client::builder(examples::zookeeper().await).connect().await?;
    let seed = BTreeMap::from([("orders".to_owned(), 10_u32)]);
    let mut changes = SharedJson::open(&client, "/config/limits", &seed).await?.changes();
    let mut edits = [r#"{"orders": "many"}"#, r#"{"orders": 40}"#].into_iter();

    while let Some(reading) = changes.next().await {
        match reading {
            Ok(limits) => println!("the limits are now {:?}", limits.value),
            Err(error) => println!("keeping the old limits: {error}"),
        }
        match edits.next() {
            Some(edit) => drop(client.set("/config/limits", edit.as_bytes()).await?),
            None => client.close().await,
        }
    }
    Ok(())
}
