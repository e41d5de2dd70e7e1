//! Several locks as one: transfers in opposite directions lock both accounts, and cannot deadlock.

use zookeeper_recipes::{Client, InterProcessLock, InterProcessMultiLock, Result};

#[tokio::main]
async fn main() -> Result<()> {
    let client = Client::builder(examples::zookeeper().await).connect().await?;
    tokio::try_join!(
        transfer(&client, "/accounts/savings", "/accounts/current"),
        transfer(&client, "/accounts/current", "/accounts/savings"),
    )?;
    client.close().await;
    Ok(())
}

async fn transfer(client: &Client, from: &str, to: &str) -> Result<()> {
    let accounts = InterProcessMultiLock::from_paths(client, [from, to])?;
    accounts
        .with_lock(|hold| async move {
            println!("moving money from {from} to {to}");
            for (account, token) in hold.tokens() {
                println!("  {account} is locked with token {token}");
            }
        })
        .await
}
