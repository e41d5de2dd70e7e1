//! Kerberos is set up through a process's environment, so each test runs in a process of its own.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::time::Duration;

use zookeeper_recipes::{ClientBuilder, ConnectionState, Credentials, Error, RetryPolicy};
use zookeeper_testkit::{Kdc, Port, Proxy, Server, eventually};

use super::{keeps_its_identity, reaches, reconnect, refusal};
use crate::support::stage::{mutex, take};
use crate::support::{Child, builder, role, soon};

/// A KDC that this process uses, and a user of it who has no ticket yet.
struct Realm {
    kdc: Kdc,
    keytab: PathBuf,
    /// The file that `KRB5_CLIENT_KTNAME` names. It does not exist at first.
    client_keytab: PathBuf,
}

impl Realm {
    /// `None` in the parent, once its child has passed.
    async fn enter() -> Option<Self> {
        let Some(links) = role().map(PathBuf::from) else {
            let links = tempfile::tempdir().unwrap();
            let links = links.path().to_str().unwrap();
            let variables = ["KRB5_CONFIG", "KRB5CCNAME", "KRB5_CLIENT_KTNAME"];
            let variables = variables.map(|name| format!("{name}={links}/{name}"));
            Child::start_under(&variables.each_ref().map(String::as_str), links).passes().await;
            return None;
        };
        let kdc = Kdc::start().await;
        symlink(kdc.config_file(), links.join("KRB5_CONFIG")).unwrap();
        symlink(kdc.cache_file(), links.join("KRB5CCNAME")).unwrap();
        Some(Self { keytab: kdc.add_principal("ann"), client_keytab: links.join("KRB5_CLIENT_KTNAME"), kdc })
    }

    fn kinit(&self, lifetime: &str) {
        self.kdc.kinit(&["-l", lifetime, "-k", "-t", self.keytab.to_str().unwrap(), "ann"]);
    }

    /// Leaves an expired ticket in the cache. Kerberos counts in whole seconds.
    async fn let_ticket_expire(&self) {
        self.kinit("1s");
        tokio::time::sleep(Duration::from_secs(2)).await;
    }

    /// How many tickets have been asked for with a ticket-granting ticket.
    fn ticket_requests(&self) -> usize {
        self.kdc.output().matches("TGS_REQ").count()
    }
}

fn ann(hosts: String) -> ClientBuilder {
    builder(hosts).credentials(Credentials::kerberos())
}

/// What `connect` says after a short time.
async fn timeout_message(builder: ClientBuilder) -> String {
    match builder.connection_timeout(Duration::from_secs(1)).connect().await.unwrap_err() {
        error @ Error::Unreachable { .. } => error.to_string(),
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn kerberos_lasts_through_new_sessions_and_renewed_tickets() {
    let Some(realm) = Realm::enter().await else { return };
    let server = Server::builder().kerberos(&realm.kdc).start().await;
    let proxy = Proxy::start(server.address()).await;
    let stranger = builder(server.connect_string()).namespace("shop").connect().await.unwrap();
    realm.kinit("1h");
    keeps_its_identity(ann(proxy.connect_string()), &proxy, "sasl:ann@ZOOKEEPER.TEST", &stranger).await;
    // Delegating the user's forwardable ticket to the server would take a request for each connection.
    assert_eq!(realm.ticket_requests(), 1, "{}", realm.kdc.output());

    let credentials = Credentials::kerberos_for("zookeeper/_HOST@ZOOKEEPER.TEST");
    let client = builder(proxy.connect_string()).credentials(credentials).namespace("shop");
    let client = client.connect().await.unwrap();
    let guard = take(&mutex(&client)).await;
    realm.kdc.kinit(&["-R"]);
    reconnect(&client, &proxy).await;

    // A connection outlives its ticket. The next one waits for a new ticket.
    realm.let_ticket_expire().await;
    client.get("/private").await.unwrap();
    let mut states = client.state_changes();
    proxy.reset();
    reaches(&mut states, ConnectionState::Suspended).await;
    assert!(refusal(ann(server.connect_string())).await.contains("has expired"));
    assert_eq!(client.state(), ConnectionState::Suspended);
    realm.kinit("1h");
    reaches(&mut states, ConnectionState::Reconnected).await;
    assert!(guard.is_held());
    guard.unlock().await.unwrap();

    // With a keytab, nobody has to run `kinit`.
    realm.let_ticket_expire().await;
    symlink(&realm.keytab, &realm.client_keytab).unwrap();
    proxy.expire_sessions().await;
    reaches(&mut states, ConnectionState::Lost).await;
    reaches(&mut states, ConnectionState::Reconnected).await;
    assert_eq!(client.get("/private").await.unwrap().0, b"mine");
}

#[tokio::test]
async fn a_client_without_a_ticket_stops_at_once_and_says_why() {
    let Some(realm) = Realm::enter().await else { return };
    // No server is needed to find this out.
    let nobody = Port::reserve();
    let hosts = || nobody.address().to_string();
    let cause = refusal(ann(hosts())).await;
    assert!(cause.starts_with("there is no Kerberos ticket; run kinit"), "{cause}");

    realm.let_ticket_expire().await;
    let cause = refusal(ann(hosts())).await;
    assert!(cause.starts_with("the Kerberos ticket has expired; run kinit"), "{cause}");

    realm.kinit("1h");
    let cause = refusal(builder(hosts()).credentials(Credentials::kerberos_for("zk"))).await;
    assert!(
        cause.contains("for zk@127.0.0.1") && cause.contains("not found in Kerberos database"),
        "{cause}"
    );
}

#[tokio::test]
async fn a_kdc_that_is_down_or_frozen_holds_up_only_those_who_need_it() {
    let Some(realm) = Realm::enter().await else { return };
    let server = Server::builder().kerberos(&realm.kdc).start().await;
    let proxy = Proxy::start(server.address()).await;
    let bystander = builder(server.connect_string()).session_timeout(Duration::from_secs(12));
    let bystander = bystander.connect().await.unwrap();
    let guard = take(&mutex(&bystander)).await;

    realm.kinit("1h");
    realm.kdc.pause();
    let hasty = ann(proxy.connect_string()).connection_timeout(Duration::from_millis(600)).start().unwrap();
    for _ in 0..2 {
        let message = timeout_message(ann(proxy.connect_string())).await;
        assert!(message.contains("the Kerberos KDC has not answered"), "{message}");
    }
    bystander.sync().await.unwrap();
    assert!(guard.is_held());
    realm.kdc.resume();
    soon(hasty.connected()).await.unwrap();
    assert!(realm.ticket_requests() <= 3, "a client asked more than once:\n{}", realm.kdc.output());

    // The ticket is in the cache now.
    realm.kdc.pause();
    reconnect(&hasty, &proxy).await;

    // A KDC that is down may come back, so it stops no client.
    realm.kdc.stop();
    let uncached = builder(proxy.connect_string()).credentials(Credentials::kerberos_for("zk"));
    let uncached = uncached.connection_timeout(Duration::from_millis(300)).retry_policy(RetryPolicy::never());
    let uncached = uncached.start().unwrap();
    eventually("the cause is known", async || {
        uncached.exists("/").await.unwrap_err().to_string().contains("the Kerberos KDC cannot be reached")
    })
    .await;
    assert_eq!(uncached.state(), ConnectionState::Connecting);
}
