//! Turns a panic on the library's thread, which no caller would see, into an error.

use std::any::Any;
use std::panic::AssertUnwindSafe;

use futures_util::{FutureExt, TryFutureExt};

use crate::{Error, Result};

/// Runs `work`. A task that others wait for runs its work through this, and hands them the error.
///
/// # Errors
/// [`Error::Panicked`]. The work has been dropped by then, and what it shared may be half updated.
pub fn catch_panic<T>(work: impl Future<Output = T>) -> impl Future<Output = Result<T>> {
    AssertUnwindSafe(work).catch_unwind().map_err(|panic| Error::Panicked { message: message(&*panic) })
}

fn message(panic: &dyn Any) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
    text.unwrap_or("it gave no message").into()
}
