//! Taking several locks: all at once if they are free, and otherwise in order.
//!
//! A call lets the later locks go before it settles down to wait for an earlier one, so it cannot deadlock with
//! anyone who goes in the same order. If it is no longer polled, it gives back what it has.

use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::maybe_done;
use tokio::sync::Notify;
use zookeeper_framework::unstable::RecipeSupport;
use zookeeper_framework::unstable::background::{self, Instant, timeout};

use super::guard::Guard;
use crate::local::{Call, Handle, offer_lifetime};
use crate::{Error, Result};

/// The most locks that are tried at once. Their creates fit one request.
const AT_ONCE: usize = 128;

/// The longest that later locks are kept in the hope that the first is only being listed.
const LONGEST_LISTING: Duration = Duration::from_millis(100);

/// How often a call that has some of its locks shows that it is still being polled.
const SIGN_OF_LIFE: Duration = Duration::from_millis(200);

pub(super) async fn several(handles: &[Handle], call: Call) -> Result<Guard> {
    let mut lapses = 0_u8;
    loop {
        let gathered = Gathered::new(handles.len());
        let result = tokio::select! {
            biased;
            result = gathered.gather(handles, call) => result,
            () = gathered.until_parked(offer_lifetime(lapses)) => Ok(()),
        };
        match (result, take(&gathered.0).map(Guard::from_iter)) {
            // A `try` leaves no node behind, but a timeout has no time left to see to that.
            (Err(error), Some(mut guard)) if call.is_try() => {
                let _ = guard.unlock().await;
                return Err(error);
            }
            (Err(error), _) => return Err(error),
            (Ok(()), None) => lapses = lapses.saturating_add(1),
            (Ok(()), Some(guard)) if guard.hold().is_held() => return Ok(guard),
            // One was lost while we waited for the next, so start again. If the caller held that one from
            // before, re-entering it then gives the error.
            (Ok(()), Some(_)) => {}
        }
    }
}

/// A place for each lock, kept where the library's thread can release them. `None` once it has.
type Places = Mutex<Option<Vec<Option<Guard>>>>;

struct Gathered(Arc<Places>);

impl Gathered {
    fn new(count: usize) -> Self {
        Self(Arc::new(Mutex::new(Some(std::iter::repeat_with(|| None).take(count).collect()))))
    }

    /// Fills the places, or ends early if they have been given back.
    async fn gather(&self, handles: &[Handle], call: Call) -> Result<()> {
        let mut next = 0;
        while next < handles.len() && self.0.lock().unwrap().is_some() {
            let free = handles[next..].iter().take(AT_ONCE).take_while(|handle| handle.looks_free()).count();
            if free > 1 {
                let together = self.take_together(&handles[next..next + free], next, call);
                let taken = call.within_limit(&handles[next].spec.path, together).await?;
                next += taken;
                if taken == free {
                    continue;
                }
            }
            self.fill(next, &handles[next], call).await?;
            next += 1;
        }
        Ok(())
    }

    /// Queues for the first of `handles`, whose places begin at `first`, and tries the others in the same request.
    /// It keeps those before the first that is busy, and counts them.
    async fn take_together(&self, handles: &[Handle], first: usize, call: Call) -> Result<usize> {
        let attempt = |(index, handle): (usize, _)| {
            let call = if index == 0 { call.among_many() } else { call.among_many().as_try() };
            Box::pin(maybe_done(self.fill(first + index, handle, call)))
        };
        let mut attempts: Vec<_> = handles.iter().enumerate().map(attempt).collect();
        let (started, mut is_first_poll) = (Instant::now(), true);
        // Not `join_all`, which would give each a waker of its own, and so make each a different caller.
        poll_fn(|cx| {
            let _together = std::mem::take(&mut is_first_poll).then(|| handles[0].spec.client.hold_batches());
            let pending = attempts
                .iter_mut()
                .enumerate()
                .filter_map(|(index, attempt)| attempt.poll_unpin(cx).is_pending().then_some(index));
            if pending.max().unwrap_or(0) == 0 { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
        // The first may need a listing that the others did not. If it takes longer than that, it has a holder.
        if timeout(LONGEST_LISTING.min(2 * started.elapsed()), &mut attempts[0]).await.is_none() {
            drop(self.take_from(first + 1));
            attempts.truncate(1);
            (&mut attempts[0]).await;
        }

        let outcomes: Vec<_> =
            attempts.iter_mut().filter_map(|attempt| attempt.as_mut().take_output()).collect();
        let taken = outcomes.iter().take_while(|outcome| outcome.is_ok()).count();
        let is_fatal = |(index, error): &(usize, Error)| *index == 0 || !matches!(error, Error::Busy { .. });
        let mut errors =
            outcomes.into_iter().enumerate().filter_map(|(index, outcome)| Some((index, outcome.err()?)));
        if let Some((_, error)) = errors.find(is_fatal) {
            return Err(error);
        }
        let mut later = self.take_from(first + taken);
        if call.is_try() {
            let _ = later.unlock().await;
        }
        Ok(taken)
    }

    async fn fill(&self, place: usize, handle: &Handle, call: Call) -> Result<()> {
        let guard = Guard::of(handle, handle.enter(&call).await?);
        if let Some(places) = self.0.lock().unwrap().as_mut() {
            places[place] = Some(guard);
        }
        Ok(())
    }

    fn take_from(&self, first: usize) -> Guard {
        self.0
            .lock()
            .unwrap()
            .iter_mut()
            .flat_map(|places| &mut places[first..])
            .filter_map(Option::take)
            .collect()
    }

    /// Has the locks released if this future is not polled for `patience`, and resolves when it finds that out.
    async fn until_parked(&self, patience: Duration) {
        let polled = Arc::new(Notify::new());
        let (places, was_polled) = (self.0.clone(), polled.clone());
        let mut watchdog = background::spawn(async move {
            while timeout(patience, was_polled.notified()).await.is_some() {}
            drop(take(&places));
        });
        while timeout(SIGN_OF_LIFE, &mut watchdog).await.is_none() {
            polled.notify_one();
        }
    }
}

impl Drop for Gathered {
    /// A cancelled call lets go at once, and not when the library's thread has dropped the watchdog.
    fn drop(&mut self) {
        drop(take(&self.0));
    }
}

fn take(places: &Places) -> Option<impl Iterator<Item = Guard> + use<>> {
    places.lock().unwrap().take().map(|places| places.into_iter().flatten())
}
