//! Leader election: a lock whose node carries the candidate's id.

mod latch;
mod observer;
mod selector;
#[expect(unsafe_code)]
mod sendable;

pub use self::latch::LeaderLatch;
pub use self::observer::LeaderObserver;
pub use self::selector::LeaderSelector;
use crate::local::Handle;
use crate::queue::Mode;
use crate::{Client, Error, Result};

/// The longest id of a candidate, in bytes.
const MAX_ID_BYTES: usize = 64 * 1024;

/// A candidate never shares its node, since the node names it.
fn candidate(client: &Client, path: &str, mode: Mode, id: &str) -> Result<Handle> {
    if id.len() > MAX_ID_BYTES {
        return Err(Error::TooLarge { path: path.into(), size: id.len(), limit: MAX_ID_BYTES });
    }
    Ok(Handle::new(client, path, mode)?.with(|spec| {
        (spec.reuse, spec.data, spec.is_leadership) = (Default::default(), id.as_bytes().into(), true);
    }))
}
