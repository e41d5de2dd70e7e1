//! Kerberos is set up through a process's environment, so each test runs in a process of its own.

use std::io;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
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

#[tokio::test]
async fn a_ticket_that_expires_while_the_kdc_is_down_stops_no_client() {
    let Some(realm) = Realm::enter().await else { return };
    let server = Server::builder().kerberos(&realm.kdc).start().await;
    let proxy = Proxy::start(server.address()).await;
    let hasty = ann(proxy.connect_string()).retry_policy(RetryPolicy::never());
    let hasty = hasty.session_timeout(Duration::from_secs(2)).connection_timeout(Duration::from_secs(1));
    realm.kinit("1h");
    let running = hasty.clone().start().unwrap();
    soon(running.connected()).await.unwrap();

    // Whatever runs `kinit` for it cannot do so now. Refusals by servers would stop it in three seconds.
    realm.let_ticket_expire().await;
    realm.kdc.stop();
    proxy.reset();
    tokio::time::sleep(Duration::from_secs(3)).await;
    let error = running.exists("/").await.unwrap_err().to_string();
    assert!(error.contains("the Kerberos ticket has expired; run kinit"), "{error}");
    assert_ne!(running.state(), ConnectionState::Closed);

    // With a keytab, GSSAPI reports the expired ticket, and hides that it could not reach the KDC.
    symlink(&realm.keytab, &realm.client_keytab).unwrap();
    let new = hasty.clone().start().unwrap();
    let error = new.exists("/").await.unwrap_err().to_string();
    assert!(error.contains("the KDC is down"), "{error}");

    // With an empty cache it says so.
    std::fs::remove_file(realm.kdc.cache_file()).unwrap();
    let message = timeout_message(hasty).await;
    assert!(message.contains("the Kerberos KDC cannot be reached"), "{message}");

    realm.kdc.restart().await;
    for client in [running, new] {
        soon(client.connected()).await.unwrap();
    }
}

#[tokio::test]
async fn a_server_that_does_not_prove_who_it_is_is_refused() {
    let Some(realm) = Realm::enter().await else { return };
    realm.kinit("1h");
    for (token, cause) in [(None, "did not prove who it is"), (Some(&b"nonsense"[..]), "exchange failed")] {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let client = ann(listener.local_addr().unwrap().to_string());
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(pretend_to_be_a_server(socket, token));
            }
        });
        let refusal = refusal(client).await;
        assert!(refusal.contains(cause), "{refusal}");
    }
}

/// Has no key. It grants a session, answers a ticket with `token`, and says that every node exists.
async fn pretend_to_be_a_server(mut socket: TcpStream, token: Option<&[u8]>) -> io::Result<()> {
    const PING: i32 = 11;
    const SASL: i32 = 102;
    const NODE_EXISTS: i32 = -110;
    let numbers =
        |numbers: &[i32]| numbers.iter().flat_map(|number| number.to_be_bytes()).collect::<Vec<_>>();
    let mut is_first = true;
    loop {
        let mut request = vec![0; socket.read_u32().await? as usize];
        socket.read_exact(&mut request).await?;
        let mut header = &request[..];
        let (xid, op) = (header.read_i32().await?, header.read_i32().await?);
        let reply = match (op, token) {
            // The protocol, the timeout, the session's id, its password, and "not read-only".
            _ if std::mem::take(&mut is_first) => [numbers(&[0, 30_000, 0, 1, 16]), vec![0; 17]].concat(),
            (SASL, None) => numbers(&[xid, 0, 0, 0, -1]),
            (SASL, Some(token)) => [&numbers(&[xid, 0, 0, 0, token.len() as i32]), token].concat(),
            (PING, _) => numbers(&[xid, 0, 0, 0]),
            _ => numbers(&[xid, 0, 0, NODE_EXISTS]),
        };
        socket.write_all(&[numbers(&[reply.len() as i32]), reply].concat()).await?;
    }
}
