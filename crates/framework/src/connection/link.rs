//! Requests on one connection: each is sent once, and its error is classified.

use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, RwLock};

use super::Vitals;
use super::batch::Batcher;
use super::fault::{Effect, classify};
use super::vitals::Heartbeat;
use crate::background::{sleep, timeout};
use crate::builder::Settings;
use crate::node::{Action, Op};
use crate::path::NodePath;
use crate::platform::{clock, zk};
use crate::{Error, Result};

/// A node that anyone may read, and whose ACL only a super user can change. A check of one that is closed to
/// us, as `/` may be, would put a failure in the server's audit log at each renewal.
const READABLE: &str = "/zookeeper/config";

/// The half of a connection that takes requests. Once cut it refuses them, so that none is sent late.
pub(crate) struct Link {
    pub(crate) session: Arc<Vitals>,
    pub(super) settings: Arc<Settings>,
    client: RwLock<Option<Arc<zk::Client>>>,
    pub(super) batcher: Batcher,
    answers: AtomicU64,
}

impl Link {
    pub(super) fn new(client: zk::Client, session: Arc<Vitals>, settings: Arc<Settings>) -> Self {
        let client = RwLock::new(Some(Arc::new(client)));
        Self { session, settings, client, batcher: Batcher::default(), answers: AtomicU64::new(0) }
    }

    pub(super) fn cut(&self) {
        self.client.write().unwrap().take();
        self.batcher.close();
    }

    /// The crate fails the requests in flight a moment before the supervisor can cut the link. Their
    /// retries must not be spent on it.
    pub(super) fn is_up(&self) -> bool {
        self.client.read().unwrap().as_ref().is_some_and(|zk| zk.state() == zk::SessionState::SyncConnected)
    }

    /// Calls `f` unless the link is cut, and keeps it from being cut meanwhile.
    pub(crate) fn while_up<T>(&self, f: impl FnOnce() -> T) -> Option<T> {
        self.client.read().unwrap().as_ref().map(|_| f())
    }

    /// Sends a request that changes nothing.
    pub(crate) async fn read<T, F>(
        &self,
        path: &NodePath,
        request: impl FnOnce(Arc<zk::Client>) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T, zk::Error>>,
    {
        self.send(path, Effect::Read, request).await
    }

    /// Sends a write. One that commits renews the lease.
    pub(crate) async fn write<T, F>(
        &self,
        path: &NodePath,
        request: impl FnOnce(Arc<zk::Client>) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T, zk::Error>>,
    {
        let sent = clock::now();
        self.send(path, Effect::Write, request).await.inspect(|_| self.session.prove(sent))
    }

    async fn send<T, F>(
        &self,
        path: &NodePath,
        effect: Effect,
        request: impl FnOnce(Arc<zk::Client>) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T, zk::Error>>,
    {
        let client = self.client.read().unwrap().clone().ok_or_else(|| unsent(path))?;
        let answer = request(client).await;
        self.answers.fetch_add(1, Ordering::Relaxed);
        answer.map_err(|error| classify(error, path, effect))
    }

    /// The error of one operation in a request that was answered, and so is not in doubt.
    pub(crate) fn verdict(error: zk::Error, path: &NodePath) -> Error {
        classify(error, path, Effect::Read)
    }

    /// Passes a write that changes nothing through the quorum.
    pub(crate) async fn prove(&self) -> Result<()> {
        let sent = clock::now();
        let path = NodePath::top().with_full(READABLE);
        match self.commit(&[&Op { path, action: Action::Check(None) }]).await {
            // A refusal is committed like any other write, after the session has been checked.
            Ok(_) | Err(Error::NoAuth { .. } | Error::NoNode { .. }) => self.session.prove(sent),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    async fn touch(&self) -> Result<()> {
        let sent = clock::now();
        self.sync().await?;
        self.session.touch(sent);
        Ok(())
    }

    /// Sends batches and heartbeats, and resolves when a heartbeat fails. The crate's own state cannot be
    /// trusted for that: it stays connected on pings and events alone.
    pub(super) async fn serve(&self) {
        let heartbeats = async {
            loop {
                sleep(self.session.tick()).await;
                let answered = match self.session.heartbeat() {
                    Some(Heartbeat::Prove) => self.patiently(self.prove()).await,
                    Some(Heartbeat::Touch) => self.patiently(self.touch()).await,
                    None => true,
                };
                if !answered {
                    break;
                }
            }
        };
        tokio::select! {
            biased;
            () = self.batcher.run(self) => {}
            () = heartbeats => {}
        }
    }

    /// Whether `heartbeat` succeeds. It may take long, if the requests ahead of it are being answered.
    pub(super) async fn patiently(&self, heartbeat: impl Future<Output = Result<()>>) -> bool {
        let mut heartbeat = pin!(heartbeat);
        loop {
            let answers = self.answers.load(Ordering::Relaxed);
            match timeout(self.session.timeout / 4, heartbeat.as_mut()).await {
                None if self.answers.load(Ordering::Relaxed) != answers => {}
                answer => return matches!(answer, Some(Ok(()))),
            }
        }
    }
}

pub(super) fn unsent(path: &NodePath) -> Error {
    Error::ConnectionLoss { path: path.local().into(), cause: "the connection is down".into() }
}
