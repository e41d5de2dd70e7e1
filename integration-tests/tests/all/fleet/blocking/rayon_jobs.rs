//! A rayon worker that starts one job in the middle of another.

use std::sync::mpsc::channel;

use rayon::ThreadPoolBuilder;
use rayon::prelude::*;
use zookeeper_recipes::blocking::{InterProcessMultiLock, InterProcessReadWriteLock};
use zookeeper_recipes::{Error, Result};

use super::{clients, mutex};
use crate::support::Attempt;
use crate::support::stage::LOCK;

/// Runs `holder` on a pool of one worker. When it calls its argument, that worker runs the job `stranger`.
fn interrupted<T: Send>(
    holder: impl FnOnce(&dyn Fn()) -> Result<()> + Send,
    stranger: impl FnOnce() -> T + Send,
) -> T {
    let (tell, told) = channel();
    ThreadPoolBuilder::new().num_threads(1).build().unwrap().scope(|scope| {
        scope.spawn(move |_| tell.send(stranger()).unwrap());
        holder(&|| assert_eq!(rayon::yield_now(), Some(rayon::Yield::Executed))).unwrap();
    });
    told.recv().unwrap()
}

fn is_refused<T>(result: Result<T>) -> bool {
    matches!(result, Err(Error::InvalidSetting { setting: "re-entry", .. }))
}

#[test]
fn a_stolen_job_re_enters_no_hold_of_the_job_beneath_it() {
    let [client, _] = clients();
    let lock = mutex(&client);
    let both = InterProcessMultiLock::from_paths(&client, ["/free", LOCK]).unwrap();
    let stranger = || {
        [
            lock.try_lock().is_busy(),
            is_refused(lock.with_lock(|_| ())),
            is_refused(lock.lock()),
            is_refused(lock.lock_owned()),
            is_refused(lock.clone().acquire()),
            is_refused(both.lock()),
        ]
    };
    assert_eq!(interrupted(|steal| lock.with_lock(|_| steal()), stranger), [true; 6]);
    let acquirer = |steal: &dyn Fn()| {
        let mut lock = lock.clone();
        lock.acquire()?;
        steal();
        lock.release()
    };
    assert_eq!(interrupted(acquirer, stranger), [true; 6]);
    assert!(interrupted(|steal| lock.lock().map(|_guard| steal()), || lock.try_with_lock(|_| ()).is_busy()));
}

#[test]
fn a_stolen_reader_joins_a_reader_but_not_a_writer() {
    let [client, _] = clients();
    let lock = InterProcessReadWriteLock::new(&client, LOCK).unwrap();
    let read = || lock.read_lock().with_lock(|_| ());
    assert_eq!(interrupted(|steal| lock.read_lock().with_lock(|_| steal()), read), Ok(()));
    assert!(is_refused(interrupted(|steal| lock.write_lock().with_lock(|_| steal()), read)));
}

#[test]
fn jobs_take_turns_and_nest_through_their_own_handle() {
    let [client, _] = clients();
    let job = |_| {
        let mut lock = mutex(&client);
        lock.acquire()?;
        lock.acquire()?;
        let (token, count) = lock.with_lock(|hold| (hold.token(), lock.hold_count()))?;
        assert_eq!(count, 3);
        lock.release()?;
        lock.release().map(|()| token)
    };
    let pool = ThreadPoolBuilder::new().num_threads(4).build().unwrap();
    let tokens: Result<std::collections::BTreeSet<_>> =
        pool.install(|| (0..20).into_par_iter().map(job).collect());
    assert_eq!(tokens.unwrap().len(), 20);
}
