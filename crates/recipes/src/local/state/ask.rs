//! What goes into the state machine: who asks, and for what.

use std::num::{NonZeroU64, NonZeroUsize};
use std::time::Duration;

use crate::queue::Mode;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $name(pub(super) NonZeroU64);
    )*};
}

ids! {
    /// A call that is waiting. Earlier calls have lower ids.
    RequestId,
    /// One of this client's nodes in the server's queue.
    NodeId,
    /// One turn with the lock, which has a token of its own.
    GrantId,
    /// One `with_lock`, `acquire` or guard. Nested holds share their grant.
    HoldId,
}

/// Gives out ids, each greater than the last.
#[derive(Clone, Copy, Default)]
pub(super) struct Ids(u64);

impl Ids {
    pub(super) fn next(&mut self) -> NonZeroU64 {
        self.0 += 1;
        NonZeroU64::MIN.saturating_add(self.0)
    }
}

/// A tokio task, or the thread where there is none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Task {
    Tokio(tokio::task::Id),
    Thread(u64),
}

/// Which of a task's futures is running, as far as wakers tell them apart. The branches of a `join!`
/// share a waker, but `FuturesUnordered` and its kin give each child its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Branch {
    /// The task's own waker.
    Root,
    /// Any other. Children of one stream have the same `stream`.
    Child { stream: NonZeroUsize, child: usize },
}

impl Branch {
    pub(super) fn is_sibling_of(self, other: Self) -> bool {
        matches!((self, other), (Self::Child { stream: a, .. }, Self::Child { stream: b, .. }) if a == b)
            && self != other
    }
}

/// The code that is asking.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Caller<'a> {
    pub(crate) task: Task,
    pub(crate) branch: Branch,
    /// The `with_lock` bodies that it runs in, of any lock, outermost first.
    pub(crate) bodies: &'a [u64],
}

impl Caller<'_> {
    #[inline]
    pub(super) fn is_in(&self, body: u64) -> bool {
        self.bodies.iter().rev().any(|&own| own == body)
    }
}

/// Who owns a hold, which decides who may re-enter it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    /// `with_lock`: any call from this body re-enters.
    Body(u64),
    /// `acquire`: the task re-enters.
    Task,
    /// `lock`: it may nest in the two above. Nobody re-enters it, except a read in a read.
    Guard,
    /// `lock_owned`: it neither nests nor is re-entered.
    OwnedGuard,
}

/// For how long a node that has been granted may serve further requests. With both at zero it serves one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Reuse {
    /// From its grant, even though others may be waiting on the server.
    pub(crate) slice: Span,
    /// From its last release, for as long as nobody else has queued.
    pub(crate) keep: Span,
}

/// A `Duration` in half the room, since each waiter has two. One of over 500 years is cut short.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span(u64);

impl Span {
    pub(crate) fn of(duration: Duration) -> Self {
        Self(duration.as_nanos().try_into().unwrap_or(u64::MAX))
    }

    pub(crate) fn duration(self) -> Duration {
        Duration::from_nanos(self.0)
    }

    pub(crate) fn is_zero(self) -> bool {
        self.0 == 0
    }
}

/// One call's wish for one lock.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ask {
    pub(crate) mode: Mode,
    pub(crate) owner: Owner,
    pub(crate) reuse: Reuse,
    /// Whether to refuse rather than wait for a holder.
    pub(crate) is_try: bool,
    /// When the call began, by a counter that all locks share. A call never nests in a later grant, so the
    /// branches of a `join!` stay rivals even if one reaches this lock only after the other has it.
    pub(crate) began: u64,
    /// A hold that the caller is known to be within, because it asks through that hold's handle or guard.
    pub(crate) through: Option<HoldId>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_keeps_any_duration_that_can_pass_and_cuts_the_longest_short() {
        let year = Duration::from_secs(365 * 24 * 3600);
        for duration in [Duration::ZERO, Duration::from_nanos(1), 500 * year] {
            assert_eq!(Span::of(duration).duration(), duration);
        }
        assert!(Span::of(Duration::from_secs(1 << 55)).duration() > 500 * year);
    }
}
