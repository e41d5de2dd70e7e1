//! Keeps the list of hosts in step with `/zookeeper/config`.

use super::survey::CONFIG;
use super::{Link, Load};
use crate::Error;
use crate::background::sleep;
use crate::path::NodePath;

impl Link {
    /// Runs for as long as the link does. What it learns outlasts the link, and the session.
    pub(super) async fn follow_ensemble(&self) {
        let path = &NodePath::top().with_full(CONFIG);
        let mut has_warned = false;
        loop {
            let read = self.fetch(
                path,
                Load::plain(path),
                |(data, ..): &(Vec<u8>, _, _)| data.len(),
                |zk| async move { zk.get_and_watch_data(CONFIG).await },
            );
            match read.await {
                Ok((config, _, watcher)) => {
                    self.settings.set_ensemble_config(String::from_utf8_lossy(&config).into());
                    watcher.changed().await;
                }
                Err(Error::ConnectionLoss { .. }) => sleep(self.session.tick()).await,
                Err(error) => {
                    if !std::mem::replace(&mut has_warned, true) {
                        tracing::warn!(%error, "cannot follow the ensemble, so the known hosts stay in use");
                    }
                    // No watch tells of a changed ACL.
                    sleep(self.session.timeout).await;
                }
            }
        }
    }
}
