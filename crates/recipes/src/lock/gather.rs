//! Taking several locks in order, and giving them back if the call is no longer polled.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;
use zookeeper_framework::background::{self, timeout};

use super::guard::Guard;
use crate::Result;
use crate::local::{Call, Handle, offer_lifetime};

/// How often a call that has some of its locks shows that it is still being polled.
const SIGN_OF_LIFE: Duration = Duration::from_millis(200);

pub(super) async fn several(handles: &[Handle], call: Call) -> Result<Guard> {
    let mut lapses = 0_u8;
    loop {
        let gathered = Gathered::default();
        let result = tokio::select! {
            biased;
            result = gathered.gather(handles, call) => result,
            () = gathered.until_parked(offer_lifetime(lapses)) => Ok(Gathering::GivenBack),
        };
        let mut guard = take(&gathered.guard);
        match result {
            // A `try` leaves no node behind, but a timeout has no time left to see to that.
            Err(error) if call.is_try() => {
                let _ = guard.release().await;
                return Err(error);
            }
            Err(error) => return Err(error),
            Ok(Gathering::GivenBack) => lapses = lapses.saturating_add(1),
            Ok(Gathering::Complete) if guard.len() == handles.len() && guard.hold().is_held() => {
                return Ok(guard);
            }
            // One was lost while we waited for the next, so start again. If the caller held that one from
            // before, re-entering it then gives the error.
            Ok(Gathering::Complete) => {}
        }
    }
}

enum Gathering {
    Complete,
    /// The call went unpolled, and lost what it had.
    GivenBack,
}

/// The locks that a call has so far. They are kept where the library's thread can release them.
#[derive(Default)]
struct Gathered {
    guard: Arc<Mutex<Guard>>,
}

impl Gathered {
    async fn gather(&self, handles: &[Handle], call: Call) -> Result<Gathering> {
        for (count, handle) in handles.iter().enumerate() {
            let next = handle.enter(call).await?;
            let mut guard = self.guard.lock().unwrap();
            if guard.len() < count {
                return Ok(Gathering::GivenBack);
            }
            guard.add(next);
        }
        Ok(Gathering::Complete)
    }

    /// Has the locks released if this future is not polled for `patience`, and resolves when it finds that out.
    async fn until_parked(&self, patience: Duration) {
        let polled = Arc::new(Notify::new());
        let (guard, was_polled) = (self.guard.clone(), polled.clone());
        let mut watchdog = background::spawn(async move {
            while timeout(patience, was_polled.notified()).await.is_some() {}
            drop(take(&guard));
        });
        while timeout(SIGN_OF_LIFE, &mut watchdog).await.is_none() {
            polled.notify_one();
        }
    }
}

impl Drop for Gathered {
    /// A cancelled call lets go at once, and not when the library's thread has dropped the watchdog.
    fn drop(&mut self) {
        drop(take(&self.guard));
    }
}

fn take(guard: &Mutex<Guard>) -> Guard {
    std::mem::take(&mut guard.lock().unwrap())
}
