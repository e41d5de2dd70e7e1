//! The testkit against real servers, with `zookeeper-client` as the client.

mod ensemble;
mod faults;
mod recording;
mod server;
mod traps;

use std::time::Duration;

use zookeeper_client::{Acls, Client, CreateMode, CreateOptions};
use zookeeper_testkit::{Proxy, Server};

const PERSISTENT: CreateOptions = CreateMode::Persistent.with_acls(Acls::anyone_all());
const EPHEMERAL: CreateOptions = CreateMode::Ephemeral.with_acls(Acls::anyone_all());

async fn connect_for(hosts: &str, session_timeout: Duration) -> Client {
    Client::connector().with_session_timeout(session_timeout).connect(hosts).await.unwrap()
}

async fn connect(hosts: &str) -> Client {
    connect_for(hosts, Duration::from_secs(60)).await
}

async fn exists(client: &Client, path: &str) -> bool {
    client.check_stat(path).await.unwrap().is_some()
}

/// A client behind a proxy, and one that sees the shared server directly.
struct Scene {
    proxy: Proxy,
    client: Client,
    witness: Client,
}

async fn scene() -> Scene {
    let server = Server::shared().await;
    let proxy = Proxy::start(server.address()).await;
    let client = connect(&proxy.connect_string()).await;
    Scene { proxy, client, witness: connect(&server.connect_string()).await }
}
