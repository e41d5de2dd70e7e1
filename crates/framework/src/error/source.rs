//! The error behind one of ours, in a form that can be cloned and compared.

use std::error::Error;
use std::ops::Deref;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

/// The I/O, TLS or parse error behind an [`Error`](crate::Error), whose `source()` gives it with its own type.
///
/// Two are equal if their messages are.
#[derive(Clone, Debug)]
pub struct ErrorSource(Arc<dyn Error + Send + Sync>);

impl<E: Error + Send + Sync + 'static> From<E> for ErrorSource {
    fn from(error: E) -> Self {
        Self(Arc::new(error))
    }
}

impl Deref for ErrorSource {
    type Target = dyn Error + Send + Sync;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl PartialEq for ErrorSource {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_string() == other.0.to_string()
    }
}

impl Eq for ErrorSource {}

// It is only ever read, so a panic cannot leave it half changed.
impl UnwindSafe for ErrorSource {}
impl RefUnwindSafe for ErrorSource {}
