//! What a [`CreateMode`] means for a node that is kept.

use crate::CreateMode;

/// The mode in which a node comes back. It keeps its name, so it is not numbered again.
pub(super) fn unnumbered(mode: CreateMode) -> CreateMode {
    match mode {
        CreateMode::PersistentSequential => CreateMode::Persistent,
        CreateMode::EphemeralSequential => CreateMode::Ephemeral,
        CreateMode::TtlSequential(ttl) => CreateMode::Ttl(ttl),
        mode => mode,
    }
}

pub(super) fn is_numbered(mode: CreateMode) -> bool {
    unnumbered(mode) != mode
}

pub(super) fn is_ephemeral(mode: CreateMode) -> bool {
    unnumbered(mode) == CreateMode::Ephemeral
}
