//! Finds out how late the leader can hear of a session, so that a lease need not allow for the worst.

use super::addresses::Target;
use super::wire::Wire;
use super::{Link, Load};
use crate::background::sleep;
use crate::path::NodePath;

/// Lists the ensemble's members with their roles. Anyone may read it, and on a lone server it is empty.
pub(super) const CONFIG: &str = "/zookeeper/config";

impl Link {
    /// Runs once for each link. What it cannot find out stays at the worst.
    pub(super) async fn survey(&self, server: &Target) {
        // A client that takes one lock and leaves is spared the requests. Until then, attaching earns enough.
        sleep(self.session.timeout / 20).await;
        while !self.look_for_observers().await {
            sleep(self.session.tick()).await;
        }
        self.session.lease_wanted.raised().await;
        // A session can outlive all the servers that it began with, and the new ones may tick more slowly.
        if !self.session.is_tick_known(server.address) {
            self.look_for_tick(server).await;
        }
    }

    /// `false` if it should be tried again.
    async fn look_for_observers(&self) -> bool {
        let path = &NodePath::top().with_full(CONFIG);
        let read = self.fetch(
            path,
            Load::plain(path),
            |(data, _): &(Vec<u8>, _)| data.len(),
            |zk| async move { zk.get_data(CONFIG).await },
        );
        match read.await {
            Ok((members, _)) if !String::from_utf8_lossy(&members).contains(":observer") => {
                self.session.rule_out_observers();
                true
            }
            result => !matches!(result, Err(crate::Error::ConnectionLoss { .. })),
        }
    }

    /// A server does not tell its tick, but grants no session shorter than two. So this asks for a short one.
    /// Asking for less than 2T/15 would gain little, and would leave no margin for servers whose
    /// `minSessionTimeout` has been lowered.
    async fn look_for_tick(&self, target: &Target) {
        let short = self.session.timeout * 2 / 15;
        if let Some(granted) = Wire::visit(&self.settings, target, short, short).await {
            self.session.limit_tick(target.address, granted / 2);
        }
    }
}
