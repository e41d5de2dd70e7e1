//! The task behind a persistent node: it keeps the node across sessions, and removes it at the end.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::watch;
use zookeeper_framework::unstable::background;

use super::Presence;
use super::mode::{is_ephemeral, is_numbered, unnumbered};
use super::status::{Edition, Status};
use super::writer::Writer;
use crate::{Client, CreateMode, Error, Result};

/// The pause before a sequential node's create starts again, once the client's retry policy has given up.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// Which node is kept.
pub(super) struct Target {
    pub(super) client: Client,
    pub(super) mode: CreateMode,
    /// Whether the node is left on the server when the handle goes.
    pub(super) stays: bool,
    requested_path: String,
    /// The path of a sequential node, once it has been created.
    numbered_path: OnceLock<String>,
}

impl Target {
    pub(super) fn new(client: &Client, path: &str, mode: CreateMode) -> Self {
        Self {
            client: client.clone(),
            mode,
            stays: false,
            requested_path: path.into(),
            numbered_path: OnceLock::new(),
        }
    }

    pub(super) fn path(&self) -> &str {
        self.numbered_path.get().unwrap_or(&self.requested_path)
    }

    fn lacks_number(&self) -> bool {
        is_numbered(self.mode) && self.numbered_path.get().is_none()
    }

    /// A presence at the path as it is now, on the current session.
    async fn presence(&self) -> Result<Presence> {
        Ok(Presence { mode: unnumbered(self.mode), ..Presence::new(&self.client, self.path()).await? })
    }
}

struct Upkeep {
    target: Arc<Target>,
    writer: Writer,
    /// The latest presence, whose node may exist.
    presence: Option<Presence>,
}

/// Starts the task, which also runs `chore` and fails if that does. Once the sender is dropped, the task
/// deletes the node and ends.
pub(super) fn start<F>(
    target: Arc<Target>,
    data: &[u8],
    chore: impl FnOnce(watch::Receiver<Status>) -> F,
) -> (watch::Sender<Edition>, watch::Receiver<Status>)
where
    F: Future<Output = Result<Infallible>> + Send + 'static,
{
    let (wanted, handle) = watch::channel(Edition { number: 0, data: data.into(), is_repeat: false });
    let (report, status) = watch::channel(Status::Unsure);
    let upkeep = Upkeep { target, writer: Writer::new(handle.clone(), report.clone()), presence: None };
    background::spawn(upkeep.run(handle, report, chore(status.clone()))).detach();
    (wanted, status)
}

impl Upkeep {
    async fn run(
        mut self,
        mut handle: watch::Receiver<Edition>,
        report: watch::Sender<Status>,
        chore: impl Future<Output = Result<Infallible>>,
    ) {
        // The log is the user's code too, and may panic.
        let work = background::catch_panic(async {
            let Err(error) = tokio::try_join!(biased; self.keep(), chore);
            if !matches!(error, Error::Closed { .. }) {
                tracing::error!(path = self.target.path(), %error, "a persistent node is no longer kept");
            }
            error
        });
        let failure = tokio::select! {
            biased;
            () = async { while handle.changed().await.is_ok() {} } => None,
            Ok(error) | Err(error) = work => Some(error),
        };
        let _cleanup = background::Cleanup::begin();
        if let Some(error) = &failure {
            report.send_replace(Status::Failed(error.clone()));
        }
        let result = match &failure {
            _ if self.target.stays => Ok(()),
            // The node may be older than this process, and nobody has asked for its deletion.
            Some(error) if !is_ephemeral(self.target.mode) => Err(error.clone()),
            _ => self.withdraw().await,
        };
        report.send_replace(Status::Withdrawn { result, failure });
    }

    async fn keep(&mut self) -> Result<Infallible> {
        loop {
            self.writer.start_session(is_ephemeral(self.target.mode));
            let mut presence = self.target.presence().await?;
            let Err(error) = self.keep_on(&mut presence).await;
            if !presence.session.has_ended() {
                return Err(error);
            }
        }
    }

    async fn keep_on(&mut self, presence: &mut Presence) -> Result<Infallible> {
        let Edition { number, data, .. } = self.writer.edition();
        let mut czxid = None;
        if self.target.lacks_number() {
            (presence.path, czxid) = self.create_numbered(presence, &data).await?;
            self.target.numbered_path.get_or_init(|| presence.path.clone());
            self.presence = Some(presence.clone());
        } else {
            self.presence = Some(presence.clone());
            if presence.mode == CreateMode::Ephemeral {
                // The path is nearly always free. If this fails, the writer looks first, and finds out why.
                let options = presence.mode.with_container_parents();
                let created = presence.session.create_with_zxid(&presence.path, &data, options).await;
                czxid = created.ok().map(|(_, czxid)| czxid);
            }
        }
        if let Some(czxid) = czxid {
            self.writer.wrote(czxid, number);
        }
        self.writer.keep(presence).await
    }

    /// Creates a sequential node exactly once. Gives its path, and its `czxid` if that is known.
    async fn create_numbered(&self, presence: &Presence, data: &[u8]) -> Result<(String, Option<i64>)> {
        let Target { client, mode, .. } = &*self.target;
        let options = mode.with_container_parents().protected();
        if is_ephemeral(*mode) {
            let (path, czxid) = presence.session.create_with_zxid(&presence.path, data, options).await?;
            return Ok((path, Some(czxid)));
        }
        // The client, unlike a session, can still delete the node of a failed attempt after the session's end.
        loop {
            match client.create(&presence.path, data, options).await {
                Err(Error::ConnectionLoss { .. } | Error::OutcomeUnknown { .. }) => {
                    background::sleep(RETRY_PAUSE).await;
                }
                created => return created.map(|path| (path, None)),
            }
        }
    }

    async fn withdraw(&mut self) -> Result<()> {
        let Some(mut presence) = self.presence.take() else { return Ok(()) };
        let mut known = self.writer.known();
        loop {
            match presence.withdraw_known(&mut known).await {
                // Only a node that is not ephemeral can be left by the end of its session.
                Err(_) if presence.session.has_ended() => presence = self.target.presence().await?,
                result => return result,
            }
        }
    }
}
