//! The ephemeral nodes that one session has, or may have.

#[derive(Default)]
pub(crate) struct Ledger {}
