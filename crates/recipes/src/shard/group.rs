//! The shard group, and the loop that starts and stops a member's work.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::future::pending;
use std::pin::pin;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::watch;
use zookeeper_framework::unstable::background::Signal;

use super::member::Member;
use super::owner::own;
use crate::local::Handle;
use crate::queue::Mode;
use crate::{Client, Error, Hold, Result, path};

/// A member that is alone holds a lock for every shard, and one session can hold only so many.
const MAX_SHARDS: usize = 10_000;

/// Spreads the shards `0..n` over the processes that run it, so that each shard has one owner at a time.
///
/// Members own equally many, give or take one, and a join or a leave moves no more shards than that takes.
/// Each shard is a lock, so its work has a [`Hold`] and a fencing token of its own.
///
/// ```no_run
/// # use zookeeper_recipes::{Client, Hold, Result, ShardGroup};
/// # async fn consume(shard: usize, hold: Hold) {}
/// # async fn example(client: Client) -> Result<()> {
/// ShardGroup::new(&client, "/shards/orders", 64)?
///     .run(|shard: usize, hold: Hold| async move { consume(shard, hold).await })
///     .await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct ShardGroup {
    client: Client,
    path: String,
    shards: usize,
}

impl ShardGroup {
    /// The group at `path`. No I/O is done.
    ///
    /// # Errors
    /// [`Error::InvalidPath`], or [`Error::InvalidSetting`] unless `shards` is from 1 to 10,000.
    pub fn new(client: &Client, path: &str, shards: usize) -> Result<Self> {
        path::validate(path)?;
        if !(1..=MAX_SHARDS).contains(&shards) {
            let reason = format!("{shards} for {path:?} is not from 1 to {MAX_SHARDS}");
            return Err(Error::InvalidSetting { setting: "number of shards", reason, source: None });
        }
        Ok(Self { client: client.clone(), path: path.into(), shards })
    }

    /// Joins the group, and runs `work` for each shard that falls to this member, through any outage.
    ///
    /// | When | The shard's work |
    /// |---|---|
    /// | The shard must move, or the client is closed | Sees [`Hold::revoked`], and is cancelled a fifth of the session timeout later |
    /// | Its lock is lost | Is cancelled at once |
    /// | It ends or panics | Is logged, and started again after a second, with a new token |
    ///
    /// Each call is one member, whose shards run side by side in the calling task. To use several cores, spawn
    /// several calls.
    ///
    /// # Errors
    /// It ends only with an error, once all its work has stopped: [`Error::Closed`] when the client is closed,
    /// [`Error::InvalidSetting`] if the running members have another number of shards, or the server's refusal.
    ///
    /// # Cancel safety
    /// Dropping the future cancels the work at once and leaves the group.
    pub fn run<W, F>(&self, work: W) -> impl Future<Output = Result<()>> + use<W, F>
    where
        W: Fn(usize, Hold) -> F,
        F: Future<Output: Debug>,
    {
        self.run_until(pending(), work)
    }

    /// As [`run`](Self::run), until `shutdown` resolves. All work then sees [`Hold::revoked`], and once it has
    /// ended or been cancelled, the member leaves and this returns `Ok`.
    pub fn run_until<S, W, F>(&self, shutdown: S, work: W) -> impl Future<Output = Result<()>> + use<S, W, F>
    where
        S: Future<Output = ()>,
        W: Fn(usize, Hold) -> F,
        F: Future<Output: Debug>,
    {
        self.clone().take_part(shutdown, work)
    }

    /// The group's path, without the namespace.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// How many shards there are.
    pub fn shards(&self) -> usize {
        self.shards
    }

    /// The path of a shard's lock, for [`participants`](crate::participants) and [`revoke`](crate::revoke).
    pub fn lock_path(&self, shard: usize) -> String {
        path::join(&path::join(&self.path, "locks"), &shard.to_string())
    }

    async fn take_part<F: Future<Output: Debug>>(
        self,
        shutdown: impl Future<Output = ()>,
        work: impl Fn(usize, Hold) -> F,
    ) -> Result<()> {
        // It outlives the work, so that a group with another number of shards cannot start beside that work.
        let mut member = Member::new(&self.client, &self.path, self.shards)?;
        let (report, mut assigned) = watch::channel(BTreeSet::new());
        let (mut follow, mut shutdown) = (pin!(member.follow(report)), pin!(shutdown));
        let mut stops = BTreeMap::<usize, Arc<Signal>>::new();
        let mut owners = FuturesUnordered::new();
        let outcome = loop {
            tokio::select! {
                biased;
                () = &mut shutdown => break Ok(()),
                Err(error) = &mut follow => break Err(error),
                Ok(()) = assigned.changed() => {
                    let shards = assigned.borrow_and_update().clone();
                    stops.iter().filter(|(shard, _)| !shards.contains(shard)).for_each(|(_, stop)| stop.raise());
                    stops.retain(|_, stop| !stop.is_raised());
                    for shard in shards {
                        stops.entry(shard).or_insert_with(|| {
                            let stop = Arc::<Signal>::default();
                            owners.push(self.own(shard, stop.clone(), &work));
                            stop
                        });
                    }
                }
                Some(ended) = owners.next() => if ended.is_err() { break ended },
            }
        };
        stops.values().for_each(|stop| stop.raise());
        while owners.next().await.is_some() {}
        outcome
    }

    async fn own<F: Future<Output: Debug>>(
        &self,
        shard: usize,
        stop: Arc<Signal>,
        work: impl Fn(usize, Hold) -> F,
    ) -> Result<()> {
        let lock = Handle::new(&self.client, &self.lock_path(shard), Mode::Mutex)?;
        own(lock, &stop, |hold| work(shard, hold)).await
    }
}
