//! The one retry loop.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use crate::background::{Signal, sleep, timeout};
use crate::client::Patience;
use crate::connection::{Lane, Link, Route};
use crate::path::NodePath;
use crate::platform::Instant;
use crate::{Client, Error, Result, RetryPolicy};

/// What to do about a request that was sent and never answered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unanswered {
    /// It cannot be told whether it was applied: say so.
    Report,
    /// The next attempt can find out, and is told that it must.
    Resolve,
}

/// Attempts already wait for a connection, so these pauses only hold us back from a throttling server.
static ENDLESS: LazyLock<RetryPolicy> = LazyLock::new(|| {
    RetryPolicy::exponential_backoff(Duration::from_millis(1), u32::MAX).with_cap(Duration::from_millis(250))
});

impl Client {
    /// Resolves with the reason to stop waiting for `path`: an outage has outlasted the retry policy, or `stop`
    /// is raised, which is the connection's `closing` or `closed`.
    pub(crate) async fn outage_or(&self, stop: &Signal, path: &str) -> Error {
        let connection = self.connection();
        while connection.disrupted(stop).await {
            // Boxed, because every waiter carries this future and few ever get here.
            let reconnect = self.retry(path, Unanswered::Report, |_, _| std::future::ready(Ok(())));
            if let Some(Err(error)) = Box::pin(stop.or(reconnect)).await {
                return error;
            }
        }
        connection.refusal(path)
    }

    /// Runs a request that changes nothing.
    pub(crate) async fn read<T, F>(&self, path: &NodePath, request: impl Fn(Arc<Link>) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let is_session = matches!(self.patience(), Patience::Session(_));
        self.write(path, Unanswered::Report, |link, _| {
            request(if is_session { link.in_lane(Lane::SessionReads) } else { link })
        })
        .await
    }

    /// Runs a request that may change something. Its flag says that an earlier attempt went unanswered.
    pub(crate) async fn write<T, F>(
        &self,
        path: &NodePath,
        unanswered: Unanswered,
        request: impl Fn(Arc<Link>, bool) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let mut lacks_root = path.is_root();
        loop {
            match self.retry(path.local(), unanswered, &request).await {
                Err(Error::NoNode { .. }) if std::mem::take(&mut lacks_root) => self.make_root(path).await?,
                result => return result,
            }
        }
    }

    pub(crate) async fn retry<T, F>(
        &self,
        path: &str,
        unanswered: Unanswered,
        request: impl Fn(Arc<Link>, bool) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let connection = self.connection();
        let (policy, lane) = match self.patience() {
            Patience::Policy => (&connection.settings.retry_policy, Lane::User),
            Patience::Endless => (&*ENDLESS, Lane::Cleanup),
            Patience::Session(_) => (&*ENDLESS, Lane::SessionWrites),
        };
        let started = Instant::now();
        let mut schedule = None;
        let mut doubt = None;
        loop {
            let route = Route { lane, is_retry_by_policy: lane == Lane::User && schedule.is_some() };
            let error = match self.link(path).await {
                Err(error) => error,
                Ok(link) => match request(link.in_lane(route), doubt.is_some()).await {
                    Ok(value) => return Ok(value),
                    Err(error @ Error::OutcomeUnknown { .. }) if unanswered == Unanswered::Resolve => {
                        doubt.insert(error).clone()
                    }
                    Err(error @ Error::ConnectionLoss { .. }) => error,
                    Err(Error::EndsConnection { path, cause }) if doubt.is_some() => {
                        return Err(Error::OutcomeUnknown { path, cause });
                    }
                    Err(full @ Error::SessionFull { .. }) => {
                        self.extensions().find(|extension| extension.make_room()).ok_or(full)?.await;
                        continue;
                    }
                    Err(verdict) => return Err(verdict),
                },
            };
            let pause = matches!(error, Error::ConnectionLoss { .. } | Error::OutcomeUnknown { .. })
                .then(|| schedule.get_or_insert_with(|| Box::new(policy.schedule())).next(started.elapsed()));
            let Some(Some(pause)) = pause else {
                return Err(doubt.unwrap_or(error));
            };
            crate::observe::retrying(path, pause, &error);
            Box::pin(connection.closed.or(sleep(pause))).await;
        }
    }

    async fn link(&self, path: &str) -> Result<Arc<Link>> {
        let connection = self.connection();
        let session = match self.patience() {
            Patience::Session(session) => Some(session),
            Patience::Policy | Patience::Endless => None,
        };
        if let Some(link) =
            connection.link().filter(|link| session.is_none_or(|own| Arc::ptr_eq(own, &link.session)))
        {
            return Ok(link);
        }
        let limit = match self.patience() {
            Patience::Policy => connection.settings.connection_timeout,
            Patience::Endless | Patience::Session(_) => Duration::MAX,
        };
        Box::pin(timeout(limit, connection.next_link(session.map(Arc::as_ref), path))).await.unwrap_or_else(
            || {
                Err(Error::ConnectionLoss {
                    path: path.into(),
                    cause: connection.settings.unreachable().to_string(),
                })
            },
        )
    }
}
