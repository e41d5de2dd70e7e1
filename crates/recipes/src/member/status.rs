//! What a persistent node's handle and its task tell each other.

use std::sync::Arc;

use crate::{Error, Result};

/// The data, numbered by how many times it has been set.
#[derive(Clone)]
pub(super) struct Edition {
    pub(super) number: u64,
    pub(super) data: Arc<[u8]>,
    /// Whether the edition before had the same data. The node is then written only if it has other data.
    pub(super) is_repeat: bool,
}

#[derive(Debug)]
pub(super) enum Status {
    Unsure,
    /// The node that `czxid` created is ours, and was given this edition.
    Present {
        czxid: i64,
        edition: u64,
    },
    Failed(Error),
    /// The last word, after a failure or once the handle has gone.
    Withdrawn {
        result: Result<()>,
        failure: Option<Error>,
    },
}

impl Status {
    /// Why the node is no longer kept.
    pub(super) fn failure(&self) -> Option<Error> {
        match self {
            Self::Failed(error) => Some(error.clone()),
            Self::Withdrawn { failure, .. } => failure.clone(),
            Self::Unsure | Self::Present { .. } => None,
        }
    }
}
