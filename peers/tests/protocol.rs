//! The peers against each other, so that a failure beside this library is not theirs.

use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;
use peers::{Language, Peer};
use zookeeper_testkit::Server;

async fn excludes_its_own_kind(language: Language, server: &Server) -> Result<()> {
    let (hosts, namespace) = (server.connect_string(), format!("{language:?}"));
    let start = || Peer::start(language, &hosts, &namespace);
    let (mut holder, mut waiter) = futures::try_join!(start(), start())?;

    holder.ask("mutex acquire /lock").await?;
    waiter.send("mutex acquire /lock").await?;
    assert!(tokio::time::timeout(Duration::from_millis(200), waiter.answer()).await.is_err(), "{language:?}");
    assert!(waiter.ask("mutex release /lock").await.is_err(), "an answer is still owed");
    holder.ask("mutex release /lock").await?;
    waiter.answer().await?;
    waiter.ask("mutex release /lock").await?;
    assert!(waiter.ask("mutex release /lock").await.is_err(), "{language:?} holds nothing");
    assert!(waiter.ask("mutex juggle /lock").await.unwrap_err().to_string().contains("unknown command"));

    let counter = tempfile::Builder::new().prefix("with space").tempfile()?;
    std::fs::write(&counter, "0\n")?;
    let update = format!("mutex update /lock 20 {}", counter.path().display());
    futures::try_join!(holder.ask(&update), waiter.ask(&update))?;
    assert_eq!(std::fs::read_to_string(&counter)?, "40", "{language:?}");
    Ok(())
}

#[tokio::test]
async fn each_peer_excludes_its_own_kind_and_reports_failed_commands() -> Result<()> {
    let server = Server::start().await;
    try_join_all(Language::ALL.map(|language| excludes_its_own_kind(language, &server))).await?;
    Ok(())
}
