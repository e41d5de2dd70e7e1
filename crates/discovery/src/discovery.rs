//! The directory of services under one base path.

use std::fmt;

use zookeeper_framework::path;
use zookeeper_framework::unstable::RecipeSupport;

use crate::{Client, Error, Registration, Result, ServiceInstance, ServiceWatch, invalid, trimmed};

/// Registers and finds services, as Curator's `ServiceDiscovery`. Each instance is the node
/// `<base>/<name>/<id>`.
///
/// It is cheap to clone, and need not outlive the registrations and watches that it makes.
#[derive(Clone)]
pub struct ServiceDiscovery {
    client: Client,
    base: String,
}

impl ServiceDiscovery {
    /// The services under `base`, which need not exist. Spring Cloud's is `/services`. It does no I/O.
    ///
    /// # Errors
    /// [`Error::InvalidPath`].
    pub fn new(client: &Client, base: &str) -> Result<Self> {
        let base = trimmed(base);
        path::validate(base)?;
        Ok(Self { client: client.clone(), base: base.into() })
    }

    /// Registers `instance` until the [`Registration`] is dropped, and waits until its node exists.
    ///
    /// If another session has a node with the same name and id, this waits for that node to go.
    ///
    /// # Errors
    /// Those of [`register_in_background`](Self::register_in_background), a refusal such as
    /// [`Error::NoAuth`], and [`Error::ConnectionLoss`] once an outage outlasts the retry policy.
    ///
    /// # Cancel safety
    /// A call that fails or is cancelled leaves no node.
    pub async fn register(&self, instance: ServiceInstance) -> Result<Registration> {
        let registration = self.register_in_background(instance)?;
        self.under_policy(registration.path(), registration.registered()).await?;
        Ok(registration)
    }

    /// As [`register`](Self::register), but returns at once, for a service that must start while ZooKeeper
    /// is down. [`Registration::registered`] waits for the node.
    ///
    /// # Errors
    /// [`Error::InvalidSetting`] for an instance that others could not read or call, such as one at
    /// `0.0.0.0`; [`Error::InvalidPath`] and [`Error::TooLarge`].
    pub fn register_in_background(&self, instance: ServiceInstance) -> Result<Registration> {
        Registration::start(&self.client, &self.directory(instance.name())?, &instance)
    }

    /// Loads a local copy of the service `name`, which need have no instances yet. It is cancel safe.
    ///
    /// Each call loads a copy of its own, so watch a service once and clone the [`ServiceWatch`].
    ///
    /// # Errors
    /// [`Error::InvalidSetting`] and [`Error::InvalidPath`] for the name, a refusal such as
    /// [`Error::NoAuth`], and [`Error::ConnectionLoss`] once an outage outlasts the retry policy.
    pub async fn watch(&self, name: &str) -> Result<ServiceWatch> {
        let directory = self.directory(name)?;
        self.under_policy(&directory, ServiceWatch::load(&self.client, &directory)).await
    }

    /// The names of the services, in order. A name stays for a while after its last instance has gone.
    ///
    /// # Errors
    /// Those of [`Client::children`], except that a missing base has no names.
    pub async fn names(&self) -> Result<Vec<String>> {
        let mut names = match self.client.children(&self.base).await {
            Err(Error::NoNode { .. }) => Vec::new(),
            names => names?,
        };
        names.sort_unstable();
        Ok(names)
    }

    /// The base path, without the namespace.
    pub fn path(&self) -> &str {
        &self.base
    }

    /// The parent of a service's instances. As in Curator, a name may be a path such as `/eu/orders`.
    fn directory(&self, name: &str) -> Result<String> {
        let name = trimmed(name).trim_matches('/');
        if name.is_empty() {
            return Err(invalid("service name", "it is empty"));
        }
        let directory = path::join(&self.base, name);
        path::validate(&directory)?;
        Ok(directory)
    }

    async fn under_policy<T>(&self, path: &str, wait: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            result = wait => result,
            error = self.client.gives_up(path) => Err(error),
        }
    }
}

impl fmt::Debug for ServiceDiscovery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ServiceDiscovery").field(&self.base).finish()
    }
}
