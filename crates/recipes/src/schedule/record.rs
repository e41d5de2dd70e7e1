//! The node that remembers a job's last start.
//!
//! Its modification time is that start, and it has no data until the first. It is beside the lock's directory,
//! because Curator and go-zookeeper take every child of that for a contender.

use std::time::Duration;

use zookeeper_framework::unstable::background::uuid;

use crate::nodes::{ensure, existing};
use crate::{Client, CreateMode, Error, Hold, Outcome, Result, Transaction, participant, path};

/// No key of a keyed lock is escaped to end in this.
const SUFFIX: &str = "%last-run";

#[derive(Clone, Debug)]
pub(super) struct Record {
    client: Client,
    path: String,
}

impl Record {
    pub(super) fn beside(client: &Client, lock: &str) -> Result<Self> {
        if lock == "/" {
            let reason = "a job's last start is kept beside its lock, and nothing is beside the root".into();
            return Err(Error::InvalidPath { path: lock.into(), reason });
        }
        Ok(Self { client: client.clone(), path: format!("{lock}{SUFFIX}") })
    }

    /// Records a start, or else gives what is left of the last one's `period`.
    pub(super) async fn start(&self, hold: &Hold, period: Duration) -> Result<Option<Duration>> {
        let Self { client, path } = self;
        let mark = [&participant::this_process()[..], format!(" {}", uuid()).as_bytes()].concat();
        let mut doubt = None;
        loop {
            let read = existing(client.get(path).await).map_err(|error| doubt.clone().unwrap_or(error))?;
            let Some((last, stat)) = read else {
                ensure(client, path, &[]).await?;
                continue;
            };
            if last == mark {
                return Ok(None);
            }
            if !last.is_empty() {
                let Some(now) = self.server_time().await? else { continue };
                if let Some(left) = time_left(stat.mtime, now, period) {
                    return Ok(Some(left));
                }
            }
            // A write that goes unanswered can be applied late. Its version lets only one start through, and
            // the hold keeps it from using up a period after we have let go.
            match hold.commit_in(client, Transaction::new().set_if(path, &mark, stat.version)).await {
                Ok(_) => return Ok(None),
                Err(Error::BadVersion { .. } | Error::NoNode { .. }) => {}
                Err(error @ Error::OutcomeUnknown { .. }) => doubt = Some(error),
                Err(error) => return Err(doubt.unwrap_or(error)),
            }
        }
    }

    /// The servers tell the time only by stamping a write. This one leaves nothing, however late it is applied.
    /// `None` if it went unanswered, or the record has been deleted.
    async fn server_time(&self) -> Result<Option<i64>> {
        let probe = &path::join(&self.path, "now");
        let stamp =
            Transaction::new().create(probe, &[], CreateMode::Persistent).set(probe, &[]).delete(probe);
        match self.client.commit(stamp).await.as_deref() {
            Ok([_, Outcome::Set(stat), _]) => Ok(Some(stat.mtime)),
            Ok(_) => Err(Error::Refused { path: probe.into(), cause: "it answered another question".into() }),
            Err(Error::OutcomeUnknown { .. } | Error::NoNode { .. }) => Ok(None),
            Err(error) => Err(error.clone()),
        }
    }
}

/// `began` and `now` are in milliseconds. A clock that was set back makes the period longer, never shorter.
fn time_left(began: i64, now: i64, period: Duration) -> Option<Duration> {
    let between = Duration::from_millis(now.abs_diff(began));
    let left = if now < began { period.saturating_add(between) } else { period.saturating_sub(between) };
    (!left.is_zero()).then_some(left)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_ends_only_once_the_clock_has_passed_it() {
        let left = |now| time_left(5000, now, Duration::from_secs(1)).map(|left| left.as_millis());
        assert_eq!([3000, 5000, 5999, 6000, 9000].map(left), [Some(3000), Some(1000), Some(1), None, None]);
        assert_eq!(time_left(i64::MAX, i64::MIN, Duration::MAX), Some(Duration::MAX));
    }
}
