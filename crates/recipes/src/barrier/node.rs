//! A member's node in a double barrier, which goes when the member gives up.

use std::sync::{Arc, Mutex};

use zookeeper_framework::background::{self, Signal};

use super::round::sweep;
use crate::member::Presence;
use crate::{Client, Result, path};

/// The nodes that are being deleted in the background, by client and barrier.
static REMOVING: Mutex<Vec<(Key, Arc<Signal>)>> = Mutex::new(Vec::new());

type Key = (u64, String);

/// Dropping it deletes the node in the background.
#[derive(Debug)]
pub(super) struct MemberNode {
    pub(super) presence: Presence,
    key: Key,
    may_exist: bool,
}

impl MemberNode {
    /// A node for the current session. It is not created yet.
    pub(super) async fn new(client: &Client, barrier: &str, name: &str) -> Result<Self> {
        // A member that gave up and tries again would count twice beside its last node.
        Self::all_removed(client, barrier).await?;
        let presence = Presence::new(client, &path::join(barrier, name)).await?;
        Ok(Self { presence, key: key(client, barrier)?, may_exist: true })
    }

    /// Waits until the nodes that this client has dropped are gone.
    pub(super) async fn all_removed(client: &Client, barrier: &str) -> Result<()> {
        let key = key(client, barrier)?;
        let pending = || {
            let removing = REMOVING.lock().unwrap();
            removing.iter().find(|(other, _)| *other == key).map(|(_, done)| done.clone())
        };
        while let Some(done) = pending() {
            done.raised().await;
        }
        Ok(())
    }

    pub(super) fn name(&self) -> &str {
        path::split(&self.presence.path).1
    }

    /// Deletes the node, and waits until it is gone.
    pub(super) async fn remove(mut self) -> Result<()> {
        self.presence.withdraw().await?;
        self.may_exist = false;
        Ok(())
    }
}

fn key(client: &Client, barrier: &str) -> Result<Key> {
    Ok((client.id(), client.full_path(barrier)?))
}

impl Drop for MemberNode {
    fn drop(&mut self) {
        if !self.may_exist || self.presence.session.has_ended() {
            return;
        }
        let (presence, done) = (self.presence.clone(), Arc::new(Signal::default()));
        REMOVING.lock().unwrap().push((self.key.clone(), done.clone()));
        background::spawn_cleanup(async move {
            if presence.withdraw().await.is_ok() {
                // If this fails, the next member to enter sweeps.
                let _ = sweep(&presence.session, path::split(&presence.path).0).await;
            }
            REMOVING.lock().unwrap().retain(|(_, other)| !Arc::ptr_eq(other, &done));
            done.raise();
        });
    }
}
