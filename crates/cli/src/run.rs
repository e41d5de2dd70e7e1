//! `zklock run`: take the lock, run the command, let go.

use std::convert::Infallible;
use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};
use zookeeper_recipes::{
    AtMostEvery, Client, Error, InterProcessLock, InterProcessMutex, InterProcessReadWriteLock,
    InterProcessSemaphore, JobOutcome, LockGuard,
};

use crate::args::Run;
use crate::exit::{Exit, Failure, Result, UNREACHABLE};
use crate::job::{self, Plan};
use crate::output::remark;
use crate::signals::Signals;
use crate::survey;

/// How long after the end of `--wait` a server may take to say whether the lock is free.
const LAST_ANSWER: Duration = Duration::from_secs(3);
/// A wait is explained once it has lasted this long.
const LONG_WAIT: Duration = Duration::from_secs(1);

pub(crate) async fn run(
    args: &Run,
    client: &Client,
    started: Instant,
    signals: &mut Signals,
) -> Result<Exit> {
    let lock = args.lock(client)?;
    let period = args.at_most_every.map(|period| AtMostEvery::new(client, &args.path, period)).transpose()?;
    let turn = async {
        let Some(grant) = args.acquire(&*lock, client, started).await? else {
            args.note(format_args!("{} is busy", args.path));
            return Ok(None);
        };
        if let Some(period) = period
            && let JobOutcome::TooSoon { due_in, .. } = period.start(&grant.0).await?
        {
            args.note(format_args!("{} has had its run, and is due again in {due_in:.1?}", args.path));
            return Ok(None);
        }
        Ok(Some(grant))
    };
    let wait = async {
        tokio::select! {
            grant = args.in_time(started, turn) => grant,
            never = args.explain_wait(client) => match never {},
        }
    };
    let (guard, session_timeout) = match signals.or(wait).await {
        Ok(Ok(Some(grant))) => grant,
        Ok(Ok(None)) => return Ok(Exit::Code(args.conflict_exit_code)),
        Ok(Err(failure)) => return Err(failure),
        Err(exit) => return Ok(exit),
    };
    args.note(format_args!("got {} after {:.3?}", args.path, started.elapsed()));

    let plan = Plan {
        command: &args.command(),
        session_timeout,
        heeds_revocation: !args.ignore_revoke,
        awaits_background: !args.close,
    };
    let exit = job::run(plan, &guard, signals).await?;
    // A signal may cut short the wait for the server, but must not hide a loss, which is told at once.
    let unlocked = if guard.is_held() { signals.or(guard.unlock()).await } else { Ok(guard.unlock().await) };
    match unlocked {
        Ok(Err(lost @ Error::LockLost { .. })) => return Err(lost.into()),
        // The work was done under the lock, and a failure would invite the caller to do it again.
        Ok(Err(error)) => remark(format_args!("the lock will be freed with its session: {error}")),
        Ok(Ok(())) | Err(_) => {}
    }
    Ok(exit)
}

impl Run {
    /// `None` for as long as it takes.
    fn patience(&self) -> Option<Duration> {
        if self.nonblock { Some(Duration::ZERO) } else { self.wait }
    }

    fn lock(&self, client: &Client) -> Result<Box<dyn InterProcessLock>> {
        let sides = || InterProcessReadWriteLock::new(client, &self.path);
        Ok(match self.permits {
            Some(limit) => Box::new(InterProcessSemaphore::new(client, &self.path, limit.get())?),
            None if self.shared => Box::new(sides()?.read_lock().clone()),
            None if self.write => Box::new(sides()?.write_lock().clone()),
            None => Box::new(InterProcessMutex::new(client, &self.path)?),
        })
    }

    /// The lock and the timeout of the session that holds it, or `None` if it is busy.
    async fn acquire<'a>(
        &self,
        lock: &'a dyn InterProcessLock,
        client: &Client,
        started: Instant,
    ) -> Result<Option<(LockGuard<'a>, Duration)>, Error> {
        let guard = match self.patience().map(|limit| limit.saturating_sub(started.elapsed())) {
            None => lock.lock().await,
            Some(Duration::ZERO) => lock.try_lock().await,
            Some(left) => match lock.lock_timeout(left).await {
                // Running out of time does not show that the lock is busy. Only a server's answer does.
                Err(Error::Timeout { .. }) => lock.try_lock().await,
                guard => guard,
            },
        };
        let guard = match guard {
            Err(Error::Busy { .. }) => return Ok(None),
            guard => guard?,
        };
        loop {
            if let Some(session_timeout) = client.session_timeout() {
                return Ok(Some((guard, session_timeout)));
            }
            tokio::select! {
                connected = client.connected() => connected?,
                () = guard.lost() => {
                    let cause = "it dropped as the lock was granted".into();
                    return Err(Error::ConnectionLoss { path: self.path.clone(), cause });
                }
            }
        }
    }

    /// Keeps `work` within `--wait`, also when no server answers.
    pub(crate) async fn in_time<T>(
        &self,
        started: Instant,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T> {
        let Some(wait) = self.patience().filter(|wait| !wait.is_zero()) else {
            return Ok(work.await?);
        };
        let left = wait.saturating_add(LAST_ANSWER).saturating_sub(started.elapsed());
        Ok(timeout(left, work).await.map_err(|_| {
            Failure::new(UNREACHABLE, format_args!("no ZooKeeper server answered within {wait:?}"))
        })??)
    }

    async fn explain_wait(&self, client: &Client) -> Infallible {
        if self.verbose || io::stderr().is_terminal() {
            let holders = loop {
                sleep(LONG_WAIT).await;
                let locks = survey::at(client, &self.path).await.unwrap_or_default();
                if let Some(holders) = locks.iter().find_map(survey::Lock::name_holders) {
                    break holders;
                }
            };
            remark(format_args!("waiting for {}, held by {holders}", self.path));
        }
        std::future::pending().await
    }

    fn note(&self, message: std::fmt::Arguments<'_>) {
        if self.verbose {
            remark(message);
        }
    }
}
