//! Sends a batch as one transaction, and gives each caller the answer that it would have had alone.

use std::collections::BTreeSet;

use futures_util::future::join_all;

use super::Entry;
use crate::connection::Link;
use crate::op::{Action, Op};
use crate::path::NodePath;
use crate::{CreateMode, Error};

pub(super) async fn commit(link: &Link, batch: Vec<Entry>) {
    let mut missing_parent = None;
    if batch.len() > 1 {
        let parts = without_repeated_parents(&batch);
        let lengths: Vec<_> = parts.iter().map(|part| part.len()).collect();
        let ops: Vec<_> = parts.into_iter().flatten().collect();
        match link.commit(&ops).await {
            Ok(outcomes) => {
                let mut outcomes = outcomes.into_iter();
                for (entry, length) in batch.into_iter().zip(lengths) {
                    let _ = entry.reply.send(Ok(outcomes.by_ref().take(length).collect()));
                }
                return;
            }
            Err(Error::OutcomeUnknown { .. }) => return,
            Err(Error::NoNode { path }) => missing_parent = parent_that_is_missing(&ops, &path),
            Err(_) => {}
        }
    }
    // Nothing was applied. Sent one by one, each gets an answer that is its own, unless that is known already.
    let missing_parent = &missing_parent;
    join_all(batch.into_iter().map(|Entry { ops, reply }| async move {
        let Op { path, action } = &ops[0];
        if matches!(action, Action::Create(..)) && missing_parent.as_ref() == Some(&path.parent()) {
            let _ = reply.send(Err(Error::NoNode { path: path.local().into() }));
        } else if !reply.is_closed() {
            let _ = reply.send(link.commit(&ops.iter().collect::<Vec<_>>()).await);
        }
    }))
    .await;
}

/// The parent whose absence made the create of `failed` fail, if the batch itself cannot have caused that.
fn parent_that_is_missing(ops: &[&Op], failed: &str) -> Option<NodePath> {
    let mut named = ops.iter().filter(|op| op.path.local() == failed);
    let create = named.next().filter(|op| matches!(op.action, Action::Create(..)))?;
    let parent = create.path.parent();
    let is_clear =
        named.all(|op| op.path == create.path) && ops.iter().all(|op| op.path.full() != parent.full());
    is_clear.then_some(parent)
}

/// New lock directories under one new parent each begin by creating and marking it. Only the first need do so.
/// The others' outcomes are short by what was left out.
fn without_repeated_parents(batch: &[Entry]) -> Vec<&[Op]> {
    let mut made = BTreeSet::new();
    let mut parts = Vec::new();
    for entry in batch {
        let mut ops = entry.ops.as_slice();
        while let [create, Op { action: Action::Set(..), .. }, below @ ..] = ops
            && below.first().is_some_and(makes_container)
            && makes_container(create)
            && made.contains(create.path.full())
        {
            ops = below;
        }
        made.extend(ops.iter().filter(|op| makes_container(op)).map(|op| op.path.full()));
        parts.push(ops);
    }
    parts
}

fn makes_container(op: &Op) -> bool {
    matches!(op.action, Action::Create(_, CreateMode::Container))
}
