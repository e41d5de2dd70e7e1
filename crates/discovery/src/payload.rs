//! What an instance says about itself besides its address.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Result, invalid};

/// The field in which Jackson names a value's Java class.
const CLASS: &str = "@class";
const SPRING_CLASS: &str = "org.springframework.cloud.zookeeper.discovery.ZookeeperInstance";
const SPRING_STATUS: &str = "instance_status";

/// An instance's own data, as JSON. The default is null, which every reader accepts.
///
/// Java reads all instances of a service as one class, and fails on any other. So give all of them the
/// same kind of payload.
///
/// ```
/// use zookeeper_discovery::Payload;
///
/// #[derive(serde::Serialize)]
/// struct Details {
///     weight: u32,
/// }
///
/// let for_rust = Payload::new(&Details { weight: 3 })?;
/// let for_curator = Payload::java("com.example.Details", &Details { weight: 3 })?;
/// let for_spring = Payload::spring([("weight", "3")]);
/// let raw = Payload::from(serde_json::json!({ "weight": 3 }));
/// assert_eq!(raw, for_rust);
/// # Ok::<(), zookeeper_discovery::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Payload(Value);

impl Payload {
    /// `value` as JSON. Java reads a struct as a `Map`.
    ///
    /// # Errors
    /// [`Error::InvalidSetting`](crate::Error::InvalidSetting) if JSON cannot express it.
    pub fn new(value: &(impl Serialize + ?Sized)) -> Result<Self> {
        serde_json::to_value(value).map(Self).map_err(crate::invalid_payload)
    }

    /// `value` as JSON that Java reads as an object of `class`, such as `com.example.Details`.
    ///
    /// # Errors
    /// [`Error::InvalidSetting`](crate::Error::InvalidSetting) unless it is a struct or a map.
    pub fn java(class: &str, value: &(impl Serialize + ?Sized)) -> Result<Self> {
        let Self(Value::Object(mut fields)) = Self::new(value)? else {
            return Err(invalid("payload", "only a struct or a map can have a Java class"));
        };
        fields.insert(CLASS.into(), crate::trimmed(class).into());
        Ok(Self(fields.into()))
    }

    /// Spring Cloud's `ZookeeperInstance` with this metadata. Its id and name are set at registration.
    pub fn spring(metadata: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        let entries = metadata.into_iter().map(|(key, value)| (key.into(), Value::String(value.into())));
        let mut metadata: Map<_, _> = entries.collect();
        metadata.entry(SPRING_STATUS).or_insert("UP".into());
        Self(json!({ CLASS: SPRING_CLASS, "metadata": metadata }))
    }

    /// The JSON as it is in the node.
    pub fn json(&self) -> &Value {
        &self.0
    }

    /// The Java class that it names.
    pub fn class(&self) -> Option<&str> {
        self.0[CLASS].as_str()
    }

    /// An entry of Spring Cloud's metadata.
    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.0["metadata"][key].as_str().filter(|_| self.is_spring())
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        let mut json = self.0.clone();
        if let Some(fields) = json.as_object_mut() {
            fields.remove(CLASS);
        }
        // A type that has a field for the class needs it left in.
        T::deserialize(json).or_else(|error| T::deserialize(&self.0).map_err(|_| error))
    }

    /// Whether Spring Cloud's load balancer would use the instance.
    pub(crate) fn is_up(&self) -> bool {
        let is_up = |status: &str| status.trim().is_empty() || status.eq_ignore_ascii_case("UP");
        self.metadata(SPRING_STATUS).is_none_or(is_up)
    }

    /// Sets the status in a Spring payload, and leaves any other alone.
    pub(crate) fn set_status(&mut self, is_up: bool) {
        if self.is_spring() {
            let mut metadata = self.0["metadata"].as_object().cloned().unwrap_or_default();
            metadata.insert(SPRING_STATUS.into(), if is_up { "UP" } else { "OUT_OF_SERVICE" }.into());
            self.0["metadata"] = metadata.into();
        }
    }

    /// Sets the name and id in a Spring payload, and leaves any other alone.
    pub(crate) fn identify(&mut self, name: &str, id: &str) {
        if self.is_spring() {
            self.0["name"] = name.into();
            self.0["id"] = id.into();
        }
    }

    fn is_spring(&self) -> bool {
        self.class() == Some(SPRING_CLASS)
    }
}

impl From<Value> for Payload {
    fn from(json: Value) -> Self {
        Self(json)
    }
}
