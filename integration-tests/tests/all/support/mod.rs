//! What the tests share.

mod child;
mod logs;
pub(crate) mod stage;

use std::time::Duration;

use zookeeper_recipes::{Client, ClientBuilder, ConnectionState, Error, StateChanges};
use zookeeper_testkit::{Proxy, Server, eventually};

pub(crate) use self::child::{Child, role};
pub(crate) use self::logs::logs;

/// A namespace that no other test uses, on a server.
pub(crate) struct World {
    pub(crate) server: &'static Server,
    pub(crate) namespace: String,
    /// A client with no proxy, for looking at what the others have done.
    pub(crate) witness: Client,
}

impl World {
    /// On the server that all tests share.
    pub(crate) async fn new() -> Self {
        let (server, namespace) = (Server::shared().await, uuid::Uuid::new_v4().simple().to_string());
        let witness = builder(server.connect_string()).namespace(&namespace).connect().await.unwrap();
        Self { server, namespace, witness }
    }

    /// A client with a session of its own, as another process would have.
    pub(crate) async fn client(&self) -> Client {
        builder(self.server.connect_string()).namespace(&self.namespace).connect().await.unwrap()
    }

    /// A client behind a proxy of its own.
    pub(crate) async fn proxied(&self) -> (Client, Proxy) {
        self.proxied_with(|builder| builder).await
    }

    pub(crate) async fn proxied_with(
        &self,
        configure: impl FnOnce(ClientBuilder) -> ClientBuilder,
    ) -> (Client, Proxy) {
        let proxy = Proxy::start(self.server.address()).await;
        (
            configure(builder(proxy.connect_string()).namespace(&self.namespace)).connect().await.unwrap(),
            proxy,
        )
    }

    /// The names of the children of `path`. A missing node has none.
    pub(crate) async fn nodes(&self, path: &str) -> Vec<String> {
        match self.witness.children(path).await {
            Err(Error::NoNode { .. }) => Vec::new(),
            names => names.unwrap(),
        }
    }

    /// Waits until `path` has `count` children.
    pub(crate) async fn await_nodes(&self, path: &str, count: usize) {
        eventually(&format!("{path} has {count} children"), async || self.nodes(path).await.len() == count)
            .await;
    }
}

/// Settings under which a busy machine does not look like an outage.
pub(crate) fn builder(connect_string: String) -> ClientBuilder {
    Client::builder(connect_string)
        .session_timeout(Duration::from_secs(60))
        .connection_timeout(Duration::from_secs(60))
}

/// Awaits what should happen, and fails rather than hangs if it does not.
pub(crate) async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), future).await.expect("still waiting after a minute")
}

pub(crate) async fn reaches(states: &mut StateChanges, wanted: ConnectionState) {
    while soon(states.next()).await.expect("the client has stopped") != wanted {}
}

/// Drops the client's connection, and waits for the next.
pub(crate) async fn reconnect(client: &Client, proxy: &Proxy) {
    let mut states = client.state_changes();
    proxy.reset();
    reaches(&mut states, ConnectionState::Suspended).await;
    reaches(&mut states, ConnectionState::Reconnected).await;
}

/// Reads the result of a call that may not get in. Any error but the one asked about fails the test.
pub(crate) trait Attempt {
    fn is_busy(&self) -> bool;
    fn timed_out(&self) -> bool;
}

impl<T> Attempt for zookeeper_recipes::Result<T> {
    #[track_caller]
    fn is_busy(&self) -> bool {
        self.as_ref().is_err_and(|error| matches!(error, Error::Busy { .. }) || panic!("{error}"))
    }

    #[track_caller]
    fn timed_out(&self) -> bool {
        self.as_ref().is_err_and(|error| matches!(error, Error::Timeout { .. }) || panic!("{error}"))
    }
}
