//! A member's node in a double barrier, which goes when the member gives up.

use std::ops::Deref;
use std::sync::{Arc, Mutex};

use zookeeper_framework::unstable::RecipeSupport;
use zookeeper_framework::unstable::background::{Signal, catch_panic};
use zookeeper_framework::unstable::session::{DeleteOnDrop, Extension, Leftover};

use super::round::sweep;
use crate::member::Presence;
use crate::{Client, Result, path};

/// A client's nodes that are being deleted in the background, by their barriers' full paths.
#[derive(Default)]
struct Removals(Mutex<Vec<(String, Arc<Signal>)>>);

impl Extension for Removals {}

/// Dropping it deletes the node in the background.
#[derive(Debug)]
pub(super) struct MemberNode(DeleteOnDrop<Member>);

#[derive(Debug)]
pub(super) struct Member {
    pub(super) presence: Presence,
    barrier: String,
}

impl MemberNode {
    /// A node for the current session. It is not created yet.
    pub(super) async fn new(client: &Client, barrier: &str, name: &str) -> Result<Self> {
        // A member that gave up and tries again would count twice beside its last node.
        Self::all_removed(client, barrier).await?;
        let presence = Presence::new(client, &path::join(barrier, name)).await?;
        Ok(Self(DeleteOnDrop::new(Member { presence, barrier: client.full_path(barrier)? })))
    }

    /// Waits until the nodes that this client has dropped are gone.
    pub(super) async fn all_removed(client: &Client, barrier: &str) -> Result<()> {
        let (removals, barrier) = (client.extension::<Removals>(), client.full_path(barrier)?);
        let pending = || {
            let removals = removals.0.lock().unwrap();
            removals.iter().find(|(other, _)| *other == barrier).map(|(_, done)| done.clone())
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
    pub(super) async fn remove(self) -> Result<()> {
        self.presence.withdraw().await?;
        self.0.disarm();
        Ok(())
    }
}

impl Deref for MemberNode {
    type Target = Member;

    fn deref(&self) -> &Member {
        &self.0
    }
}

impl Leftover for Member {
    fn deletion(&mut self) -> Option<impl Future + Send + 'static> {
        let presence = (!self.presence.session.has_ended()).then(|| self.presence.clone())?;
        let (removals, done) = (presence.session.extension::<Removals>(), Arc::new(Signal::default()));
        removals.0.lock().unwrap().push((self.barrier.clone(), done.clone()));
        Some(async move {
            let remove = async {
                presence.withdraw().await?;
                sweep(&presence.session, path::split(&presence.path).0).await
            };
            // If the sweep fails, the next member to enter sweeps. Not even a panic may keep that one waiting.
            let _ = catch_panic(remove).await;
            removals.0.lock().unwrap().retain(|(_, other)| !Arc::ptr_eq(other, &done));
            done.raise();
        })
    }
}
