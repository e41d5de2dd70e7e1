//! Keeping one shard's work running under that shard's lock.

use std::fmt::Debug;
use std::slice;
use std::time::Duration;

use zookeeper_framework::unstable::background::{Signal, catch_panic, sleep};

use crate::local::{Handle, Limit};
use crate::lock::take;
use crate::{Error, Hold, Result};

/// The time between the end of a shard's work and its next start.
pub(super) const PAUSE: Duration = Duration::from_secs(1);

/// Whether trying again later can cure `error`.
pub(super) fn is_passing(error: &Error) -> bool {
    matches!(error, Error::LockLost { .. } | Error::ConnectionLoss { .. } | Error::EndsConnection { .. })
}

/// Runs `work` under `lock` again and again, until `stop` is raised and the lock has been let go.
pub(super) async fn own<F>(lock: Handle, stop: &Signal, work: impl Fn(Hold) -> F) -> Result<()>
where
    F: Future<Output: Debug>,
{
    loop {
        let granted = Signal::new();
        let body = |hold| {
            granted.raise();
            work_until_moved(&lock, hold, stop, &work)
        };
        let outcome = tokio::select! {
            biased;
            Some(()) = granted.or(stop.raised()) => return Ok(()),
            outcome = take::with_body(slice::from_ref(&lock), Limit::None, body) => outcome,
        };
        match outcome {
            Err(error) if !is_passing(&error) => return Err(error),
            _ => drop(stop.or(sleep(PAUSE)).await),
        }
    }
}

/// Runs `work` once. When it is asked to let go, by `stop` or from outside, it has T/5 to do so.
async fn work_until_moved<F>(lock: &Handle, hold: Hold, stop: &Signal, work: impl Fn(Hold) -> F)
where
    F: Future<Output: Debug>,
{
    let Some(grant) = lock.own_grant() else { return };
    let (claim, path) = (&grant.claim, &lock.spec.path);
    let out_of_time = async {
        stop.or(claim.revoked.raised()).await;
        claim.revoked.raise();
        sleep(claim.nodes[0].session().grace()).await;
    };
    tokio::select! {
        biased;
        () = out_of_time => tracing::info!(path, "cancelled a shard's work, which did not end when it was revoked"),
        outcome = catch_panic(async { work(hold).await }) => match outcome {
            Err(Error::Panicked { message }) => tracing::error!(path, panic = message, "a shard's work panicked"),
            Ok(result) if !claim.revoked.is_raised() => {
                tracing::warn!(path, ?result, "a shard's work ended, and will be started again");
            }
            _ => {}
        },
    }
}
