//! A barrier at which a number of members start together and finish together.

use std::time::Duration;

use zookeeper_framework::unstable::background::timeout;

use super::node::MemberNode;
use super::round::{self, Call, Round};
use crate::nodes::{under_policy, within};
use crate::{Client, Error, Result, path};

/// For how long a member that timed out waits for its node to go, before leaving that to the background.
const WITHDRAWAL_WAIT: Duration = Duration::from_millis(100);

/// One member of a barrier that it shares with Curator's `DistributedDoubleBarrier`.
///
/// Members wait in [`enter`](Self::enter) until there are enough of them, and in [`leave`](Self::leave)
/// until all have finished. Then they may enter again. A member that is dropped, or loses its session
/// after entering, counts as finished.
///
/// ```no_run
/// # use zookeeper_recipes::{Client, DistributedDoubleBarrier, Result};
/// # async fn compute() {}
/// # async fn example(client: Client) -> Result<()> {
/// let mut barrier = DistributedDoubleBarrier::new(&client, "/barriers/step", 3)?;
/// barrier.enter().await?;
/// compute().await;
/// barrier.leave().await?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct DistributedDoubleBarrier {
    client: Client,
    path: String,
    members: usize,
    /// From entering until a `leave` begins.
    node: Option<MemberNode>,
    /// From entering until a `leave` succeeds.
    round: Option<Round>,
}

impl DistributedDoubleBarrier {
    /// A member of the barrier at `path`, which opens for `members` of them. No I/O is done.
    ///
    /// # Errors
    /// [`Error::InvalidPath`], or [`Error::InvalidSetting`] for no members.
    pub fn new(client: &Client, path: &str, members: usize) -> Result<Self> {
        path::validate(path)?;
        if members == 0 {
            let reason = "0, and a barrier needs at least 1".into();
            return Err(Error::InvalidSetting { setting: "number of members", reason, source: None });
        }
        Ok(Self { client: client.clone(), path: path.into(), members, node: None, round: None })
    }

    /// Waits until enough members have entered. One that comes while the barrier is open goes straight
    /// in, and one whose session expires while it waits enters again on the next. A
    /// [`leave`](Self::leave) that was given up is finished first.
    ///
    /// # Errors
    /// [`Error::ConnectionLoss`] if an outage outlasts the retry policy, and [`Error::Closed`].
    ///
    /// # Cancel safety
    /// A member that is cancelled or fails no longer counts: its node is deleted in the background.
    pub async fn enter(&mut self) -> Result<()> {
        self.enter_as(Call::Waiting).await
    }

    async fn enter_as(&mut self, call: Call) -> Result<()> {
        if self.node.is_some() {
            return Ok(());
        }
        // The last round's `ready` would let us straight in.
        self.leave_as(call).await?;
        let Self { client, path, members, .. } = &*self;
        // One name for all sessions, so that the member can never have two nodes.
        let name = zookeeper_framework::unstable::background::uuid().to_string();
        let enter = async {
            loop {
                let node = MemberNode::new(client, path, &name).await?;
                match round::enter(&node.presence, *members, call).await {
                    Err(_) if node.presence.session.has_ended() => {}
                    round => return Ok((Some(node), Some(round?))),
                }
            }
        };
        (self.node, self.round) = under_policy(client, path, enter).await?;
        Ok(())
    }

    /// As [`enter`](Self::enter), but fails with [`Error::Timeout`] after `limit`. It then waits up to 100 ms
    /// more for its node to go, so that whoever comes next does not count it. A limit of zero is a
    /// try, which gets in if the barrier is open or this member opens it.
    pub async fn enter_timeout(&mut self, limit: Duration) -> Result<()> {
        let entered = match limit {
            Duration::ZERO => self.enter_as(Call::Try).await,
            _ => within(&self.path.clone(), limit, self.enter()).await,
        };
        if let Err(Error::Timeout { .. }) = entered {
            timeout(WITHDRAWAL_WAIT, MemberNode::all_removed(&self.client, &self.path)).await;
        }
        entered
    }

    /// Says that this member has finished, and waits until all have. If it has not entered, this does
    /// nothing.
    ///
    /// # Errors
    /// Those of [`enter`](Self::enter).
    ///
    /// # Cancel safety
    /// Once polled, the member counts as finished. Call `leave` again to go on waiting for the others.
    pub async fn leave(&mut self) -> Result<()> {
        self.leave_as(Call::Waiting).await
    }

    async fn leave_as(&mut self, call: Call) -> Result<()> {
        let Some(round) = &mut self.round else {
            return Ok(());
        };
        let node = self.node.take();
        round.leave(&self.client, &self.path, node, call).await?;
        self.round = None;
        Ok(())
    }

    /// As [`leave`](Self::leave), but fails with [`Error::Timeout`] after `limit`, also when no server answers.
    /// A limit of zero is a try, which succeeds if the others have finished.
    pub async fn leave_timeout(&mut self, limit: Duration) -> Result<()> {
        match limit {
            Duration::ZERO => self.leave_as(Call::Try).await,
            _ => within(&self.path.clone(), limit, self.leave()).await,
        }
    }

    /// The barrier's path, without the namespace.
    pub fn path(&self) -> &str {
        &self.path
    }
}
