//! A place in a queue: one node of one session.

mod standing;

use std::future::poll_fn;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use zookeeper_framework::unstable::background::sleep;
use zookeeper_framework::unstable::session::{Directory, Ephemeral, LeaseKeeper, Session};

pub(super) use self::standing::Standing;
use super::name::{Contender, LAST_NUMBER, NodeKind, REVOKE};
use crate::nodes::existing;
use crate::{Client, Error, Result, Watch, path};

/// How long a node is held before it is watched. Shorter holds pay nothing for the watch.
const WATCH_AFTER: Duration = Duration::from_millis(100);

/// One client's side of the queue at one path.
pub(super) struct Queue {
    pub(super) directory: Directory,
    /// Keeps our nodes in the order that they were asked for.
    entrance: tokio::sync::Mutex<()>,
    streak: std::sync::Mutex<Option<Streak>>,
    was_uncontended: AtomicBool,
    had_to_wait: AtomicBool,
}

/// What [`Standing::NextAfterOwn`] needs to know of our last node.
struct Streak {
    /// The last number that its create used up.
    number: u32,
    directory: Box<Watch>,
}

pub(super) struct Ticket {
    pub(super) node: Arc<Ephemeral>,
    pub(super) kind: NodeKind,
    pub(super) number: u32,
    pub(super) standing: Standing,
    pub(super) is_revoked: bool,
    pub(super) keeper: Option<LeaseKeeper>,
    /// On our own node, once we have had reason to look at it.
    pub(super) watch: Option<Watch>,
    directory: Option<Box<Watch>>,
}

impl Queue {
    pub(super) fn new(client: &Client, path: &str) -> Result<Self> {
        Ok(Self {
            directory: Directory::new(client, path)?,
            entrance: Default::default(),
            streak: Default::default(),
            was_uncontended: false.into(),
            had_to_wait: false.into(),
        })
    }

    pub(super) fn had_to_wait(&self) -> bool {
        self.had_to_wait.load(Ordering::Relaxed)
    }

    /// Joins the queue at its end. With `shares_request`, the create goes out with those of other locks.
    pub(super) async fn join(
        &self,
        session: &Session,
        name: &str,
        data: &[u8],
        shares_request: bool,
    ) -> Result<Ticket> {
        let entrance = self.entrance.lock().await;
        // Taken before the create: a downgrade after it would leave a node ahead without using a number.
        let streak = self.streak.lock().unwrap().take();
        let node = match shares_request {
            true => Box::pin(self.directory.add_in_batch(session, name, data)).await,
            false => self.directory.add(session, name, data).await,
        };
        let mut ticket = Ticket::new(node?)?;
        drop(entrance);
        // Checked after the create's reply, which any earlier event has come before.
        let streak = streak.and_then(|mut streak| (!streak.directory.has_fired()).then_some(streak));
        ticket.standing = Standing::on_joining(ticket.number, streak.as_ref().map(|streak| streak.number));
        ticket.directory = streak.map(|streak| streak.directory);
        Ok(ticket)
    }

    /// Deletes the ticket's node. `false` if it was gone already.
    pub(super) async fn leave(&self, mut ticket: Ticket) -> Result<bool> {
        ticket.keeper = None;
        self.had_to_wait.store(ticket.standing.has_waited(), Ordering::Relaxed);
        // A lock that is taken once, or is always contended, would never earn the watch back.
        let is_uncontended = ticket.standing.is_uncontended();
        let was_uncontended = self.was_uncontended.swap(is_uncontended, Ordering::Relaxed);
        if was_uncontended && is_uncontended && ticket.directory.is_none() {
            let watched = ticket.node.session().get_and_watch(self.directory.path()).await;
            ticket.directory = watched.ok().map(|(_, _, watch)| Box::new(watch));
        }
        // If our node is there to be deleted after the watch was set, the watch is on our directory.
        let deleted = ticket.node.delete().await?;
        if deleted && ticket.standing.is_first() {
            let number = ticket.number.saturating_add(ticket.node.extra_numbers());
            *self.streak.lock().unwrap() = ticket.directory.map(|directory| Streak { number, directory });
        }
        Ok(deleted)
    }
}

impl Ticket {
    fn new(node: Ephemeral) -> Result<Self> {
        let Contender { kind, number, .. } = Contender::parse(node.name().into()).ok_or_else(|| {
            Error::Refused { path: node.path().into(), cause: "its number cannot be read".into() }
        })?;
        let node = Arc::new(node);
        Ok(Self {
            node,
            kind,
            number,
            standing: Standing::New,
            is_revoked: false,
            keeper: None,
            watch: None,
            directory: None,
        })
    }

    /// A read ticket in the place of a writer that holds, as Curator makes them since 5.5. Joining at the
    /// end would let the writers in between in. `None` if the writer's node is gone.
    pub(super) async fn beside(writer: &Ephemeral, data: &[u8]) -> Result<Option<Self>> {
        // At the last number, nodes are ordered by age, so ours must take the number before.
        let number =
            Contender::parse(writer.name().into()).map_or(0, |writer| writer.number.min(LAST_NUMBER - 1));
        let node = writer.sibling(&format!("{}{number:010}", NodeKind::Read.marker()), data).await?;
        node.map(|node| Ok(Self { standing: Standing::BesideWriter, ..Self::new(node)? })).transpose()
    }

    pub(super) fn directory(&self) -> &str {
        path::split(self.node.path()).0
    }

    /// Makes sure that our own node is watched. `false` if it is gone.
    pub(super) async fn watch_own(&mut self) -> Result<bool> {
        if self.watch.as_mut().is_none_or(Watch::has_fired) {
            let read = existing(Box::pin(self.node.watch()).await)?;
            self.is_revoked |= read.as_ref().is_some_and(|(data, ..)| data == REVOKE);
            self.watch = read.map(|(_, _, watch)| watch);
        }
        Ok(self.watch.is_some())
    }

    async fn watch_own_patiently(&mut self) -> bool {
        loop {
            match self.watch_own().await {
                // Lost connections say nothing of the node, and the lease covers them.
                Err(Error::EndsConnection { .. }) => sleep(WATCH_AFTER).await,
                is_there => return is_there.unwrap_or(false),
            }
        }
    }

    /// Resolves when the watch on our own node fires.
    pub(super) fn touched(&mut self) -> impl Future<Output = ()> {
        any_touched(slice::from_mut(self))
    }
}

/// Resolves once any of these nodes is gone. Until then, it calls `on_revoked` for each that is asked for.
///
/// It is no `async fn`, whose arguments every held lock would keep twice.
#[expect(clippy::manual_async_fn)]
pub(super) fn any_deleted(
    tickets: &mut [Ticket],
    on_revoked: impl Fn(&Ephemeral),
) -> impl Future<Output = ()> {
    async move {
        if tickets.iter().all(|ticket| ticket.watch.is_none()) {
            Box::pin(sleep(WATCH_AFTER)).await;
        }
        while Box::pin(watch_all(tickets)).await {
            for ticket in tickets.iter_mut() {
                if std::mem::take(&mut ticket.is_revoked) {
                    on_revoked(&ticket.node);
                }
            }
            any_touched(tickets).await;
        }
    }
}

/// `false` as soon as one is found to be gone.
async fn watch_all(tickets: &mut [Ticket]) -> bool {
    let mut watching: FuturesUnordered<_> = tickets.iter_mut().map(Ticket::watch_own_patiently).collect();
    while let Some(is_there) = watching.next().await {
        if !is_there {
            return false;
        }
    }
    true
}

fn any_touched(tickets: &mut [Ticket]) -> impl Future<Output = ()> {
    poll_fn(|cx| {
        let mut watches = tickets.iter_mut().map(|ticket| ticket.watch.as_mut());
        let is_touched = watches.any(|watch| watch.is_none_or(|watch| watch.poll_unpin(cx).is_ready()));
        if is_touched { Poll::Ready(()) } else { Poll::Pending }
    })
}
