//! One process of a service.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::de::DeserializeOwned;
use zookeeper_framework::path;
use zookeeper_framework::unstable::background;

use crate::format::Record;
use crate::uri::UriSpec;
use crate::{Error, Payload, Result, ServiceType, trimmed};

/// Where one process of a service can be called, as Curator's `ServiceInstance`. It is cheap to clone.
///
/// ```
/// use zookeeper_discovery::{Payload, ServiceInstance};
///
/// let instance = ServiceInstance::new("orders", "10.0.0.7", 8080).with_payload(Payload::spring([("zone", "a")]));
/// assert_eq!(instance.uri().unwrap(), "http://10.0.0.7:8080");
/// assert_eq!(instance.payload().metadata("zone"), Some("a"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct ServiceInstance(Arc<Record>);

impl ServiceInstance {
    /// An instance of the service `name` with a random id, in service and without a payload.
    ///
    /// `address` is the host name or IP address by which others reach it. Registering checks the values.
    pub fn new(name: impl AsRef<str>, address: impl ToString, port: u16) -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self::from_record(Record {
            name: trimmed(name.as_ref()).into(),
            id: background::uuid().to_string(),
            address: Some(trimmed(&address.to_string()).trim_matches(['[', ']']).into()),
            port: Some(port),
            ssl_port: None,
            payload: Payload::default(),
            registration_time: now.as_millis() as i64,
            service_type: Some(ServiceType::Dynamic),
            uri_spec: None,
            enabled: None,
            node_name: None,
        })
    }

    /// Sets the id, which becomes the node's name. No two instances of a service can have the same.
    pub fn with_id(self, id: impl AsRef<str>) -> Self {
        self.edit(|record| (record.id, record.node_name) = (trimmed(id.as_ref()).into(), None))
    }

    /// Sets the port for TLS, which makes the [`uri`](Self::uri) an `https` one.
    pub fn with_ssl_port(self, port: u16) -> Self {
        self.edit(|record| {
            // The usual template names the port, so it is made anew.
            if record.uri_spec == UriSpec::usual(record) {
                record.uri_spec = None;
            }
            record.ssl_port = Some(port);
        })
    }

    /// Sets the payload.
    pub fn with_payload(self, payload: impl Into<Payload>) -> Self {
        self.edit(|record| record.payload = payload.into())
    }

    /// Sets the template of the [`uri`](Self::uri), such as `grpc://{address}:{port}`. Its variables are
    /// Curator's: `scheme`, `name`, `id`, `address`, `port`, `ssl-port`, `registration-time-utc` and
    /// `service-type`.
    ///
    /// # Errors
    /// [`Error::InvalidSetting`] if its braces do not match.
    pub fn with_uri_template(self, template: &str) -> Result<Self> {
        let spec = UriSpec::parse(trimmed(template))?;
        Ok(self.edit(|record| record.uri_spec = Some(spec)))
    }

    /// Says whether callers should use it, in Curator's `enabled` and in the status of a
    /// [Spring payload](Payload::spring). Spring Cloud's callers look only at the latter.
    pub fn with_in_service(self, in_service: bool) -> Self {
        self.edit(|record| {
            record.enabled = (!in_service).then_some(false);
            record.payload.set_status(in_service);
        })
    }

    /// The service's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Its id.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// The name of its node, which is unique in the service. It is the id, except that a
    /// [sequential](ServiceType::DynamicSequential) instance has a number after it.
    pub fn node_name(&self) -> &str {
        self.0.node_name.as_ref().unwrap_or(&self.0.id)
    }

    /// Its host name or IP address. Java may register an instance without one.
    pub fn address(&self) -> Option<&str> {
        self.0.address.as_deref()
    }

    /// Its port. Java may register an instance without one.
    pub fn port(&self) -> Option<u16> {
        self.0.port
    }

    /// Its port for TLS.
    pub fn ssl_port(&self) -> Option<u16> {
        self.0.ssl_port
    }

    /// Its URI, such as `http://10.0.0.7:8080`, unless it has neither a template nor an address.
    pub fn uri(&self) -> Option<String> {
        match &self.0.uri_spec {
            Some(spec) => Some(spec.build(&self.0)),
            None => Some(UriSpec::usual(&self.0)?.build(&self.0)),
        }
    }

    /// Its payload, raw.
    pub fn payload(&self) -> &Payload {
        &self.0.payload
    }

    /// Its payload as a `T`, which need have no field for the Java class. Ask for an `Option` if there
    /// may be no payload.
    ///
    /// # Errors
    /// [`Error::InvalidData`], whose path is the node's below the base.
    pub fn payload_as<T: DeserializeOwned>(&self) -> Result<T> {
        self.0.payload.parse().map_err(|error| Error::InvalidData {
            path: path::join(self.name(), self.node_name()),
            reason: format!("the payload is not a {}: {error}", std::any::type_name::<T>()),
            source: Some(error.into()),
        })
    }

    /// Whether callers should use it: it is enabled, and a Spring payload has no status but `UP`.
    pub fn is_in_service(&self) -> bool {
        self.0.enabled != Some(false) && self.0.payload.is_up()
    }

    /// When it was made, by its own clock.
    pub fn registration_time(&self) -> SystemTime {
        let since = Duration::from_millis(self.0.registration_time.try_into().unwrap_or(0));
        UNIX_EPOCH.checked_add(since).unwrap_or(UNIX_EPOCH)
    }

    /// How long its node lives.
    pub fn service_type(&self) -> ServiceType {
        self.0.service_type.unwrap_or(ServiceType::Dynamic)
    }

    pub(crate) fn from_record(record: Record) -> Self {
        Self(Arc::new(record))
    }

    pub(crate) fn record(&self) -> &Record {
        &self.0
    }

    fn edit(mut self, change: impl FnOnce(&mut Record)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }
}
