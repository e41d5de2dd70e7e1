//! Keeping one rayon job out of another's hold.
//!
//! A worker that waits for a parallel call runs other jobs meanwhile, on the same stack. Nothing tells such a job
//! from a nested call, so on a worker the thread is no proof of being the holder. Only `&mut` of a handle is.

use crate::local::{Handle, Limit};
use crate::queue::Mode;
use crate::{Error, Result};

/// Fails if the caller is a rayon worker and would re-enter an exclusive hold, other than through the `acquired`
/// holds of its own handle. Waiting would not help, since the holder is further down the same stack.
pub(super) fn check(handles: &[Handle], acquired: usize, limit: Limit) -> Result<()> {
    if rayon_core::current_thread_index().is_none() {
        return Ok(());
    }
    let Some(held) = handles.iter().find(|handle| exclusive_holds(handle) > acquired) else { return Ok(()) };
    let path = held.spec.path.clone();
    Err(match limit {
        Limit::Try => Error::Busy { path },
        Limit::Zero => Error::Timeout { path },
        Limit::Until(_) | Limit::None => Error::InvalidSetting {
            setting: "re-entry",
            reason: format!(
                "this rayon worker holds {path:?} already, perhaps for another job that is waiting for a parallel \
                 call. In a rayon job, nest by passing down the handle that called `acquire`, and make no parallel \
                 call under a lock that other jobs take"
            ),
            source: None,
        },
    })
}

/// How many of the thread's holds on `handle`'s lock keep all others out.
fn exclusive_holds(handle: &Handle) -> usize {
    match handle.spec.mode {
        Mode::Read => handle.clone().with(|spec| spec.mode = Mode::Write).own_count(),
        Mode::Permits { .. } => 0,
        _ => handle.own_count(),
    }
}
