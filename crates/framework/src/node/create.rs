//! Creating nodes and their parents.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::Protected;
use crate::attempt::Unanswered;
use crate::connection::Link;
use crate::path::NodePath;
use crate::{Client, CreateMode, Error, Result};

/// A [`CreateMode`] and what to do around it, as in `CreateMode::Ephemeral.with_parents().protected()`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct CreateOptions {
    mode: CreateMode,
    parents: Option<CreateMode>,
    protected: bool,
}

impl CreateMode {
    /// Also creates missing parents, as persistent nodes.
    pub fn with_parents(self) -> CreateOptions {
        CreateOptions { parents: Some(Self::Persistent), ..self.into() }
    }

    /// Also creates missing parents, as containers, which the server deletes once they are empty.
    pub fn with_container_parents(self) -> CreateOptions {
        CreateOptions { parents: Some(Self::Container), ..self.into() }
    }

    /// See [`CreateOptions::protected`].
    pub fn protected(self) -> CreateOptions {
        CreateOptions::from(self).protected()
    }
}

impl CreateOptions {
    /// Starts the node's name with `_c_<uuid>-`, as Curator does, so that it can be found after a lost
    /// reply. The node is then created exactly once, and is deleted again if the call fails or is dropped.
    pub fn protected(self) -> Self {
        Self { protected: true, ..self }
    }
}

impl From<CreateMode> for CreateOptions {
    fn from(mode: CreateMode) -> Self {
        Self { mode, parents: None, protected: false }
    }
}

impl Client {
    /// Creates a node and returns its path, which has the number of a sequential node.
    ///
    /// # Errors
    /// [`Error::NodeExists`], [`Error::NoNode`] for a missing parent, [`Error::TooLarge`], and
    /// [`Error::SessionFull`] for one ephemeral node too many.
    /// After a lost reply, [`Error::OutcomeUnknown`] if the node is sequential or a second attempt fails,
    /// unless it is [`protected`](CreateOptions::protected).
    pub async fn create(&self, path: &str, data: &[u8], options: impl Into<CreateOptions>) -> Result<String> {
        Ok(self.create_node(path, data, options.into()).await?.0)
    }

    /// As [`create`](Self::create), and also gives the transaction that created the node.
    pub(crate) async fn create_node(
        &self,
        path: &str,
        data: &[u8],
        options: CreateOptions,
    ) -> Result<(String, i64)> {
        let CreateOptions { mode, parents, protected } = options;
        let path = &self.resolve_new(path, mode)?;
        self.connection().settings.check_size(path, path.full().len() + data.len())?;
        let protected = protected.then(|| Protected::new(self, path.clone(), mode));
        let is_in_doubt = AtomicBool::new(false);
        let create = async {
            let mut may_lack_root = true;
            loop {
                let result = match &protected {
                    Some(protected) => protected.create(data).await,
                    None => self.create_once(path, data, mode, &is_in_doubt).await,
                };
                match (result, parents) {
                    // The server may reap a container between two requests, so this can take several rounds.
                    (Err(Error::NoNode { .. }), Some(parents)) => {
                        self.make_path(&path.parent(), parents).await?
                    }
                    (Err(Error::NoNode { .. }), None) if std::mem::take(&mut may_lack_root) => {
                        self.make_root(path).await?
                    }
                    (result, _) => return result,
                }
            }
        };
        match create.await {
            Ok((created, czxid)) => Ok((created.local().into(), czxid)),
            Err(error) if is_in_doubt.load(Relaxed) => Err(after_doubt(path, error)),
            Err(error) => Err(error),
        }
    }

    /// Resolves the path of a node to be created.
    pub(super) fn resolve_new(&self, path: &str, mode: CreateMode) -> Result<NodePath> {
        if let CreateMode::Ttl(ttl) | CreateMode::TtlSequential(ttl) = mode
            && !(1..1 << 40).contains(&ttl.as_millis())
        {
            let reason = format!("{ttl:?} is not between 1 ms and 34 years");
            return Err(Error::InvalidSetting { setting: "time to live", reason, source: None });
        }
        match path.strip_suffix('/') {
            // The number alone will be the name.
            Some("") if mode.is_sequential() => Ok(self.resolve("/")?.child("")),
            Some(parent) if mode.is_sequential() && parent != "/" => Ok(self.resolve(parent)?.child("")),
            Some("") => Err(Error::NodeExists { path: path.into() }),
            _ => self.resolve(path),
        }
    }

    /// Sets `is_in_doubt` once an attempt has gone unanswered.
    async fn create_once(
        &self,
        path: &NodePath,
        data: &[u8],
        mode: CreateMode,
        is_in_doubt: &AtomicBool,
    ) -> Result<(NodePath, i64)> {
        let unanswered = if mode.is_sequential() { Unanswered::Report } else { Unanswered::Resolve };
        let request = |link: Arc<Link>, in_doubt| async move {
            is_in_doubt.fetch_or(in_doubt, Relaxed);
            link.create(path, data, mode).await.map(|(created, stat)| (created, stat.czxid))
        };
        self.retry(path.local(), unanswered, request).await
    }
}

/// What a failed create must report once an earlier attempt has gone unanswered.
fn after_doubt(path: &NodePath, error: Error) -> Error {
    let cause = match error {
        Error::OutcomeUnknown { .. } => return error,
        Error::NodeExists { .. } => {
            "the reply was lost, and the node that exists now may be someone else's".into()
        }
        error => format!("the reply was lost, and a second attempt failed: {error}"),
    };
    Error::OutcomeUnknown { path: path.local().into(), cause }
}
