//! What the tests share.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::Value;
use zookeeper_discovery::{Client, ServiceDiscovery, ServiceInstance, ServiceWatch};
use zookeeper_recipes::{ClientBuilder, CreateMode, RetryPolicy};
use zookeeper_testkit::{Proxy, Server, eventually};

/// A namespace that no other test uses.
pub(crate) struct World {
    pub(crate) server: &'static Server,
    pub(crate) namespace: String,
    pub(crate) client: Client,
    pub(crate) discovery: ServiceDiscovery,
}

impl World {
    pub(crate) async fn new() -> Self {
        static WORLDS: AtomicUsize = AtomicUsize::new(0);
        let server = Server::shared().await;
        let namespace = format!("world-{}-", WORLDS.fetch_add(1, Ordering::Relaxed));
        let client = builder(server.connect_string(), &namespace).connect().await.unwrap();
        Self { server, namespace, discovery: services(&client), client }
    }

    /// Another process, behind a proxy. Its calls give up soon in an outage.
    pub(crate) async fn proxied(&self) -> (Client, Proxy) {
        let proxy = Proxy::start(self.server.address()).await;
        let builder = builder(proxy.connect_string(), &self.namespace);
        let client = builder.retry_policy(RetryPolicy::never()).connection_timeout(Duration::from_secs(2));
        let client = client.start().unwrap();
        soon(client.connected()).await.unwrap();
        (client, proxy)
    }

    /// Creates a node under the service `orders`.
    pub(crate) async fn put(&self, name: &str, data: impl ToString) {
        let (path, mode) = (format!("/services/orders/{name}"), CreateMode::Persistent.with_parents());
        self.client.create(&path, data.to_string().as_bytes(), mode).await.unwrap();
    }

    /// The data of a node under the service `orders`, or null if there is none.
    pub(crate) async fn json(&self, name: &str) -> Value {
        let node = self.client.get(&format!("/services/orders/{name}")).await;
        node.map_or(Value::Null, |(data, _)| serde_json::from_slice(&data).unwrap())
    }
}

pub(crate) fn builder(hosts: String, namespace: &str) -> ClientBuilder {
    let minute = Duration::from_secs(60);
    Client::builder(hosts).namespace(namespace).session_timeout(minute).connection_timeout(minute)
}

pub(crate) fn services(client: &Client) -> ServiceDiscovery {
    ServiceDiscovery::new(client, "/services").unwrap()
}

pub(crate) fn orders(id: &str) -> ServiceInstance {
    ServiceInstance::new("orders", "127.0.0.1", 8080).with_id(id)
}

pub(crate) fn ids(instances: &[ServiceInstance]) -> Vec<&str> {
    instances.iter().map(ServiceInstance::id).collect()
}

pub(crate) async fn await_ids(watch: &ServiceWatch, expected: &[&str]) {
    eventually(&format!("the instances are {expected:?}"), async || ids(&watch.instances()) == expected)
        .await;
}

/// Acts like a server that is down, until `heal`.
pub(crate) async fn cut_off(client: &Client, proxy: &Proxy) {
    proxy.refuse();
    proxy.reset();
    eventually("the client notices", async || !client.state().is_connected()).await;
}

/// Awaits what should happen, and fails rather than hangs if it does not.
pub(crate) async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), future).await.expect("still waiting after a minute")
}
