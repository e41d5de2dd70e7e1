//! Belonging to a group, and knowing who else does.

use std::collections::BTreeMap;
use std::time::Duration;

use super::PersistentNode;
use super::persistent::Kept;
use crate::nodes::{FailurePause, changes_until, within};
use crate::{Cache, CacheScope, Changes, Client, Result, path};

/// A member of a group that it shares with Curator's `GroupMember`.
///
/// It belongs until it leaves or is dropped, and joins again by itself after a lost session. If another
/// process has its id, it waits for that one to go.
///
/// ```no_run
/// # use zookeeper_recipes::{Client, GroupMember, Result};
/// # async fn example(client: Client) -> Result<()> {
/// let member = GroupMember::join(&client, "/groups/search", "replica-1", b"10.0.0.7:8080")?;
/// let mut changes = member.changes();
/// while let Some(members) = changes.next().await {
///     println!("the group is now {:?}", members?.keys());
/// }
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "the member leaves when it is dropped"]
pub struct GroupMember {
    id: String,
    node: PersistentNode,
    view: View,
}

/// One reader's view of the group, which lasts as long as the membership.
#[derive(Debug)]
struct View {
    group: Cache,
    membership: Kept,
    reported: Option<BTreeMap<String, Vec<u8>>>,
    pause: FailurePause,
}

impl GroupMember {
    /// Joins the group at `path` under `id`, in the background. The id is any text, and becomes the node's
    /// name by [`path::segment`], which escapes a `%` where Curator does not.
    ///
    /// # Errors
    /// [`Error::InvalidPath`](crate::Error::InvalidPath) and [`Error::TooLarge`](crate::Error::TooLarge).
    pub fn join(client: &Client, path: &str, id: &str, data: &[u8]) -> Result<Self> {
        path::validate(path)?;
        let node = PersistentNode::start(client, &path::join(path, &path::segment(id)), data)?;
        let view = View::new(Cache::of_part(client, path, CacheScope::new().max_depth(1))?, &node);
        Ok(Self { id: id.into(), node, view })
    }

    /// Waits until this member is among the [`members`](Self::members), through any outage. It is cancel
    /// safe.
    ///
    /// # Errors
    /// The membership has ended: the client is closed, or the server refuses it.
    pub async fn joined(&self) -> Result<()> {
        let czxid = self.node.creation().await?;
        // The cache may still have the node of the id's last owner.
        let ours = || self.view.group.get(self.node.path()).filter(|node| node.czxid >= czxid).map(drop);
        self.view.membership.during(self.view.group.until(ours)).await
    }

    /// As [`joined`](Self::joined), but fails with [`Timeout`](crate::Error::Timeout) after `limit`.
    pub async fn joined_timeout(&self, limit: Duration) -> Result<()> {
        within(self.node.path(), limit, self.joined()).await
    }

    /// Each member's data by its id, as last seen. This member is there only while its node is. It does
    /// no I/O.
    pub fn members(&self) -> BTreeMap<String, Vec<u8>> {
        members(&self.view.group)
    }

    /// A stream of the members: now, and after each change, as [`next`](Self::next) gives them.
    ///
    /// It ends when this member leaves or the client is closed, or after the error that ended the membership.
    pub fn changes(&self) -> Changes<Result<BTreeMap<String, Vec<u8>>>> {
        let view = View::new(self.view.group.clone(), &self.node);
        let has_ended = |view: &View| view.membership.has_failed();
        changes_until(view, |mut view| async { (view.next().await, view) }, has_ended)
    }

    /// The first call gives the members now, and each later one waits until they or their data differ.
    /// It sits out outages, may skip a member that came and went meanwhile, and is cancel safe.
    ///
    /// # Errors
    /// As [`joined`](Self::joined). After an error, the next call waits a second.
    pub async fn next(&mut self) -> Result<BTreeMap<String, Vec<u8>>> {
        self.view.next().await
    }

    /// Replaces this member's data, as [`PersistentNode::set_data`].
    pub async fn set_data(&self, data: &[u8]) -> Result<()> {
        self.node.set_data(data).await
    }

    /// This member's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The group's path, without the namespace.
    pub fn path(&self) -> &str {
        self.view.group.path()
    }

    /// Leaves the group, as [`PersistentNode::close`].
    pub async fn leave(self) -> Result<()> {
        self.node.close().await
    }
}

impl View {
    fn new(group: Cache, member: &PersistentNode) -> Self {
        Self { group, membership: member.kept(), reported: None, pause: FailurePause::default() }
    }

    async fn next(&mut self) -> Result<BTreeMap<String, Vec<u8>>> {
        let changed = || Some(members(&self.group)).filter(|now| self.reported.as_ref() != Some(now));
        let members = self.pause.before(self.membership.during(self.group.until(changed))).await?;
        Ok(self.reported.insert(members).clone())
    }
}

fn members(group: &Cache) -> BTreeMap<String, Vec<u8>> {
    let nodes = group.children(group.path()).into_iter();
    nodes.map(|node| (path::key(path::split(&node.path).1), node.data)).collect()
}
