//! What the servers' `jute.maxbuffer` allows.

use super::Settings;
use crate::path::NodePath;
use crate::{Error, Result};

/// The most bytes of paths and data in one request, unless
/// [`jute_maxbuffer`](crate::ClientBuilder::jute_maxbuffer) is set. A little more, and the server closes the
/// connection, which fails every other request in flight and looks like a fault worth retrying.
pub const MAX_REQUEST_BYTES: usize = 1_000_000;

const STOCK_MAXBUFFER: u128 = 0xf_ffff;

/// More than a request takes besides its paths and data.
const REQUEST_OVERHEAD: usize = 256;

impl Settings {
    /// The most bytes of paths and data in one request.
    pub(crate) fn max_request_bytes(&self) -> usize {
        let scaled = self.jute_maxbuffer as u128 * MAX_REQUEST_BYTES as u128 / STOCK_MAXBUFFER;
        (scaled as usize).min(self.jute_maxbuffer.saturating_sub(REQUEST_OVERHEAD))
    }

    pub(crate) fn check_size(&self, path: &NodePath, size: usize) -> Result<()> {
        let limit = self.max_request_bytes();
        if size > limit {
            return Err(Error::TooLarge { path: path.local().into(), size, limit });
        }
        Ok(())
    }

    /// The most that the paths of a session's ephemeral nodes may weigh: seven eighths of the largest
    /// transaction that a server can read, which is twice `jute.maxbuffer`.
    pub(crate) fn max_ephemeral_bytes(&self) -> usize {
        (self.jute_maxbuffer / 4).saturating_mul(7)
    }
}
