//! Asking for a lock, from the caller's side.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use futures_util::FutureExt;
use tracing::Instrument;
use zookeeper_framework::unstable::RecipeSupport;
use zookeeper_framework::unstable::background::Instant;

use super::caller::{self, last_stamp, next_stamp};
use super::client_watch;
use super::grant::Grant;
use super::handle::Handle;
use super::held::{Held, HoldKey};
use super::lock::{Inner, Waiter};
use super::spec::Spec;
use super::state::{Answer, Ask, Caller, Entered, HoldId, Owner, Refusal, RequestId};
use crate::nodes::within;
use crate::{Error, Result, observe};

/// How long a call waits for a holder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Limit {
    /// Not at all, and the error is `Busy`.
    Try,
    /// Not at all, and the error is `Timeout`.
    Zero,
    Until(Instant),
    None,
}

impl Limit {
    pub(crate) fn of(limit: Duration) -> Self {
        if limit.is_zero() {
            Self::Zero
        } else {
            Instant::now().checked_add(limit).map_or(Self::None, Self::Until)
        }
    }
}

/// One call's way of asking, which is the same for each lock that it takes.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    owner: Owner,
    limit: Limit,
    began: u64,
    /// The write guard that is being downgraded.
    from: Option<HoldId>,
    /// Whether it is for one of several locks that are asked for at once, and should share a request.
    is_one_of_many: bool,
}

impl Call {
    #[inline]
    pub(crate) fn new(owner: Owner, limit: Limit) -> Self {
        Self { owner, limit, began: last_stamp(), from: None, is_one_of_many: false }
    }

    pub(crate) fn among_many(self) -> Self {
        Self { is_one_of_many: true, ..self }
    }

    pub(crate) fn in_place_of(self, writer: &HoldKey) -> Self {
        Self { from: Some(writer.id()), ..self }
    }

    pub(crate) fn as_try(self) -> Self {
        Self { limit: Limit::Try, ..self }
    }

    /// Fails with `Timeout` for `path` if the call's time is up before `wait` ends.
    pub(crate) fn within_limit<T>(
        &self,
        path: &str,
        wait: impl Future<Output = Result<T>>,
    ) -> impl Future<Output = Result<T>> {
        match self.limit {
            Limit::Until(deadline) => {
                Box::pin(within(path, deadline.saturating_duration_since(Instant::now()), wait)).left_future()
            }
            _ => wait.right_future(),
        }
    }

    pub(crate) fn is_try(&self) -> bool {
        matches!(self.limit, Limit::Try | Limit::Zero)
    }
}

/// A call that has asked. Dropping it withdraws the request.
struct Request<'a> {
    handle: &'a Handle,
    call: &'a Call,
    id: Option<RequestId>,
    is_nested: bool,
}

impl Handle {
    /// Re-enters, if that needs no wait.
    #[inline]
    pub(super) fn try_nest(&self, call: &Call, caller: &Caller<'_>, waker: &Waker) -> Option<Held> {
        let ask = self.ask(call, caller);
        let (entered, grant) = self.spec.lock.try_nest(&ask, caller)?;
        self.if_valid(Held::new(entered, grant, &ask, caller, waker))
    }

    /// Waits for the lock within the call's limit.
    ///
    /// Neither this nor `wait_endlessly` is an `async fn`, whose arguments every waiting task would hold twice.
    pub(super) fn wait<'a>(&'a self, call: &'a Call) -> impl Future<Output = Result<Held>> {
        let wait = async move { call.within_limit(&self.spec.path, pin!(self.wait_endlessly(call))).await };
        wait.instrument(tracing::debug_span!("wait", path = self.spec.path))
    }

    #[expect(clippy::manual_async_fn)]
    fn wait_endlessly<'a>(&'a self, call: &'a Call) -> impl Future<Output = Result<Held>> {
        async move {
            let mut observed = observe::Wait::begin(&self.spec.path, &self.spec.mode);
            let mut request = Request { handle: self, call, id: None, is_nested: false };
            let mut outage = None;
            let held = poll_fn(|cx| {
                let Spec { client, path, .. } = &*self.spec;
                match caller::with_waker(cx.waker(), |caller| request.poll(caller, cx.waker())) {
                    // A nested request needs no server for as long as the hold around it is valid.
                    Poll::Pending if request.is_nested => Poll::Pending,
                    // `client_watch` wakes us when the connection drops.
                    Poll::Pending if outage.is_some() || !client.is_connected() => {
                        let outage = outage.get_or_insert_with(|| Box::pin(client.gives_up_for_good(path)));
                        outage.poll_unpin(cx).map(Err)
                    }
                    poll => poll,
                }
            });
            let held = held.await?;
            // If the subscriber panics, the hold must not outlive the call.
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| observed.granted(held.grant.token))) {
                held.end(&self.spec);
                resume_unwind(panic);
            }
            Ok(held)
        }
    }

    #[inline]
    fn ask(&self, call: &Call, caller: &Caller<'_>) -> Ask {
        let own =
            self.acquired.last().filter(|held| held.task == caller.task && call.owner != Owner::OwnedGuard);
        let through = call.from.or(own.map(|held| held.key.id()));
        let Spec { mode, reuse, .. } = *self.spec;
        Ask { mode, reuse, through, owner: call.owner, is_try: call.is_try(), began: call.began }
    }

    /// Only the clock knows of a loss at once. A hold on a lost node is given back, and the state is told.
    #[inline]
    fn if_valid(&self, held: Held) -> Option<Held> {
        if held.grant.is_held() {
            return Some(held);
        }
        self.give_back(held);
        None
    }

    #[cold]
    fn give_back(&self, held: Held) {
        self.spec.lock.with(|inner| inner.state.node_lost(held.grant.node));
        held.end(&self.spec);
    }
}

impl Request<'_> {
    fn poll(&mut self, caller: &Caller<'_>, waker: &Waker) -> Poll<Result<Held>> {
        let handle = self.handle;
        let ask = handle.ask(self.call, caller);
        // A request that is polled again has mostly been woken for its turn, and needs no waker.
        let mut leaves_waker = self.id.is_none();
        loop {
            // Wakers are cloned and dropped outside the mutex.
            let mut spare = leaves_waker.then(|| waker.clone());
            let mut last_poll = None;
            let answer = handle.spec.lock.with(|inner| {
                last_poll = self.id.and_then(|id| inner.waiters.remove(&id));
                let failure = last_poll.as_mut().and_then(|waiter| waiter.failure.take());
                self.answer(inner, &ask, caller, &mut spare, failure)
            });
            match answer {
                Ok(Some((entered, grant))) => {
                    // The lock may be held for long, and freeing memory is cheap beside a round trip.
                    if grant.is_first_on_node() && !self.is_nested {
                        handle.spec.lock.with(Inner::shrink);
                    }
                    if let Some(held) = handle.if_valid(Held::new(entered, grant, &ask, caller, waker)) {
                        return Poll::Ready(Ok(held));
                    }
                }
                Ok(None) if leaves_waker => return Poll::Pending,
                // Ask again with a waker, which also shows what has happened meanwhile.
                Ok(None) => {}
                Err(error) => return Poll::Ready(Err(*error)),
            }
            leaves_waker = true;
        }
    }

    /// `None` if it must wait, and then `waker` has been taken.
    fn answer(
        &mut self,
        inner: &mut Inner,
        ask: &Ask,
        caller: &Caller<'_>,
        waker: &mut Option<Waker>,
        failure: Option<Box<Error>>,
    ) -> Result<Option<(Entered, Arc<Grant>)>, Box<Error>> {
        let spec = &self.handle.spec;
        if client_watch::refuses_grants(&spec.client) {
            inner.state.close();
        }
        if self.id.is_none() {
            stop_reuse_if_revoked(inner);
        }
        let answer = match self.id.take() {
            Some(id) => inner.state.poll(id, ask, caller, next_stamp()),
            None => inner.state.ask(ask, caller),
        };
        match answer {
            Answer::Entered(entered) => Ok(Some((entered, grant_of(inner, entered)))),
            Answer::Wait { request, is_nested } => {
                (self.id, self.is_nested) = (Some(request), is_nested);
                let waiter = Waiter {
                    waker: waker.take(),
                    spec: spec.clone(),
                    is_try: ask.is_try,
                    is_one_of_many: self.call.is_one_of_many,
                    failure: None,
                };
                inner.waiters.insert(request, waiter);
                Ok(None)
            }
            Answer::Refused(refusal) => Err(failure.unwrap_or_else(|| self.error(inner, refusal).into())),
        }
    }

    #[cold]
    fn error(&self, inner: &mut Inner, refusal: Refusal) -> Error {
        let spec = &self.handle.spec;
        let path = spec.path.clone();
        match refusal {
            Refusal::Busy | Refusal::NodeFailed if self.call.limit == Limit::Zero => Error::Timeout { path },
            Refusal::Busy | Refusal::NodeFailed => Error::Busy { path },
            Refusal::Closed => {
                spec.client.gives_up(&spec.path).now_or_never().unwrap_or(Error::Closed { path })
            }
            Refusal::Deadlock => Error::Deadlock { path },
            Refusal::Upgrade => Error::Upgrade { path },
            Refusal::Lost(grant) => {
                inner.state.told_of_loss(grant, next_stamp());
                inner.grants[grant].lost_error(&path)
            }
        }
    }
}

impl Drop for Request<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            self.handle.spec.lock.with(|inner| {
                inner.state.cancel(id);
                inner.waiters.remove(&id)
            });
        }
    }
}

/// A reader can join a node that is in use, and anyone a kept one, so a release is not the only time to look.
fn stop_reuse_if_revoked(inner: &mut Inner) {
    if let Some(node) = inner.state.latest_node()
        && inner.nodes[node].0.claim.get().is_some_and(|claim| !claim.may_be_passed_on())
    {
        inner.state.stop_passing(node);
    }
}

fn grant_of(Inner { state, nodes, grants, .. }: &mut Inner, entered: Entered) -> Arc<Grant> {
    grants.get(entered.grant).cloned().unwrap_or_else(|| {
        let (node, number) = state.place_of(entered.grant);
        let claim = nodes[node].0.claim.get().expect("a node is granted after its claim is set");
        let grant = Arc::new(Grant::new(claim.clone(), node, number));
        grants.insert(entered.grant, grant.clone());
        grant
    })
}
