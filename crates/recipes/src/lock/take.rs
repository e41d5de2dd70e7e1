//! Taking one lock or several, for a guard or for a body.

use std::convert::identity;
use std::pin::pin;

use super::gather::several;
use super::guard::Guard;
use super::{LockGuard, OwnedLockGuard};
use crate::local::{Body, Call, Handle, Limit, Owner, next_stamp};
use crate::{Error, Hold, Result, observe};

pub(super) fn guard(handles: &[Handle], limit: Limit) -> impl Future<Output = Result<LockGuard<'_>>> {
    all(handles, Owner::Guard, limit, LockGuard::new)
}

pub(crate) fn owned_guard(handles: &[Handle], limit: Limit) -> impl Future<Output = Result<OwnedLockGuard>> {
    all(handles, Owner::OwnedGuard, limit, OwnedLockGuard::new)
}

pub(crate) async fn with_body<F: Future>(
    handles: &[Handle],
    limit: Limit,
    body: impl FnOnce(Hold) -> F,
) -> Result<F::Output> {
    let id = next_stamp();
    let guard = all(handles, Owner::Body(id), limit, identity).await?;
    run_and_unlock(guard, id, body).await
}

/// Apart from [`with_body`], so that a task that is still waiting has no room set aside for the guard and the value.
async fn run_and_unlock<F: Future>(
    mut guard: Guard,
    id: u64,
    body: impl FnOnce(Hold) -> F,
) -> Result<F::Output> {
    let value = {
        let body = pin!(async { body(guard.hold().clone()).await });
        Body::run(id, pin!(guard.hold().supervise(body))).await
    };
    after_work(guard.unlock().await).and(value)
}

pub(super) async fn with_blocking_body<T: Send + 'static>(
    handles: &[Handle],
    body: impl FnOnce(Hold) -> T + Send + 'static,
) -> Result<T> {
    let id = next_stamp();
    let mut guard = all(handles, Owner::Body(id), Limit::None, identity).await?;
    // The guard goes with the code and ends with it, whether or not anyone still awaits the result.
    let work = tokio::task::spawn_blocking(move || {
        guard.hold().check()?;
        Ok((Body::run_blocking(id, || body(guard.hold().clone())), guard.unlock()))
    });
    let (value, released) = match work.await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(finished) => finished?,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and the code never began.
        Err(Err(_)) => return Err(Error::Closed { path: handles[0].spec.path.clone() }),
    };
    after_work(released.await).map(|()| value)
}

/// Work that was done under the lock is not failed by a slow release, since that invites doing it again.
pub(crate) fn after_work(released: Result<()>) -> Result<()> {
    match released {
        Err(lost @ Error::LockLost { .. }) => return Err(lost),
        Err(error) => observe::release_unconfirmed(&error),
        Ok(()) => {}
    }
    Ok(())
}

/// Takes all of `handles` in order, or none of them. The guard is given to `wrap`.
#[inline]
pub(crate) async fn all<G>(
    handles: &[Handle],
    owner: Owner,
    limit: Limit,
    wrap: impl FnOnce(Guard) -> G,
) -> Result<G> {
    let call = Call::new(owner, limit);
    match handles {
        [handle] => handle.enter(&call).await.map(|held| wrap(Guard::of(handle, held))),
        // Boxed, so that a task that waits for one lock does not pay for the size of the general case.
        _ => Box::pin(several(handles, call)).await.map(wrap),
    }
}
