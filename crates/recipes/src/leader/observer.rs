//! Following an election without standing in it.

use crate::local::Handle;
use crate::nodes::{FailurePause, changes, watch_children};
use crate::{Changes, Client, Error, Participant, Result, Watch, participant, path};

/// Sees who leads a latch's or a selector's election.
///
/// ```no_run
/// # use zookeeper_recipes::{Client, LeaderObserver, Result};
/// # async fn example(client: Client) -> Result<()> {
/// let mut leaders = LeaderObserver::new(&client, "/leaders/scheduler")?.changes();
/// while let Some(leader) = leaders.next().await {
///     match leader? {
///         Some(leader) => println!("{:?} leads", leader.id),
///         None => println!("nobody leads"),
///     }
/// }
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct LeaderObserver {
    client: Client,
    path: String,
    /// The node of the leader last reported, once one has been.
    reported: Option<Option<String>>,
    pause: FailurePause,
}

impl LeaderObserver {
    /// An observer of the election at `path`. No I/O is done.
    ///
    /// # Errors
    /// [`Error::InvalidPath`].
    pub fn new(client: &Client, path: &str) -> Result<Self> {
        path::validate(path)?;
        Ok(Self::at(client, path))
    }

    pub(super) fn of(handle: &Handle) -> Self {
        Self::at(&handle.spec.client, &handle.spec.path)
    }

    fn at(client: &Client, path: &str) -> Self {
        Self { client: client.clone(), path: path.into(), reported: None, pause: FailurePause::default() }
    }

    /// Who leads now, as the server has it. That candidate may already know that it has lost.
    pub async fn leader(&self) -> Result<Option<Participant>> {
        Ok(self.participants().await?.into_iter().next())
    }

    /// All candidates, in the order in which they will lead.
    pub async fn participants(&self) -> Result<Vec<Participant>> {
        participant::queue_at(&self.client, &self.path).await
    }

    /// A stream of who leads: now, and after each change, as [`next`](Self::next) gives it.
    ///
    /// It ends when the client is closed, or after an error that will not pass, such as [`Error::NoAuth`].
    pub fn changes(&self) -> Changes<Result<Option<Participant>>> {
        changes(Self::at(&self.client, &self.path), |mut observer| async {
            (observer.next().await, observer)
        })
    }

    /// The first call gives the leader now, and each later one waits for another. It sits out outages,
    /// may skip a leader that came and went meanwhile, and is cancel safe. After an error, it waits a second.
    pub async fn next(&mut self) -> Result<Option<Participant>> {
        let Self { client, path, reported, pause } = self;
        let another_leader = async {
            loop {
                let (changed, leader) = match look(client, path).await {
                    Err(Error::ConnectionLoss { .. }) => continue,
                    looked => looked?,
                };
                let node = Some(leader.as_ref().map(|leader| leader.node.clone()));
                if *reported != node {
                    *reported = node;
                    return Ok(leader);
                }
                changed.await;
            }
        };
        pause.before(another_leader).await
    }
}

/// The watch comes first, so that no change falls between it and the reading.
async fn look(client: &Client, path: &str) -> Result<(Watch, Option<Participant>)> {
    let (_, changed) = watch_children(client, path).await?;
    Ok((changed, participant::queue_at(client, path).await?.into_iter().next()))
}
