//! The double barrier's protocol: a child for each member, and `ready` once there have been enough.

use std::collections::BTreeSet;

use zookeeper_framework::unstable::session::Fence;

use super::node::MemberNode;
use crate::member::Presence;
use crate::nodes::{existing, timed_out, under_policy};
use crate::{Client, CreateMode, Error, EventKind, Result, Transaction, path};

const READY: &str = "ready";

/// Opening checks that this many of the members are still there. More would not fit in a request.
const MOST_CHECKS: usize = 1000;

/// What a call does where it would have to wait for another member.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Call {
    Waiting,
    /// It fails with [`Error::Timeout`].
    Try,
}

/// One opening of the barrier, as a member knows it.
#[derive(Debug)]
pub(super) struct Round {
    /// The transaction that created its `ready`, unless that went before we could look.
    opened: Option<i64>,
    members: BTreeSet<String>,
}

/// Creates the member's node, and waits until the barrier opens.
pub(super) async fn enter(presence: &Presence, quorum: usize, call: Call) -> Result<Round> {
    let (client, (barrier, _)) = (&presence.session, path::split(&presence.path));
    let ready = path::join(barrier, READY);
    sweep(client, barrier).await?;
    let mut was_opened = false;
    loop {
        let (_, evicted) = presence.occupy(&[]).await?;
        let (stat, mut opened) = client.exists_and_watch(&ready).await?;
        let members = members(client, barrier).await?;
        // `ready` may be gone already: a Curator member deletes it when its `leave` times out.
        if stat.is_some() || was_opened {
            return Ok(Round { opened: stat.map(|stat| stat.czxid), members });
        }
        if members.len() >= quorum {
            try_to_open(client, barrier, members.iter().take(quorum.min(MOST_CHECKS))).await?;
        } else if call == Call::Try && !opened.has_fired() {
            return Err(timed_out(barrier));
        } else {
            tokio::select! { biased; _ = &mut opened => {}, _ = evicted => {} }
        }
        was_opened = opened.has_fired() && opened.await.kind == EventKind::Created;
    }
}

/// Creates `ready`, unless one of the `counted` members has given up since the listing.
async fn try_to_open(client: &Client, barrier: &str, counted: impl Iterator<Item = &String>) -> Result<()> {
    let open = counted
        .fold(Transaction::new(), |open, name| open.check_exists(&path::join(barrier, name)))
        .create(&path::join(barrier, READY), &[], CreateMode::Persistent);
    match existing(client.commit(open).await) {
        Ok(_) | Err(Error::NodeExists { .. } | Error::OutcomeUnknown { .. }) => Ok(()),
        Err(error) => Err(error),
    }
}

impl Round {
    /// Deletes the member's node, and waits until the others' are gone.
    ///
    /// The lowest node goes last, and the others watch it. Curator's members rely on that: they take any
    /// single node that is left for it.
    pub(super) async fn leave(
        &mut self,
        client: &Client,
        barrier: &str,
        mut node: Option<MemberNode>,
        call: Call,
    ) -> Result<()> {
        loop {
            let members = self.remaining(client, barrier).await?;
            let stays = call == Call::Waiting
                && members.len() > 1
                && node.as_ref().map(MemberNode::name) == members.first().map(String::as_str);
            if !stays && let Some(node) = node.take() {
                under_policy(client, barrier, node.remove()).await?;
                continue;
            }
            let awaited = if stays { members.last() } else { members.first() };
            let Some(awaited) = awaited else { return sweep(client, barrier).await };
            if call == Call::Try {
                return Err(timed_out(barrier));
            }
            if let (Some(_), gone) = client.exists_and_watch(&path::join(barrier, awaited)).await? {
                gone.await;
            }
        }
    }

    /// Once `ready` is gone or new, a node that we have not seen belongs to the next round, which may be
    /// waiting for us.
    async fn remaining(&mut self, client: &Client, barrier: &str) -> Result<BTreeSet<String>> {
        let listed = members(client, barrier).await?;
        let ready = client.exists(&path::join(barrier, READY)).await?;
        if ready.is_some_and(|ready| Some(ready.czxid) == self.opened) {
            self.members = listed;
        } else {
            self.members.retain(|name| listed.contains(name));
        }
        Ok(self.members.clone())
    }
}

async fn members(client: &Client, barrier: &str) -> Result<BTreeSet<String>> {
    let names = existing(client.children(barrier).await)?.unwrap_or_default();
    Ok(names.into_iter().filter(|name| name != READY).collect())
}

/// Deletes a `ready` that has outlived its members, and would let the next one straight in.
pub(super) async fn sweep(client: &Client, barrier: &str) -> Result<()> {
    let ready = &path::join(barrier, READY);
    while has_only_ready(client, barrier).await? {
        // A delete that was applied late would take the next round's `ready`, perhaps before all had seen it.
        // The fence stands outside the barrier, where Curator's members do not count it.
        let fence = Fence::beside(client, barrier).await?;
        if !has_only_ready(client, barrier).await? {
            break;
        }
        match existing(fence.delete(ready).await) {
            Ok(Some(false)) | Err(Error::OutcomeUnknown { .. }) => {}
            result => return result.map(drop),
        }
    }
    Ok(())
}

async fn has_only_ready(client: &Client, barrier: &str) -> Result<bool> {
    Ok(existing(client.children(barrier).await)?.is_some_and(|names| names == [READY]))
}
