//! Credentials, certificates and ACLs.

mod acl;
#[cfg(feature = "tls")]
mod authority;
mod digest;
#[cfg(feature = "kerberos")]
mod kerberos;
#[cfg(feature = "sasl")]
mod sasl;
#[cfg(feature = "tls")]
mod tls;

use std::time::Duration;

use zookeeper_recipes::{Client, ClientBuilder, ConnectionState, CreateMode, Error, InterProcessMutex};
use zookeeper_testkit::Proxy;

#[cfg(any(feature = "kerberos", feature = "sasl", feature = "tls"))]
use crate::support::soon;
use crate::support::{Child, reaches, reconnect, role};

const PASSWORD: &str = "hunter2";

/// Checks that a client which reaches its server through `proxy` is known as `identity` on each
/// connection and in each session, and that `stranger` is not.
async fn keeps_its_identity(builder: ClientBuilder, proxy: &Proxy, identity: &str, stranger: &Client) {
    let builder = builder.namespace(stranger.namespace());
    let client = builder.clone().connect().await.unwrap();
    client.create("/private", b"mine", CreateMode::Persistent).await.unwrap();
    let acl = client.acl("/private").await.unwrap();
    assert_eq!(format!("{acl:?}"), format!("[{identity}:ALL]"));
    assert!(matches!(stranger.get("/private").await, Err(Error::NoAuth { .. })));

    let mutex = InterProcessMutex::new(&client, "/lock").unwrap();
    let guard = mutex.lock().await.unwrap();
    reconnect(&client, proxy).await;
    assert!(guard.is_held());
    guard.unlock().await.unwrap();
    assert!(mutex.participants().await.unwrap().is_empty());
    client.close().await;

    let client = builder.session_timeout(Duration::from_secs(3)).connect().await.unwrap();
    let mut states = client.state_changes();
    proxy.refuse();
    proxy.reset();
    reaches(&mut states, ConnectionState::Lost).await;
    proxy.heal();
    reaches(&mut states, ConnectionState::Reconnected).await;
    assert_eq!(client.get("/private").await.unwrap().0, b"mine");
}

/// The cause of the [`Error::AuthFailed`] that stops a client. No timeout is involved.
#[cfg(any(feature = "kerberos", feature = "sasl", feature = "tls"))]
async fn refusal(builder: ClientBuilder) -> String {
    let client = builder.start().unwrap();
    let error = soon(client.connected()).await.unwrap_err();
    assert_eq!(client.state(), ConnectionState::Closed);
    assert_eq!(client.exists("/node").await, Err(error.clone()));
    match error {
        Error::AuthFailed { cause, .. } => cause,
        other => panic!("{other:?}"),
    }
}

/// Everything that is logged, at any level and by any crate, while `work` runs in a process of its own.
/// `None` in the parent, once that process has passed.
async fn logged_by(work: impl Future<Output = ()>) -> Option<String> {
    if role().is_none() {
        Child::start("logger").passes().await;
        return None;
    }
    let log = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE);
    subscriber.with_writer(log.reopen().unwrap()).init();
    work.await;
    let text = std::fs::read_to_string(log).unwrap();
    assert!(text.contains("zookeeper_client") && text.contains("zookeeper_framework"));
    Some(text)
}

/// Whether `text` has the password: as it is, or as `Debug` writes bytes.
fn shows_password(text: &str) -> bool {
    let bytes = format!("{:?}", PASSWORD.as_bytes());
    text.contains(PASSWORD) || text.contains(bytes.trim_matches(['[', ']']))
}
