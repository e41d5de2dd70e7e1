//! Small steps that several recipes take on nodes that may not exist.

use std::time::Duration;

use futures_util::stream::unfold;
use zookeeper_framework::unstable::RecipeSupport;
use zookeeper_framework::unstable::background::{Instant, sleep, timeout};

use crate::{Changes, Client, ConnectionState, CreateMode, Error, Result, Stat, Watch};

/// Turns "no such node" into `None`.
pub(crate) fn existing<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::NoNode { .. }) => Ok(None),
        result => result.map(Some),
    }
}

/// The children of `path`, with a watch that fires when they change. A missing node has none.
pub(crate) async fn watch_children(client: &Client, path: &str) -> Result<(Vec<String>, Watch)> {
    loop {
        if let Some(listing) = existing(client.children_and_watch(path).await)? {
            return Ok(listing);
        }
        if let (None, created) = client.exists_and_watch(path).await? {
            return Ok((Vec::new(), created));
        }
    }
}

/// The data and stat of `path`, with a watch that fires when it is created, written or deleted.
pub(crate) async fn watch_node(client: &Client, path: &str) -> Result<(Option<(Vec<u8>, Stat)>, Watch)> {
    loop {
        if let Some((data, stat, changed)) = existing(client.get_and_watch(path).await)? {
            return Ok((Some((data, stat)), changed));
        }
        if let (None, created) = client.exists_and_watch(path).await? {
            return Ok((None, created));
        }
    }
}

/// [`Client::sync`], on behalf of `path`.
pub(crate) async fn catch_up(client: &Client, path: &str) -> Result<()> {
    client.sync().await.map_err(|error| about(path, error))
}

/// Runs `read` once our server has caught up with the others.
pub(crate) async fn latest<T>(
    client: &Client,
    path: &str,
    read: impl Future<Output = Result<T>>,
) -> Result<T> {
    catch_up(client, path).await?;
    read.await
}

/// Runs a `write` that rests on a reading just made, and gives it up rather than wait for a reconnect.
/// The server checks only versions, and by then the path could have another node at the same version.
pub(crate) async fn while_connected<T>(
    client: &Client,
    path: &str,
    write: impl Future<Output = Result<T>>,
) -> Result<T> {
    let mut states = client.state_changes();
    let dropped = async { while states.next().await.is_some_and(ConnectionState::is_connected) {} };
    tokio::select! {
        biased;
        () = dropped => {
            Err(Error::OutcomeUnknown { path: path.into(), cause: "the connection dropped".into() })
        }
        result = write => result,
    }
}

/// Names `path` in the error of a step that has no path of its own.
pub(crate) fn about(path: &str, error: Error) -> Error {
    match error {
        Error::Closed { .. } => Error::Closed { path: path.into() },
        Error::ConnectionLoss { cause, .. } => Error::ConnectionLoss { path: path.into(), cause },
        error => error,
    }
}

/// Creates a persistent node, unless there is one.
pub(crate) async fn ensure(client: &Client, path: &str, data: &[u8]) -> Result<()> {
    loop {
        match client.create(path, data, CreateMode::Persistent.with_container_parents()).await {
            Ok(_) | Err(Error::NodeExists { .. }) => return Ok(()),
            // It does not matter whose node it is. Without a connection, the retry policy has run out.
            Err(Error::OutcomeUnknown { .. }) if client.state().is_connected() => {}
            Err(error) => return Err(error),
        }
    }
}

/// Fails with `Timeout` unless `wait` ends within `limit`.
pub(crate) async fn within<T>(
    path: &str,
    limit: Duration,
    wait: impl Future<Output = Result<T>>,
) -> Result<T> {
    timeout(limit, wait).await.unwrap_or_else(|| Err(timed_out(path)))
}

pub(crate) fn timed_out(path: &str) -> Error {
    Error::Timeout { path: path.into() }
}

/// Runs `work`, which would sit out any outage, until the client's retry policy gives up.
pub(crate) async fn under_policy<T>(
    client: &Client,
    path: &str,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    tokio::select! {
        biased;
        result = work => result,
        error = client.gives_up(path) => Err(error),
    }
}

/// Keeps a loop that overlooks errors from spinning: after a failure, the next call waits a second.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FailurePause {
    failed: Option<Instant>,
}

impl FailurePause {
    const LENGTH: Duration = Duration::from_secs(1);

    /// Runs `call` once the pause, if any, is over. Being cancelled does not start the pause again.
    pub(crate) async fn before<T>(&mut self, call: impl Future<Output = Result<T>>) -> Result<T> {
        if let Some(rest) = self.failed.and_then(|failed| Self::LENGTH.checked_sub(failed.elapsed())) {
            sleep(rest).await;
        }
        let result = call.await;
        self.failed = result.is_err().then(Instant::now);
        result
    }
}

/// The results of calling `next` again and again, which takes and returns `state`. The stream ends when the
/// client is closed, or after an error that will not pass.
pub(crate) fn changes<S, T, F>(state: S, next: fn(S) -> F) -> Changes<Result<T>>
where
    S: Send + 'static,
    F: Future<Output = (Result<T>, S)> + Send + 'static,
{
    changes_until(state, next, |_| false)
}

/// As [`changes`], but any error ends the stream if the state `has_ended` by then.
pub(crate) fn changes_until<S, T, F>(
    state: S,
    next: fn(S) -> F,
    has_ended: fn(&S) -> bool,
) -> Changes<Result<T>>
where
    S: Send + 'static,
    F: Future<Output = (Result<T>, S)> + Send + 'static,
{
    Changes::new(unfold(Some(state), move |state| async move {
        let (result, state) = next(state?).await;
        let goes_on = match &result {
            Err(Error::Closed { .. }) => return None,
            Ok(_) => true,
            Err(Error::TooManyConnections { .. } | Error::EndsConnection { .. }) => !has_ended(&state),
            Err(_) => false,
        };
        Some((result, goes_on.then_some(state)))
    }))
}
