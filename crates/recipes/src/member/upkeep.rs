//! The task behind a persistent node.

use std::convert::Infallible;
use std::sync::Arc;

use tokio::sync::watch;
use zookeeper_framework::unstable::background;

use super::Presence;
use crate::nodes::{existing, while_connected};
use crate::{Client, Error, Result};

/// The data, numbered by how many times it has been set.
#[derive(Clone)]
pub(super) struct Edition {
    pub(super) number: u64,
    pub(super) data: Arc<[u8]>,
}

#[derive(Debug)]
pub(super) enum Status {
    Unsure,
    /// The node that `czxid` created is ours, and was given this edition.
    Present {
        czxid: i64,
        edition: u64,
    },
    Failed(Error),
    /// The last word, after a failure or once the handle has gone.
    Withdrawn {
        result: Result<()>,
        failure: Option<Error>,
    },
}

impl Status {
    /// Why the node is no longer kept.
    pub(super) fn failure(&self) -> Option<Error> {
        match self {
            Self::Failed(error) => Some(error.clone()),
            Self::Withdrawn { failure, .. } => failure.clone(),
            Self::Unsure | Self::Present { .. } => None,
        }
    }
}

struct Upkeep {
    editions: watch::Receiver<Edition>,
    report: watch::Sender<Status>,
    /// The latest claim, whose node may exist.
    presence: Option<Presence>,
}

/// Starts the task. Once the sender is dropped, it deletes the node and ends.
pub(super) fn start(
    client: &Client,
    path: &str,
    data: &[u8],
) -> (watch::Sender<Edition>, watch::Receiver<Status>) {
    let (wanted, editions) = watch::channel(Edition { number: 0, data: data.into() });
    let (report, status) = watch::channel(Status::Unsure);
    let upkeep = Upkeep { editions, report, presence: None };
    background::spawn(upkeep.run(client.clone(), path.into())).detach();
    (wanted, status)
}

impl Upkeep {
    async fn run(mut self, client: Client, path: String) {
        let mut handle = self.editions.clone();
        let failure = tokio::select! {
            biased;
            () = async { while handle.changed().await.is_ok() {} } => None,
            Ok(Err(error)) | Err(error) = background::catch_panic(self.keep(&client, &path)) => Some(error),
        };
        let _cleanup = background::Cleanup::begin();
        if let Some(error) = &failure {
            self.report.send_replace(Status::Failed(error.clone()));
        }
        let result = match &self.presence {
            Some(presence) => presence.withdraw().await,
            None => Ok(()),
        };
        self.report.send_replace(Status::Withdrawn { result, failure });
    }

    async fn keep(&mut self, client: &Client, path: &str) -> Result<Infallible> {
        loop {
            let presence = self.presence.insert(Presence::new(client, path).await?).clone();
            let Err(error) = self.keep_on(&presence).await;
            if !presence.session.has_ended() {
                tracing::error!(path, %error, "a persistent node is no longer kept");
                return Err(error);
            }
        }
    }

    async fn keep_on(&mut self, presence: &Presence) -> Result<Infallible> {
        let Presence { session, path } = presence;
        // Each edition is written once to each node, so that two writers do not fight for ever.
        let mut written = None;
        // Our own writes that went unanswered. One that is applied late is no other writer's, and is undone.
        let mut unanswered: Vec<Arc<[u8]>> = Vec::new();
        loop {
            let Edition { number, data } = self.editions.borrow_and_update().clone();
            let (stat, changed) = presence.claim(&data).await?;
            if written == Some((stat.czxid, number))
                && !unanswered.is_empty()
                && let Some((found, _)) = existing(session.get(path).await)?
                && let Some(late) = unanswered.iter().position(|lost| *lost != data && **lost == found)
            {
                unanswered.swap_remove(late);
                written = None;
            }
            if written == Some((stat.czxid, number)) {
                self.report.send_replace(Status::Present { czxid: stat.czxid, edition: number });
                tokio::select! {
                    biased;
                    _ = changed => drop(self.report.send_replace(Status::Unsure)),
                    Ok(()) = self.editions.changed() => {}
                }
                continue;
            }
            let write = async {
                let (found, now) = session.get(path).await?;
                if now.czxid == stat.czxid && found != *data {
                    while_connected(session, path, session.set_if(path, &data, now.version)).await?;
                }
                Ok(())
            };
            match write.await {
                Ok(()) => written = Some((stat.czxid, number)),
                Err(Error::OutcomeUnknown { .. }) => unanswered.push(data),
                Err(Error::NoNode { .. } | Error::BadVersion { .. }) => {}
                Err(error) => return Err(error),
            }
        }
    }
}
