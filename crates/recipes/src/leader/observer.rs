//! Following an election without standing in it.

use std::time::Duration;

use zookeeper_framework::unstable::background::{sleep, timeout};

use crate::local::Handle;
use crate::nodes::{FailurePause, changes, watch_children};
use crate::{Changes, Client, Error, Participant, Result, Watch, participant, path};

/// The pauses between looks at a leader whose id a revocation has overwritten. They outlast the time that the
/// leader takes to write it back, or the revoker to save it.
const ID_PAUSES: [Duration; 4] = {
    let ms = Duration::from_millis;
    [ms(20), ms(130), ms(450), ms(900)]
};

/// How often a stream looks again for an id that those pauses did not bring.
const ID_RETRY: Duration = Duration::from_secs(5);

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
    /// The leader last reported, once one has been.
    reported: Option<Option<Participant>>,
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
    ///
    /// A revoked leader keeps its id. Only if another library both leads and revokes is the id lost, and empty.
    pub async fn leader(&self) -> Result<Option<Participant>> {
        Ok(self.participants().await?.into_iter().next())
    }

    /// All candidates, in the order in which they will lead.
    pub async fn participants(&self) -> Result<Vec<Participant>> {
        candidates(&self.client, &self.path).await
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
                if reported.as_ref().is_none_or(|told| is_news(told.as_ref(), leader.as_ref())) {
                    return Ok(reported.insert(leader).clone());
                }
                match reported {
                    Some(Some(told)) if told.lacks_id() => drop(timeout(ID_RETRY, changed).await),
                    _ => drop(changed.await),
                }
            }
        };
        pause.before(another_leader).await
    }
}

/// The watch comes first, so that no change falls between it and the reading.
async fn look(client: &Client, path: &str) -> Result<(Watch, Option<Participant>)> {
    let (_, changed) = watch_children(client, path).await?;
    Ok((changed, candidates(client, path).await?.into_iter().next()))
}

/// The queue. If a revocation has just overwritten the leader's id, this waits for it to be known again.
async fn candidates(client: &Client, path: &str) -> Result<Vec<Participant>> {
    let mut pauses = ID_PAUSES.into_iter();
    loop {
        let queue = participant::queue_at(client, path).await?;
        match pauses.next() {
            Some(pause) if queue.first().is_some_and(Participant::lacks_id) => sleep(pause).await,
            _ => return Ok(queue),
        }
    }
}

/// Whether another leads now, or the id that was missing has turned up.
fn is_news(told: Option<&Participant>, now: Option<&Participant>) -> bool {
    match (told, now) {
        (Some(told), Some(now)) => told.node != now.node || (told.lacks_id() && !now.lacks_id()),
        _ => told.is_some() != now.is_some(),
    }
}
