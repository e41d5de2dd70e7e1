//! Beside Curator. Each claim of the manual's table is here.

use peers::{Language, Peer};

use crate::status::json;
use crate::support::World;

async fn curator(world: &World) -> Peer {
    Peer::start(Language::Java, &world.hosts, &world.namespace).await.unwrap()
}

#[tokio::test]
async fn each_kind_of_run_keeps_out_the_curator_lock_that_the_manual_pairs_it_with() {
    let world = World::new().await;
    let mut java = curator(&world).await;
    for (flags, admitted) in [
        ("-x", ["false", "true", "true"]),
        ("-s", ["true", "true", "false"]),
        ("--write", ["true", "false", "false"]),
    ] {
        let holder = world.holder(flags).await;
        for (lock, admitted) in ["mutex", "read", "write"].into_iter().zip(admitted) {
            let answer = java.ask(&format!("{lock} try /lock 100")).await.unwrap();
            assert_eq!(answer, admitted, "{lock} beside {flags}");
            if answer == "true" {
                java.ask(&format!("{lock} release /lock")).await.unwrap();
            }
        }
        holder.end().await.success();
    }
}

#[tokio::test]
async fn curators_holders_are_waited_for_shown_and_revoked() {
    let world = World::new().await;
    let mut java = curator(&world).await;
    for lock in ["mutex", "read", "write"] {
        java.ask(&format!("{lock} revocable /lock")).await.unwrap();
        java.ask(&format!("{lock} acquire /lock")).await.unwrap();
        assert!(!world.is_free("").await);
        assert_eq!(world.is_free("-s").await, lock == "read");
        assert_eq!(json(&world).await[0]["holders"][0]["kind"], lock);
        world.output("revoke /lock").await.success();
        java.ask(&format!("{lock} await-revoke /lock")).await.unwrap();
        java.ask(&format!("{lock} release /lock")).await.unwrap();
    }
    java.ask("semaphore acquire /lock 2 2").await.unwrap();
    assert!(!world.is_free("--permits 2").await);
    assert_eq!(json(&world).await[0]["holders"].as_array().unwrap().len(), 2);
}
