//! A serde value that every process has a local copy of.

use std::fmt;
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{SharedValue, Versioned};
use crate::{Changes, Client, Error, Result};

/// A watched `T`: a [`SharedValue`] of JSON, which an operator can edit by hand. It needs the feature `json`.
///
/// Data that is not a `T` gives [`Error::InvalidData`] for that reading, and the next good value still arrives.
/// A value that could not be read back, such as a NaN, is refused with [`Error::InvalidSetting`].
///
/// ```no_run
/// # use zookeeper_recipes::{Client, Result, SharedJson};
/// #[derive(Default, serde::Serialize, serde::Deserialize)]
/// struct Limits {
///     orders_per_second: u32,
/// }
///
/// # async fn example(client: Client) -> Result<()> {
/// let limits = SharedJson::open(&client, "/config/limits", &Limits::default()).await?;
/// limits.set(&Limits { orders_per_second: 40 }).await?;
/// println!("{} orders a second", limits.get()?.value.orders_per_second);
/// # Ok(()) }
/// ```
pub struct SharedJson<T>(SharedValue, PhantomData<fn(T) -> T>);

impl<T: Serialize + DeserializeOwned> SharedJson<T> {
    /// As [`SharedValue::open`]. It succeeds whatever the node has.
    pub async fn open(client: &Client, path: &str, seed: &T) -> Result<Self> {
        Ok(Self(SharedValue::open(client, path, &encode(path, seed)?).await?, PhantomData))
    }

    /// As [`SharedValue::get`]. Each call parses the local copy.
    pub fn get(&self) -> Result<Versioned<T>> {
        self.0.get()?.decode(self.path(), decode)
    }

    /// As [`SharedValue::changes`]. A write that is not a `T` gives one [`Error::InvalidData`], and the stream
    /// goes on.
    pub fn changes(&self) -> Changes<Result<Versioned<T>>>
    where
        T: 'static,
    {
        self.0.changes_as(decode)
    }

    /// As [`SharedValue::set`].
    pub async fn set(&self, value: &T) -> Result<()> {
        self.0.set(&encode(self.path(), value)?).await
    }

    /// As [`SharedValue::try_set`].
    pub async fn try_set(&self, seen: &Versioned<T>, value: &T) -> Result<bool> {
        self.0.try_set_at(seen.stamp, &encode(self.path(), value)?).await
    }

    /// The value's path, without the namespace.
    pub fn path(&self) -> &str {
        self.0.path()
    }
}

fn encode<T: Serialize + DeserializeOwned>(path: &str, value: &T) -> Result<Vec<u8>> {
    let readable = |json: Vec<u8>| serde_json::from_slice::<T>(&json).map(|_| json);
    serde_json::to_vec(value).and_then(readable).map_err(|error| Error::InvalidSetting {
        setting: "shared value",
        reason: format!("the value for {path:?} cannot be written as JSON and read back: {error}"),
        source: Some(error.into()),
    })
}

fn decode<T: DeserializeOwned>(path: &str, bytes: Vec<u8>) -> Result<T> {
    // Some editors begin a file with a byte order mark.
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    serde_json::from_slice(json).map_err(|error| Error::InvalidData {
        path: path.into(),
        reason: error.to_string(),
        source: Some(error.into()),
    })
}

impl<T> Clone for SharedJson<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<T> fmt::Debug for SharedJson<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SharedJson").field(&self.0.path()).finish()
    }
}
