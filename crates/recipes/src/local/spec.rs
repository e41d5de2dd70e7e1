//! Which lock a handle stands for, and how it asks for it.

use std::sync::Arc;

use super::lock::LocalLock;
use super::state::Reuse;
use crate::Client;
use crate::queue::Mode;

/// A handle shares this with its clones, its requests and its holds.
#[derive(Clone)]
pub(crate) struct Spec {
    pub(super) lock: Arc<LocalLock>,
    pub(crate) client: Client,
    pub(crate) path: String,
    pub(crate) mode: Mode,
    pub(crate) reuse: Reuse,
    pub(crate) data: Arc<[u8]>,
    /// A leader's term has no end to wait for, so a closing client ends it at once.
    pub(crate) is_leadership: bool,
    /// Whether it is one of a multi-lock's, whose namespaces differ.
    pub(crate) spans_namespaces: bool,
}
