use std::time::Duration;

use tempfile::NamedTempFile;
use zookeeper_recipes::{ClientBuilder, ConnectionState, Credentials, Error, InterProcessMutex};
use zookeeper_testkit::{Builder, Port, Proxy, Server, eventually};

use super::{PASSWORD, keeps_its_identity, logged_by, reaches, reconnect, refusal, shows_password};
use crate::support::{builder, soon};

/// A server that knows one user.
struct Guarded {
    server: Server,
    jaas: NamedTempFile,
}

impl Guarded {
    async fn start(server: Builder<Server>) -> Self {
        let jaas = NamedTempFile::new().unwrap();
        write_jaas(&jaas, PASSWORD);
        let server = server
            .setting("authProvider.1", "org.apache.zookeeper.server.auth.SASLAuthenticationProvider")
            .property("java.security.auth.login.config", jaas.path().display());
        Self { server: server.start().await, jaas }
    }

    async fn change_password(&self, password: &str) {
        write_jaas(&self.jaas, password);
        self.server.restart().await;
    }
}

fn write_jaas(file: &NamedTempFile, password: &str) {
    let module = "org.apache.zookeeper.server.auth.DigestLoginModule";
    std::fs::write(file, format!("Server {{ {module} required user_ann=\"{password}\"; }};")).unwrap();
}

fn ann(hosts: String, password: &str) -> ClientBuilder {
    builder(hosts).credentials(Credentials::sasl("ann", password))
}

#[tokio::test]
async fn sasl_lasts_through_a_reconnect_and_a_new_session() {
    let Guarded { server, jaas: _jaas } = Guarded::start(Server::builder()).await;
    let proxy = Proxy::start(server.address()).await;
    let stranger = builder(server.connect_string()).namespace("shop").connect().await.unwrap();
    keeps_its_identity(ann(proxy.connect_string(), PASSWORD), &proxy, "sasl:ann", &stranger).await;
}

#[tokio::test]
async fn wrong_or_missing_credentials_stop_a_new_client() {
    let strict = Server::builder().property("zookeeper.sessionRequireClientSASLAuth", true);
    let guarded = Guarded::start(strict).await;
    let hosts = guarded.server.connect_string();
    assert_eq!(refusal(ann(hosts.clone(), "wrong")).await, "the server refused the credentials");
    assert_eq!(refusal(builder(hosts.clone())).await, "the server requires credentials");
    ann(hosts.clone(), PASSWORD).connect().await.unwrap();

    // A server that is down might have said otherwise, so here it takes the timeout.
    let down = Port::reserve();
    let unsure = ann(format!("{hosts},{}", down.address()), "wrong");
    let error = unsure.connection_timeout(Duration::from_secs(5)).connect().await.unwrap_err();
    assert!(matches!(&error, Error::AuthFailed { host, .. } if *host == hosts), "{error}");
}

#[tokio::test]
async fn a_server_without_sasl_is_not_taken_to_have_accepted() {
    let cause = refusal(ann(Server::shared().await.connect_string(), PASSWORD)).await;
    assert_eq!(cause, "the server is not set up for SASL");
}

#[tokio::test]
async fn one_server_that_refuses_does_not_stop_a_client() {
    let guarded = Guarded::start(Server::builder()).await;
    let good = Proxy::start(guarded.server.address()).await;
    let bad = Proxy::start(Server::shared().await.address()).await;
    good.refuse();
    let client = ann(format!("{},{}", good.address(), bad.address()), PASSWORD).start().unwrap();
    eventually("it was refused three times", async || bad.session_ids().len() >= 3).await;
    good.heal();
    soon(client.connected()).await.unwrap();
}

#[tokio::test]
async fn a_running_client_outlasts_a_passing_refusal_and_stops_at_a_lasting_one() {
    let guarded = Guarded::start(Server::builder()).await;
    let proxy = Proxy::start(guarded.server.address()).await;
    let patient = ann(proxy.connect_string(), PASSWORD).connect().await.unwrap();
    let hasty = ann(guarded.server.connect_string(), PASSWORD)
        .session_timeout(Duration::from_secs(2))
        .connection_timeout(Duration::from_secs(2));
    let hasty = hasty.start().unwrap();
    soon(hasty.connected()).await.unwrap();

    guarded.change_password("changed").await;
    reaches(&mut hasty.state_changes(), ConnectionState::Closed).await;
    assert!(matches!(hasty.exists("/node").await, Err(Error::AuthFailed { .. })));
    assert!(!patient.state().is_connected());

    guarded.change_password(PASSWORD).await;
    soon(patient.connected()).await.unwrap();
    InterProcessMutex::new(&patient, "/lock").unwrap().with_lock(|_| async {}).await.unwrap();
}

#[tokio::test]
async fn the_password_reaches_no_log() {
    let work = async {
        let guarded = Guarded::start(Server::builder()).await;
        let proxy = Proxy::start(guarded.server.address()).await;
        reconnect(&ann(proxy.connect_string(), PASSWORD).connect().await.unwrap(), &proxy).await;
        refusal(ann(proxy.connect_string(), &format!("{PASSWORD}!"))).await;
    };
    if let Some(log) = logged_by(work).await {
        assert!(!shows_password(&log), "{log}");
    }
}
