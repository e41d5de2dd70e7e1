//! A barrier at which a number of members start together and finish together.

use std::time::Duration;

use zookeeper_framework::background::timeout;

use super::round::{self, Round};
use super::seat::Seat;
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
    seat: Option<Seat>,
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
            return Err(Error::InvalidSetting { setting: "number of members", reason });
        }
        Ok(Self { client: client.clone(), path: path.into(), members, seat: None, round: None })
    }

    /// Waits until enough members have entered. One that comes while the barrier is open goes straight
    /// in, and one whose session expires while it waits enters again on the next.
    ///
    /// # Errors
    /// [`Error::ConnectionLoss`] if an outage outlasts the retry policy, and [`Error::Closed`].
    ///
    /// # Cancel safety
    /// A member that is cancelled or fails no longer counts: its node is deleted in the background.
    pub async fn enter(&mut self) -> Result<()> {
        if self.seat.is_some() {
            return Ok(());
        }
        let Self { client, path, members, .. } = &*self;
        // One name for all sessions, so that the member can never have two nodes.
        let name = uuid::Uuid::new_v4().to_string();
        let enter = async {
            loop {
                let seat = Seat::new(client, path, &name).await?;
                match round::enter(&seat.presence, *members).await {
                    Err(_) if seat.presence.session.has_ended() => {}
                    round => return Ok((Some(seat), Some(round?))),
                }
            }
        };
        (self.seat, self.round) = under_policy(client, path, enter).await?;
        Ok(())
    }

    /// As [`enter`](Self::enter), but gives up with `false` after `limit`. It then waits up to 100 ms more
    /// for its node to go, so that whoever comes next does not count it.
    pub async fn enter_timeout(&mut self, limit: Duration) -> Result<bool> {
        let entered = within(limit, self.enter()).await?;
        if !entered {
            timeout(WITHDRAWAL_WAIT, Seat::all_vacated(&self.client, &self.path)).await;
        }
        Ok(entered)
    }

    /// Says that this member has finished, and waits until all have.
    ///
    /// # Errors
    /// [`Error::NotOwner`] if it has not entered, and those of [`enter`](Self::enter).
    ///
    /// # Cancel safety
    /// Once polled, the member counts as finished. Call `leave` again to go on waiting for the others.
    pub async fn leave(&mut self) -> Result<()> {
        let Some(round) = &mut self.round else {
            return Err(Error::NotOwner { path: self.path.clone() });
        };
        let seat = self.seat.take();
        round.leave(&self.client, &self.path, seat).await?;
        self.round = None;
        Ok(())
    }

    /// As [`leave`](Self::leave), but gives `false` after `limit`, also when no server answers.
    pub async fn leave_timeout(&mut self, limit: Duration) -> Result<bool> {
        within(limit, self.leave()).await
    }

    /// The barrier's path, without the namespace.
    pub fn path(&self) -> &str {
        &self.path
    }
}
