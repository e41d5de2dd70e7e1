//! Decides when a session leaves a server that has been taken off the list of hosts.
//!
//! A connection that works is never given up for a list that may be wrong: another server must first be
//! seen to accept the client. If the move fails even so, the dialer goes back to the removed server.

use std::net::SocketAddr;

use super::Link;
use super::addresses::{Addresses, Target};
use super::wire::Wire;
use crate::background::{sleep, timeout};
use crate::settings::{HostList, Source};

impl Link {
    /// Resolves when this link to `server` should be dropped, with the address to try first.
    /// `follows_a_move` says that the link before this one was dropped for that reason.
    pub(super) async fn time_to_move(&self, server: &Target, follows_a_move: bool) -> SocketAddr {
        let session_timeout = self.session.timeout;
        let mut lists = self.settings.hosts.subscribe();
        if follows_a_move && server.source == Source::Removed {
            // The others accept a new session but not this one. Each try interrupts the client's work.
            timeout(session_timeout * 10, lists.changed()).await;
        }
        let mut addresses = Addresses::new(&self.settings);
        let mut has_warned = false;
        let is_removed = |list: &HostList| list.source(&server.host) == Source::Removed;
        loop {
            drop(lists.wait_for(is_removed).await);
            // All of a server's clients hear of its removal at once, and should not arrive elsewhere at once.
            sleep((session_timeout / 20).mul_f64(fastrand::f64())).await;
            if let Some(next) = Box::pin(self.find_another(&mut addresses)).await {
                timeout(session_timeout / 20, self.idle()).await;
                // The list may have changed again meanwhile.
                let list = self.settings.hosts.borrow().clone();
                if !is_removed(&list) || list.source(&next.host) == Source::Removed {
                    continue;
                }
                tracing::info!(from = %server.host, to = %next.host, "leaving a server that is no longer listed");
                return next.address;
            }
            if !std::mem::replace(&mut has_warned, true) {
                tracing::warn!(host = %server.host, "this server is no longer listed, but no other can be used");
            }
            timeout(session_timeout / 4, lists.changed()).await;
        }
    }

    /// A listed server that accepts the client, and grants the timeout that the session's leases rely on.
    async fn find_another(&self, addresses: &mut Addresses<'_>) -> Option<Target> {
        let (wanted, limit) = (self.session.timeout, self.session.grace());
        for target in addresses.next_round(limit, false).await {
            if target.source != Source::Removed
                && Wire::visit(&self.settings, &target, wanted, limit).await >= Some(wanted)
            {
                return Some(target);
            }
        }
        None
    }

    /// Resolves at a moment with no request in flight, so that dropping the link leaves no write in doubt.
    async fn idle(&self) {
        while matches!(self.flow.counts(), (sent, answered) if answered < sent) {
            self.catch_up().await;
        }
    }
}
