//! From wanting a lock to holding its nodes, across as many sessions as that takes.

mod permits;

use std::sync::Arc;

use futures_lite::future::or;
use futures_util::FutureExt;
use futures_util::future::{join, join_all};
use smallvec::SmallVec;
use zookeeper_framework::unstable::RecipeSupport;
use zookeeper_framework::unstable::session::Session;

use super::name::NodeKind;
use super::rule::Rule;
use super::ticket::{Queue, Ticket};
use super::wait::Waited;
use super::{Claim, Quit};
use crate::{Client, Result, path};

/// What is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mode {
    Mutex,
    Latch,
    Write,
    Read,
    Permits { count: u32, limit: u32 },
}

impl Mode {
    /// No server could store more leases than a `u32` counts, so a greater number is as good as that one.
    pub(crate) fn permits(count: usize, limit: usize) -> Self {
        let [count, limit] = [count, limit].map(|number| number.try_into().unwrap_or(u32::MAX));
        Self::Permits { count, limit }
    }

    /// Whether holders in the two modes can never be in together.
    #[inline]
    pub(crate) fn excludes(self, other: Self) -> bool {
        match (self, other) {
            (Self::Read, Self::Read) => false,
            (Self::Permits { count: a, limit }, Self::Permits { count: b, limit: other }) => {
                a > limit.min(other).saturating_sub(b)
            }
            _ => true,
        }
    }

    /// Whether it is of a kind that has one holder at a time.
    #[inline]
    pub(crate) fn is_exclusive(self) -> bool {
        matches!(self, Self::Mutex | Self::Latch | Self::Write)
    }

    fn kind(self) -> NodeKind {
        match self {
            Self::Mutex => NodeKind::Mutex,
            Self::Latch => NodeKind::Latch,
            Self::Write => NodeKind::Write,
            Self::Read => NodeKind::Read,
            Self::Permits { .. } => NodeKind::Lease,
        }
    }
}

/// What a bid is for, and how it goes about it.
#[derive(Clone, Copy)]
pub(crate) struct Wish<'a> {
    pub(crate) queues: &'a Queues,
    pub(crate) data: &'a [u8],
    pub(crate) quit: &'a Quit,
    pub(crate) mode: Mode,
    /// Whether to give up rather than wait for a holder.
    pub(crate) is_try: bool,
    /// Whether the node may be held with nobody inside. Its name then says so.
    pub(crate) may_be_kept: bool,
    /// Whether other locks' nodes are being created at the same moment.
    pub(crate) shares_request: bool,
}

/// The directories of one lock.
pub(crate) struct Queues {
    main: Queue,
    /// A semaphore's mutex. Leases are created only while holding it, so that two callers who each want
    /// several cannot each get some.
    turnstile: Option<Box<Queue>>,
}

impl Queues {
    pub(crate) fn new(client: &Client, path: &str, mode: Mode) -> Result<Self> {
        let below = |name| Queue::new(client, &path::join(path, name));
        Ok(match mode {
            Mode::Permits { .. } => Self { main: below("leases")?, turnstile: Some(below("locks")?.into()) },
            _ => Self { main: Queue::new(client, path)?, turnstile: None },
        })
    }

    /// The same path on the server. If it is the directory's, the two share their text.
    pub(crate) fn intern(&self, path: Arc<str>) -> Arc<str> {
        Some(self.main.directory.full_path()).filter(|own| *own == path).unwrap_or(path)
    }

    /// Whether our last node found someone in its way.
    pub(crate) fn had_to_wait(&self) -> bool {
        self.main.had_to_wait()
    }

    fn turnstile(&self) -> &Queue {
        self.turnstile.as_deref().unwrap_or(&self.main)
    }
}

/// One attempt to hold. It keeps every ticket that it takes, so that [`leave`](Self::leave) can say when
/// they are gone. For that reason `quit` interrupts its waits, but never a create.
#[derive(Default)]
pub(crate) struct Bid {
    tickets: SmallVec<[Ticket; 1]>,
    turnstile: Option<Box<Ticket>>,
}

impl Bid {
    /// Queues until granted. A reader that is also the `writer` takes the writer's place instead.
    /// `None` if the lock is busy and the bid is a try, or if it has quit.
    pub(crate) async fn win(&mut self, wish: Wish<'_>, mut writer: Option<&Claim>) -> Result<Option<Claim>> {
        loop {
            let writer = writer.take();
            let session = match &writer {
                Some(writer) => writer.nodes[0].session().clone(),
                None => match wish.quit.or(wish.queues.main.directory.client().session()).await {
                    Some(session) => session?,
                    None => return Ok(None),
                },
            };
            let result = match self.queue_up(wish, &session, writer).await {
                // A closing client gives out no new lease, but lets its holds nest.
                Ok(Waited::Granted) if writer.is_some() => Ok(writer.map(|writer| writer.lease.clone())),
                Ok(Waited::Granted) => match wish.quit.or(session.lease()).await {
                    Some(lease) => lease.map(Some),
                    None => return Ok(None),
                },
                Ok(Waited::Busy) => return Ok(None),
                Ok(Waited::Missing) => Ok(None),
                Err(error) => Err(error),
            };
            match result {
                Ok(Some(lease)) => {
                    self.tickets[0].keeper.get_or_insert_with(|| session.keep_lease());
                    return Ok(Some(Claim::new(&self.tickets, lease)));
                }
                Err(error) if !session.has_ended() => return Err(error),
                Ok(None) | Err(_) => {
                    tracing::debug!("the waiter's node is gone, so it queues again");
                    let _ = self.leave(wish.queues).await;
                }
            }
        }
    }

    /// Looks after a claim that has been won, and resolves if it is lost or the bid quits.
    pub(crate) fn hold<'a>(&'a mut self, wish: Wish<'a>, claim: &'a Claim) -> impl Future<Output = ()> {
        let watch = or(wish.quit.raised(), claim.watch(&mut self.tickets, wish.data));
        match self.turnstile.take() {
            Some(ticket) => {
                Box::pin(join(wish.queues.turnstile().leave(*ticket), watch).map(drop)).left_future()
            }
            None => watch.right_future(),
        }
    }

    /// Deletes the bid's nodes. `false` if one was gone already.
    pub(crate) async fn leave(&mut self, queues: &Queues) -> Result<bool> {
        let turnstile = self.turnstile.take().map(|ticket| queues.turnstile().leave(*ticket));
        let left =
            join_all(self.tickets.drain(..).map(|ticket| queues.main.leave(ticket)).chain(turnstile)).await;
        left.into_iter().try_fold(true, |all, deleted| Ok(deleted? && all))
    }

    async fn queue_up(
        &mut self,
        wish: Wish<'_>,
        session: &Session,
        writer: Option<&Claim>,
    ) -> Result<Waited> {
        if let Some(writer) = writer {
            self.tickets.extend(Box::pin(Ticket::beside(&writer.nodes[0], wish.data)).await?);
            return Ok(if self.tickets.is_empty() { Waited::Missing } else { Waited::Granted });
        }
        if let Mode::Permits { count, limit } = wish.mode {
            return Box::pin(self.take_permits(wish, session, count as usize, limit as usize)).await;
        }
        if wish.quit.is_raised() {
            return Ok(Waited::Busy);
        }
        let Wish { mode, may_be_kept, shares_request, .. } = wish;
        let name = if may_be_kept { mode.kind().kept_marker() } else { mode.kind().marker().into() };
        self.tickets.push(wish.queues.main.join(session, &name, wish.data, shares_request).await?);
        wish.quit.or(self.tickets[0].wait(Rule::InOrder, !wish.is_try)).await.unwrap_or(Ok(Waited::Busy))
    }
}
