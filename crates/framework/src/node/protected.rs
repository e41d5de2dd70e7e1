//! A create that can be found again when its reply is lost.

use std::sync::{Arc, Mutex};

use super::{DeleteOnDrop, Leftover};
use crate::attempt::Unanswered;
use crate::client::Patience;
use crate::connection::Link;
use crate::connection::ledger::Stray;
use crate::path::NodePath;
use crate::{Client, CreateMode, Error, Result};

/// Creates one node under a unique name, and deletes any other that comes of it.
///
/// A create that went unanswered may be applied even after we have looked for its node. So each attempt has a
/// name of its own, and one that is not found is left to the session's ledger as a stray.
pub(crate) struct Protected(DeleteOnDrop<Attempts>);

struct Attempts {
    client: Client,
    /// The node's path, but for the unique part and any number. Errors call it by this.
    label: NodePath,
    mode: CreateMode,
    unanswered: Mutex<Option<Arc<Attempt>>>,
}

struct Attempt {
    name: NodePath,
    link: Arc<Link>,
}

impl Protected {
    pub(crate) fn new(client: &Client, label: NodePath, mode: CreateMode) -> Self {
        Self(DeleteOnDrop::new(Attempts {
            client: client.clone(),
            label,
            mode,
            unanswered: Mutex::default(),
        }))
    }

    /// Gives the node's path and creation zxid. The caller answers for the node from then on.
    pub(crate) async fn create(&self, data: &[u8]) -> Result<(NodePath, i64)> {
        self.create_with(|link, name| async move {
            link.create(&name, data, self.0.mode).await.map(|(path, stat)| (path, stat.czxid))
        })
        .await
    }

    /// As [`create`](Self::create), through `create`, which must send one request for the name that it is given.
    pub(crate) async fn create_with<F>(
        &self,
        create: impl Fn(Arc<Link>, NodePath) -> F,
    ) -> Result<(NodePath, i64)>
    where
        F: Future<Output = Result<(NodePath, i64)>>,
    {
        let (Attempts { client, label, mode, unanswered }, create) = (&*self.0, &create);
        let request = |link: Arc<Link>, _| async move {
            let earlier = unanswered.lock().unwrap().clone();
            if let Some(earlier) = earlier {
                if let Some((path, stat)) = Box::pin(link.find(&earlier.name)).await? {
                    unanswered.lock().unwrap().take();
                    return Ok((path, stat.czxid));
                }
                earlier.abandon(*mode);
            }
            let name = label.parent().child(&format!("_c_{}-{}", crate::platform::uuid(), label.name()));
            let attempt = Arc::new(Attempt { name: name.clone(), link: link.clone() });
            *unanswered.lock().unwrap() = Some(attempt.clone());
            let result = create(link, name).await;
            if !matches!(result, Err(Error::OutcomeUnknown { .. })) {
                unanswered.lock().unwrap().take();
            }
            result.map_err(|error| match error {
                Error::SessionFull { limit, .. } => Error::SessionFull { path: label.local().into(), limit },
                error => error.renamed(attempt.name.local(), label.local()),
            })
        };
        client.retry(label.local(), Unanswered::Resolve, request).await
    }
}

impl Attempt {
    fn abandon(&self, mode: CreateMode) {
        let kind = if mode.is_ephemeral() { Stray::Unique } else { Stray::UniquePersistent };
        self.link.session.ledger.abandon(self.name.full(), kind);
    }
}

impl Leftover for Attempts {
    fn deletion(&mut self) -> Option<impl Future + Send + 'static> {
        let (attempt, mode) = (self.unanswered.get_mut().unwrap().take()?, self.mode);
        let client = match self.client.patience() {
            Patience::Policy => self.client.with_patience(Patience::Endless),
            _ => self.client.clone(),
        };
        Some(async move {
            let attempt = &attempt;
            let request = |link: Arc<Link>, _| async move {
                match link.find(&attempt.name).await? {
                    Some((path, _)) => link.delete(&path, None).await.map(|()| true),
                    // On its own link, a create is served before a later look. But one of an ephemeral node
                    // may still be waiting in a batch, which the ledger knows.
                    None => Ok(link.is_same_as(&attempt.link) && !mode.is_ephemeral()),
                }
            };
            let result = client.retry(attempt.name.local(), Unanswered::Resolve, request).await;
            if !matches!(result, Ok(true) | Err(Error::NoNode { .. })) {
                attempt.abandon(mode);
            }
        })
    }
}
