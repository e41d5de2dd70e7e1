//! Asking holders to let go.

use std::collections::BTreeMap;
use std::time::Duration;

use zookeeper_framework::unstable::background::timeout;

use super::note::{self, Ids};
use super::{Participant, queue_at};
use crate::nodes::existing;
use crate::queue::{NodeKind, REVOKE};
use crate::{Client, Result, path};

/// How long holders get to put their ids back or let go, before their ids are noted for them.
const ANSWER_WAIT: Duration = Duration::from_millis(500);

/// Asks the holders of the lock at `path` to let go, and returns how many were asked. Each decides for
/// itself: see [`Hold::revoked`](crate::Hold::revoked), or `makeRevocable` in Curator.
///
/// The request overwrites a holder's id. A holder from this library writes its id back. The id of one that has
/// not done so after half a second is saved in the data of the lock's directory, unless that has other data.
///
/// A latch's leader is not asked, since a write to its node would stall a Java successor.
pub async fn revoke(client: &Client, path: &str) -> Result<usize> {
    revoke_holders(client, &queue_at(client, path).await?).await
}

/// As [`revoke`], for the holders among `participants`, which must have been read in the client's namespace.
pub async fn revoke_holders(client: &Client, participants: &[Participant]) -> Result<usize> {
    let mut asked = Vec::new();
    for holder in participants.iter().filter(|node| node.is_holder && node.kind != NodeKind::Latch) {
        asked.extend(existing(client.set(&holder.node, REVOKE).await)?.map(|_| holder));
    }
    let count = asked.len();
    asked.retain(|holder| !holder.id.is_empty());
    // The holders have been asked, so a failure from here on is not the call's.
    if let Err(error) = save_ids(client, &asked).await {
        tracing::warn!(%error, "the ids of revoked holders could not be saved");
    }
    Ok(count)
}

async fn save_ids(client: &Client, asked: &[&Participant]) -> Result<()> {
    if let Some(answered) = timeout(ANSWER_WAIT, answers(client, asked)).await {
        return answered;
    }
    let nodes: Vec<_> = asked.iter().map(|holder| holder.node.clone()).collect();
    let mut notes = BTreeMap::<_, Ids>::new();
    for (holder, read) in asked.iter().zip(client.get_many(&nodes).await?) {
        if read.is_ok_and(|(data, _)| data == REVOKE) {
            let (directory, name) = path::split(&holder.node);
            notes.entry(directory).or_default().insert(name.into(), holder.id.clone());
        }
    }
    for (directory, ids) in notes {
        existing(note::write(client, directory, ids).await)?;
    }
    Ok(())
}

/// Waits until each node is gone or has its id again.
async fn answers(client: &Client, asked: &[&Participant]) -> Result<()> {
    for holder in asked {
        while let Some((data, _, changed)) = existing(client.get_and_watch(&holder.node).await)?
            && data == REVOKE
        {
            changed.await;
        }
    }
    Ok(())
}
