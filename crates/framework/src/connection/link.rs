//! Requests on one connection: each is sent once, and its error is classified.

use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, RwLock};

use zookeeper_client as zk;

use super::batch::Batcher;
use super::fault::{Effect, classify};
use super::vitals::Heartbeat;
use super::{Vitals, clock};
use crate::background::{sleep, timeout};
use crate::builder::Settings;
use crate::node::{Action, Op, Outcome, check_size};
use crate::path::NodePath;
use crate::security::AclProvider;
use crate::{CreateMode, Error, Result};

/// The bytes of an ACL that every count of a request's size already allows for.
const ACL_ALLOWANCE: usize = 64;

/// The half of a connection that takes requests. Once cut it refuses them, so that none is sent late.
pub(crate) struct Link {
    pub(crate) session: Arc<Vitals>,
    settings: Arc<Settings>,
    client: RwLock<Option<Arc<zk::Client>>>,
    batcher: Batcher,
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

    /// Creates a node, and gives its path, with the number if it is sequential.
    pub(crate) async fn create(
        &self,
        path: &NodePath,
        data: &[u8],
        mode: CreateMode,
    ) -> Result<(NodePath, zk::Stat)> {
        let acl = self.settings.acl.choose(path)?;
        check_size(path, path.full().len() + data.len() + extra_bytes(&acl))?;
        let options = &mode.options(zk::Acls::new(&acl));
        let (stat, number) =
            self.write(path, |zk| async move { zk.create(path.full(), data, options).await }).await?;
        let number = if mode.is_sequential() { format!("{:010}", number.into_i64()) } else { String::new() };
        Ok((path.with_full([path.full(), &number].concat()), stat))
    }

    /// Commits `ops` as one transaction. An error names the operation that failed.
    pub(crate) async fn commit(&self, ops: &[&Op]) -> Result<Vec<Outcome>> {
        let Some(first) = ops.first() else { return Ok(Vec::new()) };
        let acls = self.choose_acls(ops)?;
        let mut failed = None;
        let failure = &mut failed;
        let commit = self.write(&first.path, |zk| async move {
            let mut multi = zk.new_multi_writer();
            for (Op { path, action }, acl) in ops.iter().zip(&acls) {
                match action {
                    Action::Create(data, mode) => {
                        multi.add_create(path.full(), data, &mode.options(zk::Acls::new(acl)))
                    }
                    Action::Set(data, version) => multi.add_set_data(path.full(), data, *version),
                    Action::Delete(version) => multi.add_delete(path.full(), *version),
                    Action::Check(version) => multi.add_check_version(path.full(), version.unwrap_or(-1)),
                }?;
            }
            multi.commit().await.map_err(|error| {
                if let zk::MultiWriteError::OperationFailed { index, source } = &error {
                    *failure = Some(Self::verdict(source.clone(), &ops[*index].path));
                }
                error.into()
            })
        });
        match commit.await {
            Ok(results) => {
                Ok(results.into_iter().zip(ops).map(|(result, op)| Outcome::new(result, op)).collect())
            }
            Err(error) => Err(failed.unwrap_or(error)),
        }
    }

    /// An ACL for each of `ops`, empty unless it creates a node, provided that they all fit one request.
    fn choose_acls(&self, ops: &[&Op]) -> Result<Vec<Vec<zk::Acl>>> {
        let mut size = 0;
        let choose = |op: &&Op| {
            let acl = match op.action {
                Action::Create(..) => self.settings.acl.choose(&op.path)?,
                _ => Vec::new(),
            };
            size += op.size() + extra_bytes(&acl);
            check_size(&op.path, size).map(|()| acl)
        };
        ops.iter().map(choose).collect()
    }

    /// Commits `ops` as one transaction, which may share a request with others.
    pub(crate) async fn commit_in_batch(&self, ops: Vec<Op>) -> Result<Vec<Outcome>> {
        self.batcher.submit(ops).await
    }

    /// Passes a write that changes nothing through the quorum.
    pub(crate) async fn prove(&self) -> Result<()> {
        let sent = clock::now();
        match self.commit(&[&Op { path: NodePath::top(), action: Action::Check(None) }]).await {
            // A refusal is committed like any other write, after the session has been checked.
            Ok(_) | Err(Error::NoAuth { .. }) => self.session.prove(sent),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    async fn touch(&self) -> Result<()> {
        let sent = clock::now();
        self.read(&NodePath::top(), |zk| async move { zk.sync("/").await }).await?;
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

fn extra_bytes(acl: &[zk::Acl]) -> usize {
    AclProvider::size(acl).saturating_sub(ACL_ALLOWANCE)
}

pub(super) fn unsent(path: &NodePath) -> Error {
    Error::ConnectionLoss { path: path.local().into(), cause: "the connection is down".into() }
}
