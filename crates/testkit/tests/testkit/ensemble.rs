use zookeeper_testkit::{Ensemble, eventually};

use crate::{PERSISTENT, connect, exists};

async fn serves(ensemble: &Ensemble, member: usize) -> bool {
    ensemble.server(member).command("srvr").await.contains("Mode:")
}

/// Writes through one member, and reads through another.
async fn replicates(ensemble: &Ensemble, path: &str, from: usize, to: usize) -> bool {
    let writer = connect(&ensemble.server(from).connect_string()).await;
    writer.create(path, b"", &PERSISTENT).await.unwrap();
    let reader = connect(&ensemble.server(to).connect_string()).await;
    reader.sync("/").await.unwrap();
    exists(&reader, path).await
}

#[tokio::test]
async fn each_member_can_be_isolated_and_healed() {
    let ensemble = Ensemble::builder().setting("syncLimit", 20).start().await;
    for member in [2, 1, 0] {
        ensemble.isolate(member);
        eventually("it finds itself alone", async || !serves(&ensemble, member).await).await;
        let leader = ensemble.leader().await;
        assert_ne!(leader, member);
        assert_eq!(ensemble.followers().await.len(), 1);
        assert!(!serves(&ensemble, member).await);

        ensemble.heal();
        assert_eq!(ensemble.followers().await.len(), 2);
        assert!(replicates(&ensemble, &format!("/healed-{member}"), leader, member).await);
    }
}

#[tokio::test]
async fn stopped_leader_is_replaced_and_rejoins() {
    // Spawned, to show that the futures are `Send`.
    let test = tokio::spawn(async {
        let ensemble = Ensemble::builder().direct_links().start().await;
        let old = ensemble.leader().await;
        ensemble.stop(old).await;
        let new = ensemble.leader().await;
        assert_ne!(new, old);

        ensemble.restart(old).await;
        assert!(serves(&ensemble, old).await);
        assert!(replicates(&ensemble, "/rejoined", new, old).await);
    });
    test.await.unwrap();
}
