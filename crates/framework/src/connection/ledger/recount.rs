//! Before a create is refused, the server is asked what the session really has, since others may have deleted
//! some of it. Callers only ask for that. The link does it, once for all who wait.

use std::time::Duration;

use tokio::sync::watch;

use super::Mark;
use crate::platform::Instant;

/// A full session's listing is large. After this many in a row have made no room, each is trusted for a while.
const FRUITLESS_RECOUNTS: u32 = 4;
const TRUSTED_FOR: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Recounts {
    wanted: watch::Sender<Mark>,
    latest: watch::Sender<Latest>,
}

#[derive(Default)]
struct Latest {
    began: Mark,
    fruitless: u32,
    trusted_until: Option<Instant>,
}

impl Recounts {
    /// Resolves after a recount that began later than `now`, or at once if the latest is still trusted.
    pub(crate) async fn ask(&self, now: Mark) {
        if self.latest.borrow().trusted_until.is_none_or(|until| Instant::now() >= until) {
            self.wanted.send_modify(|wanted| *wanted = now.max(*wanted));
            let _ = self.latest.subscribe().wait_for(|latest| latest.began > now).await;
        }
    }

    /// Resolves once someone waits for a recount.
    pub(crate) async fn asked(&self) {
        let began = self.latest.borrow().began;
        let _ = self.wanted.subscribe().wait_for(|&wanted| wanted > began).await;
    }

    pub(crate) fn finish(&self, began: Mark, made_room: bool) {
        self.latest.send_modify(|latest| {
            let fruitless = if made_room { 0 } else { latest.fruitless.saturating_add(1) };
            let trusted_until = (fruitless >= FRUITLESS_RECOUNTS).then(|| Instant::now() + TRUSTED_FOR);
            *latest = Latest { began, fruitless, trusted_until };
        });
    }
}
