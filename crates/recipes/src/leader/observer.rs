//! Following an election without standing in it.

use crate::local::Handle;
use crate::nodes::watch_children;
use crate::{Client, Error, Participant, Result, Watch, participant, path};

/// Sees who leads a latch's or a selector's election.
///
/// ```no_run
/// # use zookeeper_recipes::{Client, LeaderObserver, Result};
/// # async fn example(client: Client) -> Result<()> {
/// let mut observer = LeaderObserver::new(&client, "/leaders/scheduler")?;
/// loop {
///     match observer.next().await? {
///         Some(leader) => println!("{:?} leads", leader.id),
///         None => println!("nobody leads"),
///     }
/// }
/// # }
/// ```
#[derive(Debug)]
pub struct LeaderObserver {
    client: Client,
    path: String,
    /// The node of the leader last reported, once one has been.
    reported: Option<Option<String>>,
}

impl LeaderObserver {
    /// An observer of the election at `path`. No I/O is done.
    ///
    /// # Errors
    /// [`Error::InvalidPath`].
    pub fn new(client: &Client, path: &str) -> Result<Self> {
        path::validate(path)?;
        Ok(Self { client: client.clone(), path: path.into(), reported: None })
    }

    pub(super) fn of(handle: &Handle) -> Self {
        Self { client: handle.spec.client.clone(), path: handle.spec.path.clone(), reported: None }
    }

    /// Who leads now, as the server has it. That candidate may already know that it has lost.
    pub async fn leader(&self) -> Result<Option<Participant>> {
        Ok(self.participants().await?.into_iter().next())
    }

    /// All candidates, in the order in which they will lead.
    pub async fn participants(&self) -> Result<Vec<Participant>> {
        participant::queue_at(&self.client, &self.path).await
    }

    /// The first call gives the leader now, and each later one waits for another. It sits out outages,
    /// may skip a leader that came and went meanwhile, and is cancel safe.
    pub async fn next(&mut self) -> Result<Option<Participant>> {
        loop {
            let (changed, leader) = match self.look().await {
                Err(Error::ConnectionLoss { .. }) => continue,
                looked => looked?,
            };
            let node = Some(leader.as_ref().map(|leader| leader.node.clone()));
            if self.reported != node {
                self.reported = node;
                return Ok(leader);
            }
            changed.await;
        }
    }

    /// The watch comes first, so that no change falls between it and the reading.
    async fn look(&self) -> Result<(Watch, Option<Participant>)> {
        Ok((watch_children(&self.client, &self.path).await?.1, self.leader().await?))
    }
}
