//! Values and counters that processes share.

mod atomic;
mod change;
mod combiner;
mod count;
#[cfg(feature = "json")]
mod json;
mod shared;
mod write;

pub use self::atomic::DistributedAtomicLong;
pub use self::change::AtomicChange;
pub use self::count::SharedCount;
#[cfg(feature = "json")]
pub use self::json::SharedJson;
pub use self::shared::{SharedValue, Versioned};
use crate::{Error, Result};

/// The bytes of the number that the node at `path` should have.
fn number_bytes<const N: usize>(path: &str, data: &[u8]) -> Result<[u8; N]> {
    data.try_into().map_err(|_| Error::InvalidData {
        path: path.into(),
        reason: format!("it has {} bytes, and the number takes {N}", data.len()),
        source: None,
    })
}
