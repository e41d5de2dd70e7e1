//! A holder knows when it has lost.

mod cuts;
mod finality;
mod guarded;
mod latency;
pub(crate) mod pauses;
mod quorum;

use std::time::{Duration, Instant};

use zookeeper_recipes::{Client, ClientBuilder, Hold};
use zookeeper_testkit::{Direction, Proxy};

use crate::support::stage::{Waiter, mutex, take};
use crate::support::{World, soon};

/// The session timeout of a client that is to lose its session.
pub(crate) const T: Duration = Duration::from_secs(5);

pub(crate) fn short_lived(builder: ClientBuilder) -> ClientBuilder {
    builder.session_timeout(T)
}

/// A way to part a client from its server, until the proxy heals.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Cut {
    Swallow(Direction),
    Partition,
    Reset,
}

impl Cut {
    pub(crate) fn apply(self, proxy: &Proxy) {
        match self {
            Self::Swallow(direction) => proxy.swallow(direction),
            Self::Partition => proxy.stall(),
            Self::Reset => {
                proxy.refuse();
                proxy.reset();
            }
        }
    }

    /// Cuts a holder off for good, with another client waiting.
    pub(crate) async fn warns_the_holder_in_time(self) {
        let world = World::new().await;
        let (client, proxy) = world.proxied_with(short_lived).await;
        warned_in_time(&client, &world.witness, || self.apply(&proxy)).await;
    }
}

async fn warned_in_time(holder: &Client, rival: &Client, cut: impl FnOnce()) {
    let guard = take(&mutex(holder)).await;
    let successor = Waiter::ask(&mutex(rival)).await;
    successor.stays_out().await;
    assert!(guard.is_held());

    cut();
    let distrusted = async {
        tokio::time::sleep(T * 4 / 5).await;
        assert!(!guard.is_held(), "still trusted, a fifth of the timeout before it can expire");
    };
    tokio::join!(distrusted, succeeds_after_warning(&guard, successor, T / 5));
}

async fn succeeds_after_warning(hold: &Hold, successor: Waiter, warning: Duration) {
    let (told, (next, granted)) = tokio::join!(
        async {
            soon(hold.lost()).await;
            Instant::now()
        },
        async { (successor.granted().await, Instant::now()) }
    );
    let warned = granted.saturating_duration_since(told);
    assert!(warned >= warning, "the holder had {warned:?} to stop");
    assert!(next.token() > hold.token());
}
