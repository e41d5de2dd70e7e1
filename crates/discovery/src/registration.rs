//! An instance that this process keeps registered.

use tokio::sync::Mutex;
use zookeeper_framework::path;
use zookeeper_recipes::PersistentNode;

use crate::format::Record;
use crate::{Client, Result, ServiceInstance, invalid};

/// Keeps an instance registered until it is dropped. After a new session or a deletion, the node comes
/// back with the latest update.
///
/// ```no_run
/// # use zookeeper_discovery::{Payload, Result, ServiceDiscovery, ServiceInstance};
/// # async fn example(discovery: ServiceDiscovery) -> Result<()> {
/// let registration = discovery.register(ServiceInstance::new("orders", "10.0.0.7", 8080)).await?;
/// registration.update(|instance| instance.with_payload(Payload::spring([("zone", "b")]))).await?;
/// registration.set_in_service(false).await?;
/// registration.deregister().await?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "the instance is deregistered when this is dropped"]
pub struct Registration {
    node: PersistentNode,
    /// Updates take turns, so that one never undoes another.
    updating: Mutex<()>,
}

impl Registration {
    pub(crate) fn start(client: &Client, directory: &str, instance: &ServiceInstance) -> Result<Self> {
        let data = instance.record().encode()?;
        let node = PersistentNode::start(client, &path::join(directory, instance.id()), &data)?;
        Ok(Self { node, updating: Mutex::new(()) })
    }

    /// Waits until the node exists, through any outage. It is cancel safe.
    ///
    /// # Errors
    /// The instance is no longer kept registered: the client is closed, or the server refuses the node.
    pub async fn registered(&self) -> Result<()> {
        self.node.created().await
    }

    /// The instance as it was last set here. It does no I/O.
    pub fn instance(&self) -> ServiceInstance {
        let record = Record::decode(&self.node.data()).expect("`encode` has checked that it can be read");
        ServiceInstance::from_record(record)
    }

    /// Replaces the instance with what `change` makes of it, and waits until the node has that.
    ///
    /// # Errors
    /// [`Error::InvalidSetting`](crate::Error::InvalidSetting), also for another name or id, and
    /// [`Error::TooLarge`](crate::Error::TooLarge) change nothing. After
    /// [`Error::ConnectionLoss`](crate::Error::ConnectionLoss) the write goes on in the background.
    /// Otherwise as [`registered`](Self::registered).
    ///
    /// # Cancel safety
    /// Once `change` has been called, the write goes on in the background.
    pub async fn update(&self, change: impl FnOnce(ServiceInstance) -> ServiceInstance) -> Result<()> {
        let _turn = self.updating.lock().await;
        let old = self.instance();
        let new = change(old.clone());
        if (new.name(), new.id()) != (old.name(), old.id()) {
            let reason = format!(
                "an update must keep the name {:?} and the id {:?}; register another instance instead",
                old.name(),
                old.id()
            );
            return Err(invalid("service instance", reason));
        }
        self.node.set_data(&new.record().encode()?).await
    }

    /// Takes the instance out of service, or puts it back. It stays registered. This is an
    /// [`update`](Self::update) with [`ServiceInstance::with_in_service`].
    pub async fn set_in_service(&self, in_service: bool) -> Result<()> {
        self.update(|instance| instance.with_in_service(in_service)).await
    }

    /// The node's path, without the namespace.
    pub fn path(&self) -> &str {
        self.node.path()
    }

    /// Deregisters, and waits until the node is gone. Dropping does the same in the background.
    ///
    /// # Errors
    /// As [`PersistentNode::close`].
    pub async fn deregister(self) -> Result<()> {
        self.node.close().await
    }
}
