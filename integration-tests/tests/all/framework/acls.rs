//! Changing a node's ACL.

use zookeeper_recipes::{Acl, Credentials, Error, Permission};
use zookeeper_testkit::Op;

use super::{no_node, put};
use crate::support::World;

#[tokio::test]
async fn a_new_acl_closes_and_opens_a_node_and_only_an_admin_may_set_it() {
    let world = World::new().await;
    let (ann, _proxy) =
        world.proxied_with(|builder| builder.credentials(Credentials::digest("ann", "secret"))).await;
    put(&world.witness, "/a", "data").await;
    let (own, readable) = (Acl::creator(Permission::ALL), Acl::anyone(Permission::READ));

    assert_eq!(ann.set_acl("/a", std::slice::from_ref(&own)).await.unwrap().aversion, 1);
    assert!(matches!(world.witness.get("/a").await, Err(Error::NoAuth { .. })));
    let both = [own, readable];
    assert_eq!(ann.set_acl_if("/a", &both, 0).await, Err(Error::BadVersion { path: "/a".into() }));
    ann.set_acl_if("/a", &both, 1).await.unwrap();
    assert_eq!(world.witness.get("/a").await.unwrap().0, b"data");
    assert!(ann.acl("/a").await.unwrap().contains(&both[1]));
    assert!(matches!(world.witness.set_acl("/a", &both[1..]).await, Err(Error::NoAuth { .. })));
}

#[tokio::test]
async fn an_acl_that_cannot_be_set_says_why() {
    let client = World::new().await.witness;
    put(&client, "/a", "").await;
    let set = async |acl: &[Acl]| client.set_acl("/a", acl).await.unwrap_err();
    assert!(matches!(set(&[]).await, Error::InvalidSetting { .. }));
    assert!(matches!(set(&[Acl::new("no-such", "id", Permission::ALL)]).await, Error::Refused { .. }));
    let huge = Acl::new("digest", &"x".repeat(2 << 20), Permission::ALL);
    assert!(matches!(set(&[huge]).await, Error::TooLarge { .. }));
    assert_eq!(client.set_acl("/b", &[Acl::anyone(Permission::ALL)]).await, no_node("/b"));
}

#[tokio::test]
async fn only_a_change_that_names_a_version_is_sent_again_and_it_is_applied_once() {
    let world = World::new().await;
    let (client, proxy) = world.proxied().await;
    put(&client, "/a", "").await;
    let acl = [Acl::anyone(Permission::ALL)];
    let _trap = proxy.lose_request(|request| request.op == Op::SetAcl);
    assert!(matches!(client.set_acl("/a", &acl).await, Err(Error::OutcomeUnknown { .. })));
    let _trap = proxy.lose_request(|request| request.op == Op::SetAcl);
    assert_eq!(client.set_acl_if("/a", &acl, 0).await.unwrap().aversion, 1);
    let _trap = proxy.lose_reply(|request| request.op == Op::SetAcl);
    assert!(matches!(client.set_acl_if("/a", &acl, 1).await, Err(Error::OutcomeUnknown { .. })));
    assert_eq!(client.exists("/a").await.unwrap().unwrap().aversion, 2);
}
