//! Requests on one connection: each waits for room, is sent once, and has its error classified.

use std::ops::Deref;
use std::sync::{Arc, RwLock};

use super::batch::Batcher;
use super::fault::{Effect, classify, is_answer};
use super::flow::{Flow, Lane, Load, Route};
use super::ledger::Creates;
use super::unwatch::Unwatcher;
use super::wire::Wakes;
use super::{Connection, SessionHealth};
use crate::path::NodePath;
use crate::platform::{clock, zk};
use crate::settings::Settings;
use crate::{Error, Result};

/// The half of a connection that takes requests, as seen from one lane. Once cut it refuses them, so that
/// none is sent late.
pub(crate) struct Link {
    route: Route,
    pub(crate) shared: Arc<Shared>,
}

/// What all lanes of a link have in common.
pub(crate) struct Shared {
    pub(crate) session: Arc<SessionHealth>,
    pub(crate) settings: Arc<Settings>,
    pub(crate) unwatcher: Unwatcher,
    pub(super) batcher: Batcher,
    pub(super) flow: Flow,
    pub(super) wakes: Arc<Wakes>,
    client: RwLock<Option<Arc<zk::Client>>>,
}

impl Shared {
    /// Calls `f` unless the link is cut, and keeps it from being cut meanwhile.
    pub(crate) fn while_up<T>(&self, f: impl FnOnce() -> T) -> Option<T> {
        self.client.read().unwrap().as_ref().map(|_| f())
    }
}

impl Deref for Link {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}

impl Link {
    pub(super) fn new(
        connection: &Connection,
        session: Arc<SessionHealth>,
        client: zk::Client,
        wakes: Arc<Wakes>,
    ) -> Self {
        let shared = Shared {
            flow: Flow::new(session.timeout, connection.suspects.clone()),
            session,
            settings: connection.settings.clone(),
            unwatcher: Unwatcher::default(),
            batcher: Batcher::default(),
            wakes,
            client: RwLock::new(Some(Arc::new(client))),
        };
        Self { route: Lane::Direct.into(), shared: Arc::new(shared) }
    }

    pub(crate) fn in_lane(&self, route: impl Into<Route>) -> Arc<Self> {
        Arc::new(Self { route: route.into(), shared: self.shared.clone() })
    }

    pub(super) fn cut(&self) {
        self.client.write().unwrap().take();
        self.batcher.close();
        self.flow.close();
    }

    /// The crate fails the requests in flight a moment before the supervisor can cut the link. Their
    /// retries must not be spent on it.
    pub(super) fn is_up(&self) -> bool {
        self.client.read().unwrap().as_ref().is_some_and(|zk| zk.state() == zk::SessionState::SyncConnected)
    }

    /// Sends a request that changes nothing and has a short reply.
    pub(crate) fn read<T, F>(
        &self,
        path: &NodePath,
        request: impl FnOnce(Arc<zk::Client>) -> F,
    ) -> impl Future<Output = Result<T>>
    where
        F: Future<Output = Result<T, zk::Error>>,
    {
        self.send(path, Load::plain(path), Effect::Read, None, |_| 0, request)
    }

    /// Sends a request for data or children. `size` gives the bytes of those in its reply.
    pub(crate) fn fetch<T, F>(
        &self,
        path: &NodePath,
        load: Load,
        size: fn(&T) -> usize,
        request: impl FnOnce(Arc<zk::Client>) -> F,
    ) -> impl Future<Output = Result<T>>
    where
        F: Future<Output = Result<T, zk::Error>>,
    {
        self.send(path, load, Effect::Read, None, size, request)
    }

    /// Sends a write that carries nothing but `path`. One that commits renews the lease.
    pub(crate) fn write<T, F>(
        &self,
        path: &NodePath,
        request: impl FnOnce(Arc<zk::Client>) -> F,
    ) -> impl Future<Output = Result<T>>
    where
        F: Future<Output = Result<T, zk::Error>>,
    {
        self.write_load(path, Load::plain(path), request)
    }

    /// As [`write`](Self::write), for one that carries more.
    pub(crate) fn write_load<T, F>(
        &self,
        path: &NodePath,
        load: Load,
        request: impl FnOnce(Arc<zk::Client>) -> F,
    ) -> impl Future<Output = Result<T>>
    where
        F: Future<Output = Result<T, zk::Error>>,
    {
        self.send(path, load, Effect::Write, None, |_| 0, request)
    }

    /// As [`write_load`](Self::write_load), for one that may create ephemeral nodes. `creates` is told of the
    /// sending, so that the ledger knows what is in doubt if no answer comes.
    pub(super) fn write_creating<T, F>(
        &self,
        path: &NodePath,
        load: Load,
        creates: &Creates<'_>,
        request: impl FnOnce(Arc<zk::Client>) -> F,
    ) -> impl Future<Output = Result<T>>
    where
        F: Future<Output = Result<T, zk::Error>>,
    {
        self.send(path, load, Effect::Write, Some(creates), |_| 0, request)
    }

    async fn send<T, F>(
        &self,
        path: &NodePath,
        load: Load,
        effect: Effect,
        creates: Option<&Creates<'_>>,
        size: fn(&T) -> usize,
        request: impl FnOnce(Arc<zk::Client>) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T, zk::Error>>,
    {
        let call = self.flow.admit(self.route, load, path).await?;
        let client = self.client.read().unwrap().clone().ok_or_else(|| unsent(path))?;
        if let Some(creates) = creates {
            creates.sent_on(|| (Arc::downgrade(&client) as _, call.request));
        }
        let sent = (effect == Effect::Write).then(clock::now);
        match request(client).await {
            Ok(reply) => {
                call.answered(size(&reply));
                if let Some(sent) = sent {
                    self.session.prove(sent);
                }
                Ok(reply)
            }
            Err(error) => {
                let error = classify(error, path, effect);
                if is_answer(&error) {
                    call.answered(0);
                }
                Err(error)
            }
        }
    }

    /// The error of one operation in a request that was answered, and so is not in doubt.
    pub(crate) fn verdict(error: zk::Error, path: &NodePath) -> Error {
        classify(error, path, Effect::Read)
    }
}

pub(super) fn unsent(path: &NodePath) -> Error {
    Error::ConnectionLoss { path: path.local().into(), cause: "the connection is down".into() }
}
